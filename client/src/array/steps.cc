#include "client/src/array/steps.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "client/src/array/arguments.h"
#include "client/src/array/masks.h"
#include "client/src/array/pending.h"
#include "client/src/array/writes.h"
#include "client/src/transport/connection.h"
#include "client/src/transport/errors.h"
#include "proto/model/infer.h"
#include "proto/model/plain.h"

namespace arrayd::client {
namespace {

using model::BorrowedOperand;
using model::BorrowedOperation;
using model::Layout;
using model::Op;

// A number on the wire does not keep the bits of every NaN.
bool IsNan(const model::Scalar& number) {
  if (const auto* real = std::get_if<double>(&number.value)) return std::isnan(*real);
  const auto* complex = std::get_if<std::complex<double>>(&number.value);
  return complex != nullptr && (std::isnan(complex->real()) || std::isnan(complex->imag()));
}

// One term, as the wire and as inference take it.
class Outgoing {
 public:
  // A known scalar travels as a number, if it `may`.
  void Set(const Term& term, bool may, BorrowedOperand& operand, model::Argument& argument) {
    if (term.number != nullptr) {
      argument.scalar = operand.scalar = term.number;
      return;
    }
    const ArrayState* array = term.array;
    if (term.element != nullptr) {
      number_ = FromElement(term.element->bytes.data(), term.dtype);
      if (may && !IsNan(number_)) {
        argument.scalar = operand.scalar = &number_;
        return;
      }
      if (array == nullptr) {
        snapshot_ = ToSnapshot(*term.home, term.dtype, *term.element);
        array = Access::Peek("", snapshot_).get();
      }
    }
    if (array->handle == 0) Settle(*array);
    operand = array->borrowed();
    argument.array = &array->layout;
  }

 private:
  model::Scalar number_;
  Array snapshot_;
};

// `implied` is where the daemon runs an operation that names no device.
std::shared_ptr<ArrayState> Make(const Placement& placement, uint32_t implied,
                                 BorrowedOperation& operation, Layout&& layout) {
  Connection& connection = *placement.connection();
  FreeOrphans(connection, layout.bytes());
  auto state = std::make_shared<ArrayState>(placement.connection(), std::move(layout));
  state->device = placement.device();
  if (state->device != implied) operation.device = state->device;
  operation.stream = CurrentStream(connection);
  state->handle.store(connection.Make(operation), std::memory_order_relaxed);
  return state;
}

std::shared_ptr<ArrayState> MakeOfTwo(std::string_view caller, const model::Action& action,
                                      const ArrayState& a, const ArrayState& b, Layout&& result) {
  CheckSameSession(caller, *a.connection, *b.connection);
  Placement placement(a);
  if (b.device != a.device) placement.Add(b);
  const std::array operands{a.borrowed(), b.borrowed()};
  BorrowedOperation operation{action, operands};
  return Make(placement, a.device, operation, std::move(result));
}

void Write(const ArrayState& target, BorrowedOperation& operation) {
  const ArrayState& root = target.root();
  operation.fills = root.draft;
  operation.stream = CurrentStream(*target.connection);
  root.Forget();
  NoteChange(root);
  target.connection->Send(operation, root.shared);
  NoteChange(root);
}

// The operands of an elementwise operation, and what it makes of them.
class Elementwise {
 public:
  Elementwise(Op op, std::span<const Term> terms, const Home& first, const Layout* out)
      : placement(first), action_(model::action::Elementwise{op}), arity_(terms.size()) {
    std::array<model::Argument, model::kMaxArity> arguments;
    for (size_t i = terms.size(); i-- > 0;) {
      const Term& term = terms[i];
      if (term.home != nullptr)
        CheckSameSession(Info(op).name, *first.connection, *term.home->connection);
      // A power by a number may be another operation, and has other errors.
      outgoing_[i].Set(term, op != Op::kPow || i == 0, operands_[i], arguments[i]);
      if (arguments[i].array != nullptr) implied = term.home->device;
    }
    for (const Term& term : terms) {
      if (term.home != nullptr && term.home->device != first.device) placement.Add(*term.home);
    }
    Check(Info(op).name, InferElementwise(op, std::span(arguments).first(arity_), out, typing));
  }

  BorrowedOperation operation() const { return {action_, std::span(operands_).first(arity_)}; }

  Placement placement;
  uint32_t implied = 0;
  model::ElementwiseTyping typing;

