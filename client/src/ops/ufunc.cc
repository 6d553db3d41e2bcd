// Finding and calling an elementwise function. A plain call of one of the daemon's ops goes
// straight there; any other computes new arrays, which fuse into their copy to `out`.
#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "arrayd/functions.h"
#include "client/src/array/access.h"
#include "client/src/array/arguments.h"
#include "client/src/array/places.h"
#include "client/src/ops/apply.h"
#include "client/src/ops/out.h"
#include "client/src/ops/rearranging.h"
#include "client/src/ops/ufunc_row.h"
#include "client/src/transport/errors.h"
#include "proto/model/infer.h"

namespace arrayd {
namespace {

using client::Check;
using client::LayoutOf;
using client::Results;
using client::Throw;
using client::ToModel;
using client::UfuncRow;
using model::Layout;
using model::Typing;

constexpr auto kOpRows = [] {
  std::array<UfuncRow, model::kOps.size()> rows;
  for (size_t i = 0; i < rows.size(); ++i) rows[i] = {model::kOps[i].name, model::kOps[i].op};
  return rows;
}();

// An op that functions.h does not list is only for composing others.
bool IsPublic(const UfuncRow& row) {
#define ARRAYD_NAME(name, arity) #name,
  static constexpr auto kListed =
      std::to_array<std::string_view>({ARRAYD_FOR_EACH_UFUNC(ARRAYD_NAME)});
#undef ARRAYD_NAME
  return std::ranges::find(kListed, row.name) != kListed.end();
}

DType ToPublic(model::DType dtype) { return static_cast<DType>(dtype); }

// An operand that owns its array, and so can be replaced by a cast of itself.
class Input {
 public:
  Input(std::string_view caller, const Operand& operand) : caller_(caller) {
    if (operand.scalar() != nullptr) {
      scalar_ = *operand.scalar();
    } else {
      array_ = *operand.array();
      layout_ = LayoutOf(caller, array_);
    }
  }

  const Array& array() const { return array_; }
  Operand operand() const { return array_.valid() ? Operand(array_) : Operand(scalar_); }
  model::DType dtype() const {
    return array_.valid() ? layout_.dtype : DefaultType(ToModel(scalar_));
  }
  // With the strides from before any cast, since those decide the result's.
  const Layout& layout() const { return layout_; }

  // No rule is stricter with a weak number than same_kind, for which all integers are one kind.
  void CheckCast(model::DType to, Casting casting) const {
    const bool is_weak = !array_.valid() && !scalar_.dtype();
    if (is_weak && IsInteger(dtype()) && IsInteger(to)) return;
    client::CheckCasting(caller_, ToPublic(dtype()), ToPublic(to),
                         is_weak ? std::max(casting, Casting::same_kind) : casting);
  }

  void Cast(model::DType to, Casting casting = Casting::same_kind) {
    CheckCast(to, casting);
    if (array_.valid()) {
      array_ = array_.astype(ToPublic(to), Order::keep, /*copy=*/false);
      layout_.dtype = to;
    } else {
      scalar_ = Scalar(scalar_, ToPublic(to));
    }
  }

  // Makes it 0 where `mask` is false. A number then becomes an array of `dtype`.
  void ZeroUnless(const Array& mask, model::DType dtype) {
    if (!array_.valid()) {
      scalar_ = Scalar(scalar_, ToPublic(dtype));
      layout_ = {.dtype = dtype};
    }
    array_ = where(mask, operand(), false);
  }

  // A number is spread over the elements of `anchor`, so that what is made of it still fuses.
  Array AsArray(const Array& anchor) const {
    return array_.valid() ? array_ : where(anchor, scalar_, scalar_);
  }

