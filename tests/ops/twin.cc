#include "tests/ops/twin.h"

#include <fmt/core.h>

#include <complex>

#include "client/src/ops/apply.h"

namespace arrayd::ops {
namespace {

Scalar NumberOf(const reference::Value& value) {
  if (value.dtype == model::DType::kBool) return value.integer != 0;
  if (reference::IsComplex(value.dtype)) return std::complex(value.real, value.imag);
  if (!reference::IsExact(value.dtype)) return value.real;
  if (value.integer < 0) return static_cast<int64_t>(value.integer);
  return static_cast<uint64_t>(value.integer);
}

std::string FaultsOfFunction(model::Op op, const std::vector<Input>& inputs,
                             const std::optional<Twin>& out) {
  std::vector<Operand> operands;
  std::vector<reference::Operand> expected_operands;
  std::vector<reference::Array> shown;
  for (const Input& input : inputs) {
    operands.push_back(input.actual());
    expected_operands.push_back(input.expected());
    // A copy, since `out` may overwrite it.
    shown.push_back(input.expected().array.Cast(input.expected().array.dtype()));
  }
  const auto call = [&] { return client::ApplyOp(op, operands, out ? out->actual : Array()); };

  const std::optional<reference::Array> expected = reference::Elementwise(op, expected_operands);
  if (!expected || (out && !reference::CastsWithinKind(expected->dtype(), out->expected.dtype()))) {
    return ErrorOf(call) == ErrorKind::type ? "" : "expected a type error";
  }
  if (reference::IsRefused(*expected)) {
    if (ErrorOf([&] { call().wait(); }) != ErrorKind::value) return "expected a value error";
    return out ? out->Compare() : "";
  }
  if (out) out->expected.Assign(*expected);
  return Compare(call(), out ? out->expected : *expected, shown);
}

}  // namespace

DType Public(model::DType dtype) { return dtype_from_name(model::Name(dtype)); }

Array Upload(const Session& session, const reference::Array& values, Order order) {
  const std::vector<std::byte> bytes = (order == Order::c ? values : values.Transpose()).Bytes();
  return session.from_host(bytes, Public(values.dtype()), values.shape(), order);
}

std::vector<std::byte> BytesOf(const Array& array) {
  std::vector<std::byte> bytes(array.nbytes());
  array.get(bytes);
  return bytes;
}

std::string Compare(const Array& actual, const reference::Array& expected,
                    const std::vector<reference::Array>& inputs) {
  const auto dtype = static_cast<model::DType>(actual.dtype());
  return Differences(expected, reference::Array::FromBytes(dtype, actual.shape(), BytesOf(actual)),
                     inputs);
}

std::optional<ErrorKind> ErrorOf(const std::function<void()>& call) {
  try {
    call();
  } catch (const Error& error) {
    return error.kind();
  }
  return std::nullopt;
}

Array Sliced(const Array& array, int axis, int64_t first, int64_t count, int64_t step) {
  Slice slice = {.start = first, .stop = first + count * step, .step = step};
  if (*slice.stop < 0) slice.stop.reset();
  std::vector<Index> indices(axis, Slice{});
  indices.emplace_back(count == 0 ? Slice{0, 0} : slice);
  return array.slice(indices);
}

Twin Twin::Dense(const Session& session, const reference::Array& values) {
  return {Upload(session, values), values.Cast(values.dtype())};
}

Twin Twin::Strided(const Session& session, const reference::Array& values) {
  reference::Shape shape = values.Transpose().shape();
  for (int64_t& extent : shape) extent = 2 * extent + 1;
  const reference::Array filler(reference::FromInteger(values.dtype(), 77));
  const reference::Array base = filler.BroadcastTo(shape).Cast(values.dtype());
  const auto view = [&](auto whole) {
    for (int axis = 0; axis < values.rank(); ++axis) {
      whole = whole.Slice(axis, shape[axis] - 2, shape[axis] / 2, -2);
    }
    return whole.Transpose();
  };
  view(base).Assign(values);
  return view(Dense(session, base));
}

Twin Twin::Slice(int axis, int64_t first, int64_t count, int64_t step) const {
  return {Sliced(actual, axis, first, count, step), expected.Slice(axis, first, count, step)};
}

Input Input::Typed(const reference::Value& value) {
  return {Scalar(NumberOf(value), Public(value.dtype)), {reference::Array(value)}};
}

Input Input::Weak(const reference::Value& value) {
  return {NumberOf(value), {reference::Array(value), true}};
}

std::string Input::Describe() const {
  const reference::Array& array = expected_.array;
  if (expected_.weak) return ToString(array[0]);
  return fmt::format("{}{}", model::Name(array.dtype()),
                     scalar_ ? "(" + ToString(array[0]) + ")" : reference::ToString(array.shape()));
}

std::string CheckFunction(model::Op op, const std::vector<Input>& inputs,
                          const std::optional<Twin>& out) {
  std::string faults;
  try {
    faults = FaultsOfFunction(op, inputs, out);
  } catch (const Error& error) {
    faults = fmt::format("threw \"{}\"", error.what());
  }
  if (faults.empty()) return "";
  std::string call(model::Info(op).name);
  for (const Input& input : inputs) call += " " + input.Describe();
  if (out) call += " into " + Input(*out).Describe();
  return call + ": " + faults;
}

}  // namespace arrayd::ops
