#include "client/src/array/writes.h"

#include <variant>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "client/src/array/arguments.h"
#include "client/src/array/pending.h"
#include "client/src/array/steps.h"
#include "client/src/transport/connection.h"
#include "client/src/transport/errors.h"
#include "proto/model/infer.h"

namespace arrayd {
namespace client {

using WeakArray = std::weak_ptr<const ArrayState>;

// It is needed only within the expression that made the copy, whose temporaries all still live.
struct Origin {
  WeakArray base;
  absl::InlinedVector<std::variant<Index, WeakArray>, 2> subscript;
  std::optional<Order> reshaped_in;
};

namespace {

constexpr std::string_view kWrite = "assign";

Origin& NewOrigin(const Array& base, const Array& copy) {
  auto origin = std::make_shared<Origin>();
  Origin& fields = *origin;
  fields.base = Access::State(kWrite, base);
  Access::Glance(kWrite, copy)->origin = std::move(origin);
  return fields;
}

Array Revived(const WeakArray& weak) {
  if (auto state = weak.lock()) return Access::Wrap<Array>(std::move(state));
  Throw(kWrite, model::ErrorKind::kValue,
        "this temporary is a copy, so the write would be lost; use a.assign({indices}, value)");
}

}  // namespace

Draft::Draft(const Array& fresh) : array_(AsWritable(fresh)) {
  Access::State(kWrite, array_)->root().draft = true;
}

Draft::~Draft() { Access::State(kWrite, array_)->root().draft = false; }

const Array& Draft::Own(const Array& part) const {
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): it is used at once.
  if (Access::State(kWrite, part)->handle == Access::State(kWrite, array_)->handle) return part;
  Throw(kWrite, model::ErrorKind::kInternal, "the part is no view of the result");
}

void Draft::Write(const Array& part, const Operand& source) const { Own(part).copy_from(source); }

void Draft::Upload(const Array& part, std::span<const std::byte> source) const {
  Own(part).set(source);
}

void Draft::Put(const Array& positions, const Operand& values) const {
  array_.put(positions, values);
}

Array Deliver(const Array& result, const Array& out) {
  if (!out.valid()) return AsScalarIfZeroDimensional(result);
  out.copy_from(result);
  return out;
}

void SendWrite(const ArrayState& target, model::Operation& operation,
               std::optional<model::Handle> stream) {
  operation.out = target.operand();
  operation.fills = target.root().draft;
  operation.stream = stream ? *stream : CurrentStream(*target.connection);
  target.root().Forget();
  NoteChange(target.root());
  target.connection->Send(operation, target.root().shared);
  NoteChange(target.root());
}

Array PickedFrom(const Array& base, std::span<const Index> indices, Array copy) {
  Origin& origin = NewOrigin(base, copy);
  for (const Index& index : indices) {
    if (const auto* array = std::get_if<std::shared_ptr<const Array>>(&index.value())) {
      origin.subscript.emplace_back(WeakArray(Access::State(kWrite, **array)));
    } else {
      origin.subscript.emplace_back(index);
    }
  }
  return copy;
}

Array ReshapedFrom(const Array& base, Order order, Array copy) {
  NewOrigin(base, copy).reshaped_in = order;
  return copy;
}

// A copy that a variable holds too is an array in its own right.
bool StandsForAnother(const Array& temporary) {
  const auto& state = Access::Glance(kWrite, temporary);
  return state->origin != nullptr && state.use_count() == 1;
}

void WriteBack(const Array& temporary, const Operand& values) {
  const Origin& origin = *Access::Glance(kWrite, temporary)->origin;
  const Array base = Revived(origin.base);
  if (origin.reshaped_in) {
    return base.copy_from(values.array()->reshape(base.shape(), *origin.reshaped_in));
  }
  std::vector<Index> indices;
  for (const auto& entry : origin.subscript) {
    const auto* array = std::get_if<WeakArray>(&entry);
    indices.push_back(array != nullptr ? Index(Revived(*array)) : std::get<Index>(entry));
  }
  base.assign(indices, values);
}

}  // namespace client

void Array::copy_from(const Operand& source) const& {
  constexpr std::string_view kCaller = "copy_from";
  const client::ArrayState& target = client::WritableState(kCaller, *this);
  model::Scalar number;
  SendAssignment(kCaller, target, nullptr, client::ToTerm(kCaller, source, number));
}

void Array::copy_from(const Operand& source) const&& {
  // As in NumPy, what is copied to a reshaped copy stays there.
  const bool passes_on = client::StandsForAnother(*this) && !state_->origin->reshaped_in;
  passes_on ? client::WriteBack(*this, source) : copy_from(source);
}

}  // namespace arrayd