 private:
  std::string_view caller_;
  Array array_;
  Layout layout_;
  Scalar scalar_ = false;
};

using Inputs = std::vector<Input>;

bool Promotes(Typing typing, size_t operand) {
  return typing != Typing::kLogical && (typing != Typing::kSelect || operand != 0) &&
         (typing != Typing::kScale || operand != 1);
}

// Casts those operands whose dtype decides the result's.
void CastForResult(const UfuncRow& row, model::DType result, Casting casting, Inputs& inputs) {
  const Typing typing = Info(row.op).typing;
  if (typing == Typing::kPredicate || typing == Typing::kCompare || typing == Typing::kLogical) {
    return;
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!Promotes(typing, i)) continue;
    const model::DType own = inputs[i].dtype();
    const bool from_parts = typing == Typing::kMagnitude && KindOf(own) == model::Kind::kComplex &&
                            CanCastSafely(RealPart(own), result);
    inputs[i].Cast(from_parts ? Promote(own, result) : result, casting);
  }
}

// Elements that `mask` leaves out are computed all the same, and an integer power is the one
// function that refuses some: those with a negative exponent.
void SkipMaskedExponents(const Array& mask, const Input& base, Input& exponent) {
  if (KindOf(exponent.dtype()) != model::Kind::kSigned) return;
  if (KindOf(base.dtype()) >= model::Kind::kFloat) return;
  model::DType dtype = exponent.dtype();
  if (const Operand given = exponent.operand(); const Scalar* number = given.scalar()) {
    if (std::get<double>(Scalar(*number, DType::float64).value()) >= 0) return;
    const bool base_is_typed = base.array().valid() || base.operand().scalar()->dtype();
    if (!number->dtype() && base_is_typed && IsInteger(base.dtype())) dtype = base.dtype();
  }
  exponent.ZeroUnless(mask, dtype);
}

model::ElementwiseTyping Infer(const UfuncRow& row, const Inputs& inputs, const Array& out) {
  std::array<model::Scalar, model::kMaxArity> scalars;
  std::array<model::Argument, model::kMaxArity> arguments;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].array().valid()) {
      arguments[i].array = &inputs[i].layout();
    } else {
      scalars[i] = ToModel(*inputs[i].operand().scalar());
      arguments[i].scalar = &scalars[i];
    }
  }
  const Layout* target = out.valid() ? &client::WritableState(row.name, out).layout : nullptr;
  return Check(row.name,
               InferElementwise(row.op, std::span(arguments).first(inputs.size()), target));
}

// The first of the call's arrays, all of which must share a session.
Array Anchor(std::string_view caller, const Inputs& inputs, const Results& outs,
             const Array& mask) {
  Array anchor;
  const auto consider = [&](const Array& array) {
    if (!array.valid()) return;
    if (!anchor.valid()) anchor = array;
    CheckSameSession(caller, *client::Access::Peek(caller, anchor)->connection,
                     *client::Access::Peek(caller, array)->connection);
  };
  for (const Input& input : inputs) consider(input.array());
  for (const Array& out : outs) consider(out);
  consider(mask);
  if (!anchor.valid())
    Throw(caller, model::ErrorKind::kType, "at least one operand must be an array");
  return anchor;
}

Results ApplyPrimitive(model::Op op, const Inputs& inputs, const Array& anchor) {
  std::vector<Operand> operands;
  operands.reserve(inputs.size());
  for (const Input& input : inputs) operands.push_back(input.operand());
  // The daemon's ops need an array among their operands.
  const bool lacks_array = std::ranges::none_of(operands, &Operand::array);
  const Array first = lacks_array ? inputs[0].AsArray(anchor) : Array();
  if (lacks_array) operands[0] = first;
  return {client::ApplyOp(op, operands)};
}

// float16 is computed in float32, and rounded once.
Results ApplyFormula(const UfuncRow& row, model::DType loop, Inputs& inputs, const Array& anchor) {
  const model::DType arithmetic = ArithmeticType(loop);
  for (Input& input : inputs) {
    if (!input.array().valid()) input.Cast(loop);
    input.Cast(arithmetic);
  }
  const Array a = inputs.front().AsArray(anchor);
  Results results = row.formula(a, inputs.size() == 1 ? a : inputs.back().AsArray(anchor));
  for (Array& result : results) {
    if (!result.valid() || result.dtype() != ToPublic(arithmetic)) continue;
    result = result.astype(ToPublic(loop), Order::keep, /*copy=*/false);
  }
  return results;
}

// Widens the dense `layout` to the shape that it shares with `array`, if that is valid.
void BroadcastWith(std::string_view caller, const Array& array, Layout& layout) {
  if (!array.valid()) return;
  const model::Dims shape =
      Check(caller, model::BroadcastShapes(layout.shape, LayoutOf(caller, array).shape));
  if (shape != layout.shape) layout = Check(caller, DenseLayout(layout.dtype, shape));
}

model::Order OrderFor(Order order, const Inputs& inputs) {
  if (order != Order::any) return ToModel(order);
  const auto is_fortran = [](const Input& input) { return IsFortranContiguous(input.layout()); };
  return std::ranges::all_of(inputs, is_fortran) ? model::Order::kFortran : model::Order::kC;
}

absl::StatusOr<model::ElementwiseTyping> InferTypes(const UfuncRow& row, model::DType a,
                                                    model::DType b) {
  const Layout first{.dtype = Promote(a, row.narrowest)};
  const Layout other{.dtype = Promote(b, row.narrowest)};
  const std::array<model::Argument, model::kMaxArity> arguments{{{&first}, {&other}, {&other}}};
  return InferElementwise(row.op, std::span(arguments).first(Info(row.op).arity));
}

