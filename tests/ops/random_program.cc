#include "tests/ops/random_program.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "client/src/ops/apply.h"
#include "tests/ops/twin.h"

namespace arrayd::ops {
namespace {

using model::Op;
using model::ReduceOp;

constexpr size_t kMostVariables = 8;

// Most ops soon turn any input into NaN or a constant, which would hide a wrong operand.
constexpr std::array kCommonOps = {Op::kAdd, Op::kSubtract, Op::kMultiply, Op::kAdd, Op::kMaximum};

}  // namespace

RandomProgram::RandomProgram(std::vector<Runner> runners, const ProgramOptions& options)
    : runners_(std::move(runners)), options_(options), random_(options.seed) {
  for (const Runner& runner : runners_) {
    std::vector<Stream>& streams = streams_.emplace_back(1, runner.session.current_stream());
    for (int i = 0; i < runner.extra_streams; ++i) streams.push_back(runner.session.stream());
  }
}

model::DType RandomProgram::AnyDType() {
  using enum model::DType;
  if (!OneIn(3)) return options_.exact ? kInt32 : kFloat32;
  std::vector<model::DType> dtypes = reference::AllDTypes();
  if (options_.exact) std::erase_if(dtypes, std::not_fn(reference::IsExact));
  return dtypes[random_.Below(std::ssize(dtypes))];
}

// Few enough shapes that variables often have the same one, and so can fuse.
reference::Shape RandomProgram::AnyShape() {
  const int64_t full = options_.extent;
  const std::array<int64_t, 8> extents = {full, full, full, full, full - 1, full - 1, full / 2, 1};
  return {extents[random_.Below(extents.size())], extents[random_.Below(extents.size())]};
}

RandomProgram::Matrix RandomProgram::Emit(const std::string& text, reference::Array expected,
                                          const Maker& make) {
  Matrix matrix = {fmt::format("v{}", names_++), std::move(expected)};
  if (OneIn(4)) stream_choice_ = random_.Below(12);
  listing_ += fmt::format("{} = {}  # {}{}, stream {}\n", matrix.name, text,
                          model::Name(matrix.expected.dtype()),
                          reference::ToString(matrix.expected.shape()), stream_choice_);
  for (size_t runner = 0; runner < runners_.size(); ++runner) {
    const StreamGuard guard(streams_[runner][stream_choice_ % streams_[runner].size()]);
    matrix.actual.push_back(make(runner));
    if (runners_[runner].waits_for_every_result) matrix.actual.back().wait();
  }
  return matrix;
}

RandomProgram::Matrix RandomProgram::Create(const reference::Shape& shape) {
  const model::DType dtype = AnyDType();
  const Order order = OneIn(4) ? Order::fortran : Order::c;
  if (OneIn(6)) {
    const reference::Array threes(reference::FromInteger(dtype, 3));
    return Emit("full(3)", threes.BroadcastTo(shape).Cast(dtype), [&](size_t runner) {
      return runners_[runner].session.full(shape, 3, Public(dtype), order);
    });
  }
  if (OneIn(5) && dtype != model::DType::kBool) {
    return Emit("arange", reference::Ramp(dtype, shape), [&](size_t runner) {
      const Session& session = runners_[runner].session;
      return session.arange(1, reference::SizeOf(shape) + 1, 1, Public(dtype)).reshape(shape);
    });
  }
  const auto samples = OneIn(5) ? reference::Samples : reference::ModestSamples;
  const reference::Array values = samples(dtype, shape, random_.Bits());
  return Emit(order == Order::c ? "upload" : "upload(fortran)", values,
              [&](size_t runner) { return Upload(runners_[runner].session, values, order); });
}

RandomProgram::Matrix RandomProgram::Transposed(const Matrix& source) {
  return Emit(source.name + ".T", source.expected.Transpose(),
              [&](size_t runner) { return source.actual[runner].transpose(); });
}

// A view that broadcasts to `shape`: it has length 1 wherever the source is too short.
RandomProgram::Matrix RandomProgram::Part(const Matrix& source, const reference::Shape& shape) {
  Matrix part = OneIn(6) ? Transposed(source) : source;
  for (int axis = 0; axis < 2; ++axis) {
    const int64_t extent = part.expected.shape()[axis];
    const int64_t count = shape[axis] <= extent ? shape[axis] : 1;
    const int64_t gap = 2 * count - 1 <= extent && OneIn(2) ? 2 : 1;
    const int64_t span = (count - 1) * gap + 1;
    const int64_t low = random_.Below(extent - span + 1);
    const int64_t step = OneIn(8) ? -gap : gap;
    const int64_t first = step < 0 ? low + span - 1 : low;
    if (count == extent && step == 1) continue;
    part = Emit(fmt::format("{}.slice(axis {}, from {}, step {})", part.name, axis, first, step),
                part.expected.Slice(axis, first, count, step), [&](size_t runner) {
                  return Sliced(part.actual[runner], axis, first, count, step);
                });
  }
  return part;
}

RandomProgram::Matrix RandomProgram::Reshaped(const Matrix& source) {
  const reference::Shape shape = source.expected.Transpose().shape();
  // The reference's reshape is always a view, which only a contiguous array is sure to give.
  const Matrix dense =
      source.actual[0].is_c_contiguous()
          ? source
          : Emit(source.name + ".copy()", source.expected.Cast(source.expected.dtype()),
                 [&](size_t runner) { return source.actual[runner].copy(); });
  return Emit(dense.name + ".reshape()", dense.expected.Reshape(shape),
              [&](size_t runner) { return dense.actual[runner].reshape(shape); });
}

RandomProgram::Matrix RandomProgram::Reduced(const Matrix& source) {
  for (;;) {
    const auto op = OneIn(3)
                        ? ReduceOp::kSum
                        : static_cast<ReduceOp>(1 + random_.Below(model::kReduceOpNames.size()));
    const int axis = random_.Below(3);
    const reference::Array expected =
        reference::Reduce(source.expected,
                          {op, axis == 2 ? std::vector{0, 1} : std::vector{axis}, true})
            .value();
    if (options_.exact && !reference::IsExact(expected.dtype())) continue;
    return Emit(fmt::format("{}.{}()", source.name, model::Name(op)), expected, [&](size_t runner) {
      return source.actual[runner].reduce(model::Name(op), axis == 2 ? Axes() : Axes(axis),
                                          {.keepdims = true});
    });
  }
}

RandomProgram::Matrix RandomProgram::Leaf(const reference::Shape& shape) {
  if (variables_.empty() || OneIn(8)) return Create(shape);
  return Part(target_ && OneIn(2) ? *target_ : AnyVariable(), shape);
}

// Its result broadcasts to `shape`.
RandomProgram::Matrix RandomProgram::Expression(const reference::Shape& shape, int depth) {
  if (depth == 0 || OneIn(6)) return Leaf(shape);
  const Matrix first = Expression(shape, depth - 1);
  if (OneIn(7)) return Reduced(first);
  if (OneIn(10)) return Part(first, shape);
  if (OneIn(5)) {
    const model::DType dtype = AnyDType();
    return Emit(first.name + ".astype()", first.expected.Cast(dtype),
                [&](size_t runner) { return first.actual[runner].astype(Public(dtype)); });
  }
  const std::vector<Matrix> operands = {first, OneIn(8) ? first : Expression(shape, depth - 1)};
  for (;;) {
    if (std::optional<Matrix> result = TryFunction(operands, nullptr)) return *std::move(result);
  }
}

// Nothing if the op that it picks does not suit the two operands.
std::optional<RandomProgram::Matrix> RandomProgram::TryFunction(const std::vector<Matrix>& operands,
                                                                const Matrix* out) {
  const Op op = OneIn(2) ? kCommonOps[random_.Below(kCommonOps.size())]
                         : model::kOps[random_.Below(model::kOps.size())].op;
  const int arity = model::Info(op).arity;
  const int scalar_at = arity > 1 && OneIn(4) ? arity - 1 - random_.Below(2) : -1;
  const int64_t scalar = 1 + random_.Below(5);

  std::string text(model::Info(op).name);
  std::vector<reference::Operand> inputs;
  for (int i = 0; i < arity; ++i) {
    const reference::Array number(reference::FromInteger(model::DType::kInt64, scalar));
    inputs.push_back({i == scalar_at ? number : operands[i % 2].expected, i == scalar_at});
    text += " " + (i == scalar_at ? std::to_string(scalar) : operands[i % 2].name);
  }
  std::optional<reference::Array> expected = reference::Elementwise(op, inputs);
  if (!expected) return std::nullopt;
  const bool exact = reference::IsExact(expected->dtype());
  if (options_.exact && (!exact || reference::IsRefused(*expected))) return std::nullopt;
  // In an inexact program the reference's values drift, so it cannot rule out a negative exponent.
  if (!options_.exact && exact && op == Op::kPow && scalar_at != 1) return std::nullopt;
  if (out != nullptr) {
    if (!reference::CastsWithinKind(expected->dtype(), out->expected.dtype())) return std::nullopt;
    out->expected.Assign(*expected);
    expected = out->expected;
    text += " into " + out->name;
  }
  return Emit(text, *expected, [&](size_t runner) {
    std::vector<Operand> actual;
    actual.reserve(arity);
    for (int i = 0; i < arity; ++i) {
      actual.push_back(i == scalar_at ? Operand(scalar) : Operand(operands[i % 2].actual[runner]));
    }
    return client::ApplyOp(op, actual, out != nullptr ? out->actual[runner] : Array());
  });
}

// To a variable or a part of it, often from other parts of it.
void RandomProgram::Write() {
  target_ = AnyVariable();
  const Matrix out = OneIn(3) ? *target_ : Part(*target_, AnyShape());
  const Matrix source = Expression(out.expected.shape(), random_.Below(3));
  target_.reset();
  if (!OneIn(3) && TryFunction({out, source}, &out)) return;
  out.expected.Assign(source.expected);
  Emit(fmt::format("{}.copy_from({})", out.name, source.name), out.expected, [&](size_t runner) {
    out.actual[runner].copy_from(source.actual[runner]);
    return out.actual[runner];
  });
}

void RandomProgram::Statement() {
  const int64_t choice = random_.Below(16);
  if (variables_.size() < 2) {
    variables_.push_back(Create({options_.extent, options_.extent}));
  } else if (variables_.size() == kMostVariables || choice == 0) {
    const auto dropped = variables_.begin() + random_.Below(std::ssize(variables_));
    if (OneIn(3)) Check(*dropped);
    listing_ += fmt::format("release {}\n", dropped->name);
    variables_.erase(dropped);
  } else if (choice == 1) {
    Check(AnyVariable());
  } else if (choice == 2) {
    variables_.push_back(Reshaped(AnyVariable()));
  } else if (choice < 9) {
    Write();
  } else {
    const reference::Shape shape = AnyShape();
    variables_.push_back(Expression(shape, random_.Below(4)));
  }
}

void RandomProgram::Check(const Matrix& matrix) {
  listing_ += fmt::format("read {}\n", matrix.name);
  const reference::Array& expected = matrix.expected;
  std::vector<std::byte> right = options_.exact ? expected.Bytes() : BytesOf(matrix.actual[0]);
  for (size_t runner = 0; runner < runners_.size() && faults_.empty(); ++runner) {
    const Array& actual = matrix.actual[runner];
    if (actual.dtype() == Public(expected.dtype()) && BytesOf(actual) == right) continue;
    const std::string differences =
        Compare(actual, reference::Array::FromBytes(expected.dtype(), expected.shape(), right));
    faults_ =
        fmt::format("{}{} differs when run {}: {}", listing_, matrix.name, runners_[runner].name,
                    differences.empty() ? "in the bits of a NaN" : differences);
  }
}

std::string RandomProgram::Run() {
  for (int i = 0; i < options_.statements && faults_.empty(); ++i) Statement();
  for (const Matrix& variable : variables_) Check(variable);
  return faults_.empty() ? "" : fmt::format("seed {}:\n{}", options_.seed, faults_);
}

}  // namespace arrayd::ops
