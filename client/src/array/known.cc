#include "client/src/array/known.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "client/src/array/pending.h"
#include "client/src/transport/connection.h"
#include "proto/model/infer.h"
#include "proto/model/plain.h"
#include "proto/scalar/host/visit.h"

#ifdef __SSE2__
#include <xmmintrin.h>
#endif

namespace arrayd::client {
namespace {

using model::DType;
using model::Element;
using model::Op;

// Whether IEEE 754 or integer arithmetic leaves one possible result.
constexpr bool IsExact(Op op, bool is_complex) {
  using enum Op;
  if (op == kAdd || op == kSubtract || op == kMultiply || op == kNegative || op == kConj ||
      op == kEqual || op == kNotEqual || op == kReal || op == kImag) {
    return true;
  }
  return !is_complex &&
         (op == kDivide || op == kFloorDivide || op == kRemainder || op == kMaximum ||
          op == kMinimum || (op >= kLess && op <= kBitwiseRightShift) ||
          (op >= kAbs && op <= kIsfinite) || op == kSqrt);
}

// Some libraries make their process flush subnormal numbers to zero, or round otherwise.
bool HasStandardArithmetic() {
#ifdef __SSE2__
  constexpr unsigned kRaisedFlags = 0x3f;
  constexpr unsigned kStandardMode = 0x1f80;
  return (_mm_getcsr() & ~kRaisedFlags) == kStandardMode;
#else
  return true;
#endif
}

template <class T>
T Load(const Element& element) {
  T value;
  std::memcpy(&value, element.bytes.data(), sizeof value);
  return value;
}

template <class Functor, int kArity, class T>
bool Compute(const Element& a, const Element& b, Element& result) {
  if constexpr (scalar::kIsFloat<T> || scalar::kIsComplex<T>) {
    if (!HasStandardArithmetic()) return false;
  }
  const auto value = [&] {
    if constexpr (kArity == 1) {
      return Functor::Apply(Load<T>(a));
    } else {
      return Functor::Apply(Load<T>(a), Load<T>(b));
    }
  }();
  std::memcpy(result.bytes.data(), &value, sizeof value);
  // Devices differ in the bits of a NaN.
  return !scalar::Isnan::Apply(value);
}

using Function = bool (*)(const Element& a, const Element& b, Element& result);

Function FindFunction(Op op, DType dtype) {
  return scalar::VisitLoop<Function>(op, dtype, []<class Functor, Op kOp, class T>() -> Function {
    if constexpr (IsExact(kOp, scalar::kIsComplex<T>)) {
      return Compute<Functor, model::Info(kOp).arity, T>;
    } else {
      return nullptr;
    }
  });
}

// By the numbers of the op and the dtype.
const auto kFunctions = []() noexcept {
  std::array<std::array<Function, model::kDTypes.size() + 1>, model::kOps.size() + 1> table{};
  for (const model::OpInfo& info : model::kOps) {
    for (const model::DTypeInfo& type : model::kDTypes) {
      table[static_cast<int>(info.op)][static_cast<int>(type.dtype)] =
          FindFunction(info.op, type.dtype);
    }
  }
  return table;
}();

bool Run(Op op, DType loop, const Element& a, const Element& b, Known& result) {
  result.dtype = model::ResultType(op, loop);
  return ComputeExactly(op, loop, a, b, result.element);
}

// For operands that have to be promoted, and for powers.
[[gnu::noinline]] bool RunInferred(Op op, std::span<const Term> operands, Known& result) {
  if (!HasStandardArithmetic()) return false;
  std::array<model::Scalar, 2> numbers;
  std::array<model::Argument, 2> arguments;
  for (size_t i = 0; i < operands.size(); ++i) {
    const Term& term = operands[i];
    if (term.number == nullptr) numbers[i] = FromElement(term.element->bytes.data(), term.dtype);
    arguments[i].scalar = term.number != nullptr ? term.number : &numbers[i];
  }
  model::ElementwiseTyping typing;
  if (!InferElementwise(op, std::span(arguments).first(operands.size()), nullptr, typing).ok())
    return false;
  const size_t last = operands.size() - 1;
  const DType loop = typing.inputs[0];
  if (op == Op::kPow && operands[1].number != nullptr) {
    const std::optional<Op> exact = ExactPower(loop, *operands[1].number);
    return exact && exact != Op::kDivide &&
           Run(*exact, loop, typing.scalars[0], typing.scalars[0], result);
  }
  return typing.inputs[last] == loop &&
         Run(op, loop, typing.scalars[0], typing.scalars[last], result);
}

// The element of `term`, if that has or takes `dtype`.
const Element* ElementAs(const Term& term, DType dtype, Element& storage) {
  if (term.number == nullptr) return term.dtype == dtype ? term.element : nullptr;
  return TakesType(*term.number, dtype, storage) ? &storage : nullptr;
}

}  // namespace

bool ComputeExactly(Op op, DType loop, const Element& a, const Element& b, Element& result) {
  const Function function = kFunctions[static_cast<int>(op)][static_cast<int>(loop)];
  return function != nullptr && function(a, b, result);
}

bool ComputeKnown(Op op, std::span<const Term> operands, Known& result) {
  const Term& a = operands.front();
  const Term& b = operands.back();
  if (operands.size() > 2 || (a.number == nullptr && a.element == nullptr) ||
      (b.number == nullptr && b.element == nullptr)) {
    return false;
  }
  const Term& first = a.home != nullptr ? a : b;
  if (first.home == nullptr || (b.home != nullptr && b.home->connection != first.home->connection))
    return false;

  Element storage;
  const Element* x = ElementAs(a, first.dtype, storage);
  const Element* y = ElementAs(b, first.dtype, storage);
  const bool is_plain =
      x != nullptr && y != nullptr && op != Op::kPow && ComputesIn(op, first.dtype);
  if (!(is_plain ? Run(op, first.dtype, *x, *y, result) : RunInferred(op, operands, result)))
    return false;

  Placement placement(*first.home);
  if (b.home != nullptr && b.home->device != first.home->device) placement.Add(*b.home);
  const uint32_t device = placement.device();
  result.home = device == first.home->device || b.home == nullptr ? first.home : b.home;
  return result.home->device == device;
}

std::optional<int64_t> KnownPosition(const Term& term) {
  if (term.element == nullptr || !model::IsInteger(term.dtype)) return std::nullopt;
  const auto bits = Load<uint64_t>(*term.element);
  if (KindOf(term.dtype) == model::Kind::kUnsigned) {
    // A huge position is out of range; it must not wrap round to count from the end.
    return static_cast<int64_t>(std::min<uint64_t>(bits, INT64_MAX));
  }
  const int spare = 64 - 8 * SizeOf(term.dtype);
  return static_cast<int64_t>(bits << spare) >> spare;
}

Array ToSnapshot(const Home& home, DType dtype, const Element& element) {
  auto state = std::make_shared<ArrayState>(home.connection, model::Layout{dtype});
  state->device = home.device;
  state->snapshot = true;
  state->element = element;
  state->knowledge.store(ArrayState::Knowledge::kKnown, std::memory_order_relaxed);
  return Access::Wrap<Array>(std::move(state));
}

void Remember(const ArrayState& state, std::span<const std::byte> element) {
  auto expected = ArrayState::Knowledge::kNone;
  if (!state.snapshot || state.layout.rank() > 0 || state.root().shared ||
      !state.knowledge.compare_exchange_strong(expected, ArrayState::Knowledge::kComing)) {
    return;
  }
  std::ranges::copy(element, state.element.bytes.begin());
  if (state.layout.dtype == DType::kBool)
    state.element.bytes[0] = std::byte{element[0] != std::byte{0}};
  state.knowledge.store(ArrayState::Knowledge::kKnown, std::memory_order_release);
}

void Settle(const ArrayState& state) {
  if (state.selected) return SettlePending(state);
  const DType dtype = state.layout.dtype;
  model::Operation operation{.stream = CurrentStream(*state.connection)};
  operation.action.emplace<model::action::Upload>().array.dtype = dtype;
  if (state.device != state.connection->welcome().default_device) operation.device = state.device;
  const model::Handle made = state.connection->Upload(
      operation, std::span(state.element.bytes).first(SizeOf(dtype)), nullptr);
  // Another thread may have been first.
  if (model::Handle none = 0; !state.handle.compare_exchange_strong(none, made))
    state.connection->Release(made);
}

}  // namespace arrayd::client