void CheckOut(std::string_view caller, const Array& result, const model::Dims& shape,
              const Array& out, Casting casting) {
  const Layout& target = client::WritableState(caller, out).layout;
  const Layout& source = LayoutOf(caller, result);
  if (!can_cast(result.dtype(), out.dtype(), casting)) {
    client::RefuseOutDType(caller, source.dtype, target.dtype);
  }
  client::CheckOutShape(caller, shape, target.shape);
  Check(caller, model::CheckAssignment(target, {.array = &source}));
}

Array DeliverWhere(std::string_view caller, Array result, const Layout& layout, const Array& mask,
                   const Array& out) {
  if (out.valid()) {
    if (mask.valid()) result = where(mask, result.astype(out.dtype(), Order::keep, false), out);
    return client::Deliver(result, out);
  }
  if (mask.valid()) result = where(mask, result, false);
  return client::AsScalarIfZeroDimensional(client::LaidOutLike(caller, result, layout));
}

Results Call(const UfuncRow& row, std::span<const Operand> given, const Results& outs,
             const UfuncOptions& options) {
  const client::RunsOn guard(outs[0]);
  if (std::ssize(given) != Info(row.op).arity) {
    Throw(row.name, model::ErrorKind::kType,
          fmt::format("takes {} operands, not {}", Info(row.op).arity, given.size()));
  }
  Inputs inputs;
  for (const Operand& operand : given) inputs.emplace_back(row.name, operand);
  const Array anchor = Anchor(row.name, inputs, outs, options.where);
  if (options.where.valid()) client::CheckMask(row.name, options.where);
  if (options.dtype) CastForResult(row, ToModel(*options.dtype), options.casting, inputs);
  if (row.narrowest != model::DType::kBool) {
    for (Input& input : inputs) input.Cast(Promote(input.dtype(), row.narrowest), options.casting);
  }
  if (row.op == model::Op::kPow && options.where.valid()) {
    SkipMaskedExponents(options.where, inputs[0], inputs[1]);
  }

  // Inference would hold `out` to same_kind.
  model::ElementwiseTyping typing =
      Infer(row, inputs, options.casting == Casting::unsafe ? Array() : outs[0]);
  for (size_t i = 0; options.casting == Casting::no && i < inputs.size(); ++i) {
    if (Promotes(Info(row.op).typing, i)) inputs[i].CheckCast(typing.inputs[i], Casting::no);
  }
  for (const Array& other : {outs[0], outs[1], options.where}) {
    BroadcastWith(row.name, other, typing.result);
  }
  if (options.order != Order::keep) {
    Check(row.name, MakeDense(typing.result, OrderFor(options.order, inputs)));
  }

  Results results = row.formula != nullptr ? ApplyFormula(row, typing.inputs[0], inputs, anchor)
                                           : ApplyPrimitive(row.op, inputs, anchor);

  // Nothing is written unless everything can be.
  for (int i = 0; i < row.result_count; ++i) {
    if (options.dtype && results[i].dtype() != options.dtype) {
      client::RefuseLoop(row.name, *options.dtype);
    }
    if (outs[i].valid())
      CheckOut(row.name, results[i], typing.result.shape, outs[i], options.casting);
  }
  for (int i = 0; i < row.result_count; ++i) {
    results[i] = DeliverWhere(row.name, results[i], typing.result, options.where, outs[i]);
  }
  return results;
}

Array CallForOne(const UfuncRow& row, std::span<const Operand> operands, const Array& out) {
  if (row.formula == nullptr) return client::ApplyOp(row.op, operands, out);
  if (row.result_count != 1)
    Throw(row.name, model::ErrorKind::kType, "has two results: use `call`");
  return Call(row, operands, {out}, {})[0];
}

std::pair<Array, Array> CallForTwo(std::string_view name, std::span<const Operand> operands) {
  const Results results = Call(client::FindUfunc(name), operands, {}, {});
  return {results[0], results[1]};
}

}  // namespace

const UfuncRow& client::FindUfunc(std::string_view name) {
  for (const UfuncRow& row : kOpRows) {
    if (row.name == name && IsPublic(row)) return row;
  }
  for (const UfuncRow& row : client::ComposedUfuncs()) {
    if (row.name == name) return row;
  }
  Throw("Ufunc", model::ErrorKind::kValue,
        fmt::format("no elementwise function is called \"{}\"", name));
}