 private:
  const model::Action action_;
  const size_t arity_;
  std::array<Outgoing, model::kMaxArity> outgoing_;
  std::array<BorrowedOperand, model::kMaxArity> operands_;
};

}  // namespace

Term ToTerm(std::string_view caller, const Operand& operand, model::Scalar& storage) {
  if (const Scalar* number = operand.scalar()) return Term(storage = ToModel(*number));
  return Term(*Access::Glance(caller, *operand.array()));
}

Array SendElementwise(Op op, std::span<const Term> operands) {
  const auto first = std::ranges::find_if(operands, &Term::home);
  if (first == operands.end()) {
    Throw(Info(op).name, model::ErrorKind::kType, "at least one operand must be an array");
  }
  if (AnyIsPending(operands)) {
    if (Array later = ApplyLater(op, operands); later.valid()) return later;
  }
  Elementwise call(op, operands, *first->home, nullptr);
  BorrowedOperation operation = call.operation();
  auto state = Make(call.placement, call.implied, operation, std::move(call.typing.result));
  // numpy.where is no ufunc, and always gives an array.
  state->snapshot = state->layout.rank() == 0 && op != Op::kWhere;
  if (state->layout.dtype == model::DType::kBool && state->layout.rank() > 0)
    NoteRecipe(op, operands, *state);
  return Access::Wrap<Array>(std::move(state));
}

void SendElementwise(Op op, std::span<const Term> operands, const Array& array) {
  const ArrayState& glanced = *Access::Glance(Info(op).name, array);
  if (glanced.is_pending() && UpdateLater(op, operands, glanced)) return;
  const ArrayState& target = WritableState(Info(op).name, array);
  const Elementwise call(op, operands, target, &target.layout);
  const BorrowedOperand out = target.borrowed();
  BorrowedOperation operation = call.operation();
  operation.out = &out;
  Write(target, operation);
}

void SendAssignment(std::string_view caller, const ArrayState& target, const Layout* part,
                    const Term& value) {
  const Layout& layout = part != nullptr ? *part : target.layout;
  if (value.home != nullptr) CheckSameSession(caller, *target.connection, *value.home->connection);
  Outgoing outgoing;
  BorrowedOperand source;
  model::Argument argument;
  outgoing.Set(value, true, source, argument);
  // Any scalar of the library's converts to one element.
  const bool is_sure = layout.rank() == 0 && value.home != nullptr &&
                       (argument.array == nullptr || argument.array->rank() == 0);
  if (!is_sure) Check(caller, model::CheckAssignment(layout, argument));
  // Python follows `a[i] += b` with `a[i] = a[i]`.
  if (source.handle == target.handle && *argument.array == layout) return;

  const BorrowedOperand out =
      part != nullptr ? BorrowedOperand{target.handle, part} : target.borrowed();
  const model::Action action = model::action::Copy{};
  BorrowedOperation operation{action, {&source, 1}, &out};
  Write(target, operation);
}

bool ReadKnown(const ArrayState& source, int64_t offset, Known& element) {
  const ArrayState& root = source.root();
  const model::DType dtype = source.layout.dtype;
  if (root.shared || !source.connection->ReadElement({source.handle, offset, dtype}, root.layout,
                                                     element.element)) {
    return false;
  }
  std::byte& first = element.element.bytes[0];
  if (dtype == model::DType::kBool) first = std::byte{first != std::byte{0}};
  element.home = &source;
  element.dtype = dtype;
  return Placement(source).device() == source.device;
}

Array SendElementRead(const ArrayState& source, int64_t offset) {
  const Layout element{.dtype = source.layout.dtype, .offset = offset};
  const BorrowedOperand operand{source.handle, &element};
  const model::Action action = model::action::Copy{};
  BorrowedOperation operation{action, {&operand, 1}};
  auto state = Make(Placement(source), source.device, operation, {.dtype = element.dtype});
  state->snapshot = true;
  return Access::Wrap<Array>(std::move(state));
}

Array MultiplyIfPlain(const Array& a, const Array& b) {
  constexpr std::string_view kCaller = "matmul";
  const ArrayState& left = *Access::State(kCaller, a);
  const ArrayState& right = *Access::State(kCaller, b);
  Layout result;
  if (!IsPlainProduct(left.layout, right.layout, result)) return {};
  auto state = MakeOfTwo(kCaller, model::action::Matmul{}, left, right, std::move(result));
  state->snapshot = state->layout.rank() == 0;
  return Access::Wrap<Array>(std::move(state));
}

Array ListIfPlain(std::span<const Term> scalars) {
  const Home& home = *scalars[0].home;
  const model::DType dtype = scalars[0].dtype;
  const int64_t size = SizeOf(dtype);
  std::vector<std::byte> known(scalars.size() * size);
  for (int64_t i = 0; i < std::ssize(scalars); ++i) {
    const Term& term = scalars[i];
    if (term.dtype != dtype || term.home->connection != home.connection ||
        term.home->device != home.device)
      return {};
    if (term.element != nullptr) std::copy_n(term.element->bytes.begin(), size, &known[i * size]);
  }
  const Draft list(Access::SessionOn(home.connection, home.device)
                       .from_host(known, static_cast<DType>(dtype), scalars.size()));
  for (int64_t i = 0; i < std::ssize(scalars); ++i) {
    if (scalars[i].element != nullptr) continue;
    const Layout place{.dtype = dtype, .offset = i * size};
    SendAssignment("asarray", *Access::State("asarray", list.array()), &place, scalars[i]);
  }
  return list.array();
}

Array TakeIfPlain(const Array& source, const Array& indices) {
  constexpr std::string_view kCaller = "slice";
  if (indices.ndim() != 1 || !model::IsInteger(ToModel(indices.dtype())) || source.ndim() != 1)
    return {};
  const ArrayState& from = *Access::State(kCaller, source);
  const ArrayState& list = *Access::State(kCaller, indices);
  Layout result = Check(kCaller, InferTake(from.layout, std::array{&list.layout}));
  return Access::Wrap<Array>(
      MakeOfTwo(kCaller, model::action::Take{}, from, list, std::move(result)));
}

}  // namespace arrayd::client
