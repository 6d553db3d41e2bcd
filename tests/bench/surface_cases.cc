#include "tests/bench/surface_cases.h"

#include <algorithm>
#include <span>

#include "absl/strings/str_split.h"

namespace arrayd::bench {

SurfaceCases::SurfaceCases(Session session, const std::filesystem::path& folder)
    : session_(std::move(session)), rng_(random::default_rng(session_, 7)) {
  for (const auto& file : std::filesystem::directory_iterator(folder)) {
    if (file.is_regular_file()) inputs_[file.path().stem()] = load(session_, file.path());
  }
  host_ = inputs_.at("v").to_vector<double>();
  AddCases();
}

std::function<void()> SurfaceCases::Find(const std::string& text) {
  if (const auto found = cases_.find(text); found != cases_.end()) return found->second;

  // An elementwise function of some inputs.
  const std::vector<std::string> words =
      absl::StrSplit(text, absl::ByAnyChar("(, )"), absl::SkipEmpty());
  const std::vector<Ufunc> ufuncs = Ufunc::all();
  const auto ufunc = std::ranges::find(ufuncs, words.front(), &Ufunc::name);
  if (ufunc == ufuncs.end() || words[0] == "real" || words[0] == "imag") return nullptr;
  std::vector<Operand> operands;
  for (const std::string& name : std::span(words).subspan(1)) {
    operands.emplace_back(inputs_.at(name));
  }
  if (ufunc->result_count() > 1) return [this, f = *ufunc, operands] { Keep(f.call(operands)); };
  return [this, f = *ufunc, operands] { Keep(f(operands)); };
}

std::vector<Array> SurfaceCases::Answer(const std::function<void()>& call) {
  const Array& x = inputs_.at("x") = inputs_.at("v").copy();
  const Array& square = inputs_.at("X") = inputs_.at("A").copy();
  number_.reset();
  call();
  if (number_) return {session_.full({}, *number_)};
  return kept_.empty() ? std::vector{x, square} : std::exchange(kept_, {});
}

void SurfaceCases::Wait() {
  session_.synchronize();
  kept_.clear();
}

// NOLINTNEXTLINE(readability-function-size,readability-function-cognitive-complexity): a table.
void SurfaceCases::AddCases() {
  const Array& v = inputs_.at("v");
  const Array& w = inputs_.at("w");
  const Array& near_one = inputs_.at("near_one");
  const Array& gaps = inputs_.at("gaps");
  const Array& z = inputs_.at("z");
  const Array& i = inputs_.at("i");
  const Array& twos = inputs_.at("twos");
  const Array& order = inputs_.at("order");
  const Array& m = inputs_.at("m");
  const Array& k = inputs_.at("k");
  const Array& few = inputs_.at("few");
  const Array& a = inputs_.at("A");
  const Array& b = inputs_.at("B");
  const Array& p = inputs_.at("P");
  const Array& r = inputs_.at("r");
  const Array& t = inputs_.at("t");
  const Array& edges = inputs_.at("edges");
  const Array& x = inputs_.at("x");
  const Array& square = inputs_.at("X");
  const std::int64_t& s = side_ = r.size();
  const std::int64_t& n = count_ = v.size();
  static const Ufunc plus("add");
  static const auto plus_one = [](const Array& array) { return array += 1; };

  // All those references name members, which outlive the cases.
#define DOES(text, ...) cases_[text] = [&] { __VA_ARGS__; }
#define GIVES(text, ...) DOES(text, Keep(__VA_ARGS__))
#define SAME(...) GIVES(#__VA_ARGS__, __VA_ARGS__)
  GIVES("zeros(n).__iadd__(1)", plus_one(session_.zeros(n)));
  GIVES("zeros(8)", session_.zeros(8));
  GIVES("empty(n)", session_.empty(n));
  GIVES("ones(n)", session_.ones(n));
  GIVES("full(n, 2.5)", session_.full(n, 2.5));
  GIVES("arange(n)", session_.arange(n));
  GIVES("empty_like(A)", empty_like(a));
  GIVES("zeros_like(A)", zeros_like(a));
  GIVES("ones_like(A)", ones_like(a));
  GIVES("full_like(A, 2.5)", full_like(a, 2.5));
  GIVES("A.copy()", a.copy());
  GIVES("ascontiguousarray(A.T)", a.transpose().copy());
  GIVES("v.astype(float32)", v.astype(DType::float32));
  GIVES("A.flatten()", a.flatten());
  GIVES("eye(s).__iadd__(1)", plus_one(eye(session_, s)));
  GIVES("identity(s).__iadd__(1)", plus_one(identity(session_, s)));
  GIVES("tri(s)", tri(session_, s));
  GIVES("tril(A)", tril(a));
  GIVES("triu(A)", triu(a));
  GIVES("diag(r).__iadd__(1)", plus_one(diag(r)));
  GIVES("linspace(0, 1, n)", linspace(session_, 0, 1, n));
  GIVES("linspace(0, 1, 8, retstep=True)",
        std::vector{linspace(session_, 0, 1, 8), linspace_step(session_, 0, 1, 8)});
  GIVES("logspace(0, 1, n)", logspace(session_, 0, 1, n));
  GIVES("meshgrid(r, t)", meshgrid({r, t}));
  GIVES("indices((s, s))", indices(session_, {s, s}));
  GIVES("indices((s, s), sparse=True)", sparse_indices(session_, {s, s}));
  GIVES("mgrid[0:s, 0:s]", mgrid(session_, {{0, s}, {0, s}}));
  GIVES("ogrid[0:s, 0:s]", ogrid(session_, {{0, s}, {0, s}}));
  GIVES("asarray(h)", session_.from_host(host_));
  DOES("x.set(h)", x.set(std::as_bytes(std::span(host_))));
  SAME(v.clone());
  DOES("x.copy_from(w)", x.copy_from(w));
  SAME(v + w);
  SAME(v * 2.5);
  SAME(-v);
  SAME(v < w);
  SAME(m & k);
  GIVES("A + r", a + r);
  GIVES("A.T + B", a.transpose() + b);
  DOES("x += w", x += w);
  GIVES("A @ r", matmul(a, r));
  GIVES("v @ w", matmul(v, w));
  GIVES("v[order]", v.slice(order));
  GIVES("A[P[0]]", a.slice(p.slice(0)));
  GIVES("v[m]", v.slice(m));
  GIVES("v[few]", v.slice(few));
  DOES("x[1:] = w[:-1]", x.assign({Slice{1}}, w.slice(Slice{0, -1})));
  DOES("X[...] = r", square.copy_from(r));
  DOES("x[order] = w", x.assign({order}, w));
  DOES("x[m] = 0.0", x.assign({m}, 0.0));
  DOES("x[m] += 1.0", x.slice(m) += 1.0);
  GIVES("add(v, w, out=x)", add(v, w, x));
  GIVES("add.reduce(v)", plus.reduce(v));
  GIVES("add.accumulate(v)", plus.accumulate(v));
  GIVES("add.outer(r, t)", plus.outer(r, t));
  SAME(clip(v, 0.3, 0.6));
  SAME(round(v, 2));
  SAME(fix(v));
  SAME(nan_to_num(gaps));
  SAME(angle(z));
  SAME(sinc(v));
  SAME(isposinf(v));
  SAME(isneginf(v));
  SAME(isreal(z));
  SAME(iscomplex(z));
  SAME(isclose(v, w));
  SAME(allclose(v, w));
  SAME(array_equal(v, w));
  SAME(sum(v));
  GIVES("sum(A, axis=0)", sum(a, 0));
  GIVES("sum(A, axis=1)", sum(a, 1));
  SAME(prod(near_one));
  SAME(min(v));
  SAME(max(v));
  GIVES("max(A, axis=0)", max(a, 0));
  SAME(mean(v));
  GIVES("mean(A, axis=0)", mean(a, 0));
  SAME(var(v));
  GIVES("std(v)", arrayd::std(v));
  SAME(any(v > 1));
  SAME(all(v < 1));
  SAME(argmin(v));
  SAME(argmax(v));
  GIVES("argmax(A, axis=0)", argmax(a, 0));
  GIVES("argmax(A, axis=1)", argmax(a, 1));
  SAME(count_nonzero(m));
  SAME(ptp(v));
  SAME(nansum(gaps));
  SAME(nanprod(gaps));
  SAME(nanmin(gaps));
  SAME(nanmax(gaps));
  SAME(nanmean(gaps));
  SAME(nanvar(gaps));
  SAME(nanstd(gaps));
  SAME(nanargmin(gaps));
  SAME(nanargmax(gaps));
  SAME(cumsum(v));
  SAME(cumprod(near_one));
  SAME(cumulative_sum(v));
  SAME(cumulative_prod(near_one));
  SAME(nancumsum(gaps));
  SAME(nancumprod(gaps));
  SAME(diff(v));
  GIVES("average(v, weights=w)", average(v, {}, w));
  GIVES("cov(A)", cov(a));
  GIVES("corrcoef(A)", corrcoef(a));
  SAME(sort(v));
  SAME(argsort(v));
  GIVES("partition(v, n // 2)", partition(v, n / 2));
  SAME(argpartition(v, n - 10));
  SAME(median(v));
  SAME(nanmedian(gaps));
  SAME(quantile(v, 0.3));
  SAME(percentile(v, 30));
  SAME(searchsorted(edges, v));
  SAME(digitize(v, edges));
  GIVES("isin(i, P[0])", isin(i, p.slice(0)));
  GIVES("unique(i)", unique(i).values);
  SAME(unique_values(i));
  DOES("unique_all(i)", const auto [values, firsts, inverse, counts] = unique_all(i);
       Keep(std::vector{values, firsts, inverse, counts}));
  DOES("unique_counts(i)", const auto [values, counts] = unique_counts(i);
       Keep(std::vector{values, counts}));
  DOES("unique_inverse(i)", const auto [values, inverse] = unique_inverse(i);
       Keep(std::vector{values, inverse}));
  SAME(bincount(i));
  DOES("histogram(v, 10)", const auto [counts, ends] = histogram(v, 10);
       Keep(std::vector{counts, ends}));
  DOES("histogram(v, edges)", const auto [counts, ends] = histogram(v, edges);
       Keep(std::vector{counts, ends}));
  GIVES("matmul(A, B)", matmul(a, b));
  GIVES("dot(A, r)", dot(a, r));
  SAME(dot(v, w));
  GIVES("tensordot(A, B)", tensordot(a, b));
  SAME(inner(v, w));
  GIVES("vecdot(A, B)", vecdot(a, b));
  SAME(vdot(v, w));
  SAME(outer(r, t));
  SAME(kron(r, t));
  GIVES("trace(A)", trace(a));
  GIVES("concatenate((v, w))", concat({v, w}));
  SAME(append(v, w));
  GIVES("stack((v, w))", stack({v, w}));
  GIVES("hstack((A, B))", hstack({a, b}));
  GIVES("vstack((A, B))", vstack({a, b}));
  GIVES("dstack((A, B))", dstack({a, b}));
  GIVES("column_stack((v, w))", column_stack({v, w}));
  SAME(tile(v, 2));
  SAME(repeat(v, 2));
  SAME(repeat(v, twos));
  SAME(roll(v, 3));
  GIVES("pad(A, 1)", pad(a, 1));
  GIVES("pad(A, 1, 'edge')", pad(a, 1, PadMode::edge));
  SAME(take(v, order));
  DOES("x.put(order, w)", x.put(order, w));
  GIVES("take_along_axis(A, P, 1)", take_along_axis(a, p, 1));
  DOES("put_along_axis(X, P, B, 1)", put_along_axis(square, p, b, 1));
  DOES("copyto(x, w)", copyto(x, w));
  DOES("x.fill(2.5)", x.fill(2.5));
  DOES("fill_diagonal(X, 2.5)", fill_diagonal(square, 2.5));
  SAME(nonzero(m));
  SAME(flatnonzero(m));
  SAME(argwhere(m));
  GIVES("rng.random(n)", rng_.random(n));
  GIVES("rng.standard_normal(n)", rng_.standard_normal(n));
  GIVES("rng.standard_exponential(n)", rng_.standard_exponential(n));
  GIVES("rng.uniform(1.0, 2.0, n)", rng_.uniform(1.0, 2.0, n));
  GIVES("rng.normal(1.0, 2.0, n)", rng_.normal(1.0, 2.0, n));
  GIVES("rng.exponential(2.0, n)", rng_.exponential(2.0, n));
  GIVES("rng.integers(0, 100, n)", rng_.integers(0, 100, n));
  GIVES("rng.choice(v, n)", rng_.choice(v, n));
  GIVES("rng.permutation(n)", rng_.permutation(n));
  DOES("rng.shuffle(x)", rng_.shuffle(x));
  GIVES("reshape(v, (s, s))", reshape(v, {s, s}));
  GIVES("A.ravel()", a.ravel());
  GIVES("transpose(A)", permute_dims(a));
  GIVES("v.view(int64)", v.view(DType::int64));
  GIVES("matrix_transpose(A)", matrix_transpose(a));
  GIVES("moveaxis(A, 0, 1)", moveaxis(a, 0, 1));
  GIVES("swapaxes(A, 0, 1)", swapaxes(a, 0, 1));
  GIVES("squeeze(A)", squeeze(a));
  SAME(expand_dims(v, 0));
  GIVES("broadcast_to(r, (s, s))", broadcast_to(r, {s, s}));
  GIVES("broadcast_arrays(A, r)", broadcast_arrays({a, r}));
  SAME(flip(v));
  GIVES("fliplr(A)", fliplr(a));
  GIVES("flipud(A)", flipud(a));
  GIVES("rot90(A)", rot90(a));
  SAME(atleast_1d(v));
  SAME(atleast_2d(v));
  SAME(atleast_3d(v));
  GIVES("diagonal(A)", diagonal(a));
  GIVES("z.real", z.real());
  GIVES("z.imag", z.imag());
  SAME(split(v, 2));
  SAME(array_split(v, 3));
  GIVES("hsplit(A, 2)", hsplit(a, 2));
  GIVES("vsplit(A, 2)", vsplit(a, 2));
  GIVES("unstack(A)", unstack(a));
  GIVES("v[3]", v.slice(3));
  GIVES("A[1, 2]", a.slice(1, 2));
  GIVES("v[1:-1]", v.slice(Slice{1, -1}));
  DOES("x[3] = 2.5", x.assign({3}, 2.5));
  DOES("X[1, 2] += v[3]", square.slice(1, 2) += v.slice(3));
  GIVES("float(v[3])", v.slice(3).item<double>());
  GIVES("broadcast_shapes((s, 1), (s,))[0]", broadcast_shapes({{s, 1}, {s}})[0]);
#undef SAME
#undef GIVES
#undef DOES
}

}  // namespace arrayd::bench