Array client::LaidOutLike(std::string_view caller, const Array& fresh, const Layout& like) {
  const Layout& own = LayoutOf(caller, fresh);
  const model::Axes nesting = model::MemoryOrder(like.shape, std::array{&like.strides});
  Layout wanted = Check(caller, DenseLayout(own.dtype, like.shape, nesting));
  bool fits = own.shape == wanted.shape;
  for (int axis = 0; fits && axis < own.rank(); ++axis) {
    fits = own.shape[axis] == 1 || own.strides[axis] == wanted.strides[axis];
  }
  if (fits) return fresh;
  const std::vector<int64_t> axes(nesting.begin(), nesting.end());
  return ViewOf(fresh.broadcast_to(ToShape(like.shape)).transpose(axes).copy(), std::move(wanted));
}

model::DType client::ResultOf(const UfuncRow& row, model::DType a, model::DType b) {
  return Check(row.name, InferTypes(row, a, b)).result.dtype;
}

void client::CheckMask(std::string_view caller, const Array& where) {
  if (where.dtype() == DType::bool_) return;
  Throw(caller, model::ErrorKind::kType,
        fmt::format("`where` must hold booleans, not {}", dtype_name(where.dtype())));
}

void client::RefuseLoop(std::string_view caller, DType dtype) {
  Throw(caller, model::ErrorKind::kType,
        fmt::format("has no form that gives {} for these operands", dtype_name(dtype)));
}

std::optional<model::Op> client::Access::OpOf(const Ufunc& ufunc) {
  return ufunc.row_->formula == nullptr ? std::optional(ufunc.row_->op) : std::nullopt;
}

Ufunc::Ufunc(std::string_view name) : row_(&client::FindUfunc(name)) {}

std::vector<Ufunc> Ufunc::all() {
  std::vector<Ufunc> ufuncs;
  for (const UfuncRow& row : kOpRows) {
    if (IsPublic(row)) ufuncs.emplace_back(row.name);
  }
  for (const UfuncRow& row : client::ComposedUfuncs()) ufuncs.emplace_back(row.name);
  return ufuncs;
}

std::string_view Ufunc::name() const { return row_->name; }
int Ufunc::arity() const { return Info(row_->op).arity; }
int Ufunc::result_count() const { return row_->result_count; }

std::vector<std::vector<DType>> Ufunc::types() const {
  const bool scales = Info(row_->op).typing == Typing::kScale;
  std::vector<std::vector<DType>> loops;
  for (const model::DTypeInfo& info : model::kDTypes) {
    const auto typing = InferTypes(*row_, info.dtype, scales ? model::DType::kInt32 : info.dtype);
    if (!typing.ok() || typing->inputs[arity() - 1] != info.dtype) continue;
    std::vector<DType>& loop = loops.emplace_back();
    for (int i = 0; i < arity(); ++i) loop.push_back(ToPublic(typing->inputs[i]));
    loop.insert(loop.end(), result_count(), ToPublic(typing->result.dtype));
    if (scales) loop[1] = DType::int32;
    if (row_->last_result) loop.back() = ToPublic(*row_->last_result);
  }
  return loops;
}

Array Ufunc::operator()(std::span<const Operand> operands) const {
  return CallForOne(*row_, operands, {});
}

Array Ufunc::operator()(std::span<const Operand> operands, const Array& out) const {
  client::Access::State(name(), out);
  return CallForOne(*row_, operands, out);
}

std::vector<Array> Ufunc::call(std::span<const Operand> operands, std::span<const Array> outs,
                               const UfuncOptions& options) const {
  if (!outs.empty() && std::ssize(outs) != result_count()) {
    Throw(name(), model::ErrorKind::kValue,
          fmt::format("`out` needs {} entries, one for each result, not {}", result_count(),
                      outs.size()));
  }
  Results targets;
  std::ranges::copy(outs, targets.begin());
  if (result_count() == 1 && !options.dtype && !options.where.valid() &&
      options.casting == Casting::same_kind && options.order == Order::keep) {
    return {CallForOne(*row_, operands, targets[0])};
  }
  const Results results = Call(*row_, operands, targets, options);
  return {results.begin(), results.begin() + result_count()};
}

std::vector<Array> Ufunc::outer(const Array& a, const Array& b, std::span<const Array> outs,
                                const UfuncOptions& options) const {
  if (arity() != 2)
    Throw(name(), model::ErrorKind::kValue, "outer is for functions of two operands");
  Shape padded = a.shape();
  padded.resize(a.ndim() + b.ndim(), 1);
  const Array column = a.reshape(padded);
  return call(std::array<Operand, 2>{column, b}, outs, options);
}

std::pair<Array, Array> modf(const Array& a) { return CallForTwo("modf", std::array{Operand(a)}); }

std::pair<Array, Array> frexp(const Array& a) {
  return CallForTwo("frexp", std::array{Operand(a)});
}

std::pair<Array, Array> divmod(const Operand& a, const Operand& b) {
  return CallForTwo("divmod", std::array{a, b});
}

}  // namespace arrayd
