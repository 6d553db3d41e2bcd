#include "client/src/array/access.h"

#include <fmt/core.h>

#include "client/src/array/pending.h"
#include "client/src/transport/connection.h"
#include "client/src/transport/errors.h"

namespace arrayd::client {

ArrayState::~ArrayState() {
  if (!owner && handle != 0) connection->Release(handle);
}

PoolState::~PoolState() {
  if (handle != 0) connection->Release(handle);
}

StreamState::~StreamState() {
  if (handle != 0) connection->ReleaseStream(handle);
}

EventState::~EventState() {
  if (handle != 0) connection->Release(handle);
}

void Access::ThrowInvalid(std::string_view caller, std::string_view type) {
  Throw(caller, model::ErrorKind::kValue,
        fmt::format("the {} is default-constructed or moved from", type));
}

void RefuseOtherSession(std::string_view caller) {
  Throw(caller, model::ErrorKind::kValue,
        "the arguments belong to different sessions, which share no arrays, streams or events");
}

namespace {

std::shared_ptr<ArrayState> ViewState(const Array& array, model::Layout&& layout) {
  const auto& base = Access::State("view", array);
  auto view = std::make_shared<ArrayState>(base->connection, std::move(layout));
  view->owner = base->owner ? base->owner : base;
  view->handle.store(base->handle, std::memory_order_relaxed);
  view->read_only = base->read_only;
  view->write_denied = base->write_denied;
  view->device = base->device;
  return view;
}

}  // namespace

Array ViewOf(const Array& base, model::Layout layout) {
  // Like a NumPy scalar, a snapshot shares its element with nothing.
  if (base.is_snapshot()) return Access::Wrap<Array>(ViewState(base.copy(), std::move(layout)));
  return Access::Wrap<Array>(ViewState(base, std::move(layout)));
}

Array AsSnapshot(const Array& fresh) {
  auto view = ViewState(fresh, model::Layout(LayoutOf("view", fresh)));
  view->snapshot = true;
  return Access::Wrap<Array>(std::move(view));
}

Array AsScalarIfZeroDimensional(Array fresh) {
  const auto& state = Access::Peek("ndim", fresh);
  if (state->layout.rank() != 0 || state->snapshot) return fresh;
  if (state.use_count() > 1) return AsSnapshot(fresh);
  // A view would cost an allocation, and a layout in every operation that reads it.
  const_cast<ArrayState&>(*state).snapshot = true;
  return fresh;
}

Array AsReadOnly(const Array& fresh) {
  auto view = ViewState(fresh, model::Layout(LayoutOf("view", fresh)));
  view->read_only = true;
  return Access::Wrap<Array>(std::move(view));
}

Array AsWritable(const Array& fresh) {
  return fresh.is_snapshot()
             ? Access::Wrap<Array>(ViewState(fresh, model::Layout(LayoutOf("view", fresh))))
             : fresh;
}

const ArrayState& WritableState(std::string_view caller, const Array& array) {
  const ArrayState& state = *Access::State(caller, array);
  if (state.snapshot) {
    Throw(caller, model::ErrorKind::kType,
          "this is a snapshot, which like a NumPy scalar cannot be written; to get an array "
          "without axes, end the subscript with an ellipsis");
  }
  if (state.write_denied) {
    // The code is that of any other write to a read-only array.
    Throw(caller, model::Error(model::ErrorKind::kPermission, absl::StatusCode::kInvalidArgument,
                               "the array was attached read-only"));
  }
  if (state.read_only) Throw(caller, model::ErrorKind::kValue, "the array is read-only");
  return state;
}

model::Handle CurrentStream(const Connection& connection) {
  const Stream* stream = Access::GuardedStream(connection);
  return stream != nullptr ? Access::State("StreamGuard", *stream)->handle : 0;
}

model::Handle ChosenStream(std::string_view caller, const Connection& connection,
                           const Stream& chosen) {
  if (!chosen.valid()) return CurrentStream(connection);
  const StreamState& state = *Access::State(caller, chosen);
  CheckSameSession(caller, connection, *state.connection);
  return state.handle;
}

model::Handle ChosenPool(std::string_view caller, const Connection& connection,
                         const Pool& chosen) {
  if (!chosen.valid()) return 0;
  const PoolState& state = *Access::State(caller, chosen);
  CheckSameSession(caller, connection, *state.connection);
  return state.handle;
}

const model::Layout& AddOperand(std::string_view caller, const Connection& connection,
                                const Array& array, model::Operation& operation) {
  const ArrayState& state = *Access::State(caller, array);
  CheckSameSession(caller, connection, *state.connection);
  operation.operands.emplace_back(state.operand());
  return state.layout;
}

const model::Layout& AddOperand(std::string_view caller, Placement& placement, const Array& array,
                                model::Operation& operation) {
  const model::Layout& layout = AddOperand(caller, *placement.connection(), array, operation);
  placement.Add(*Access::State(caller, array));
  return layout;
}

std::shared_ptr<ArrayState> MakeState(const Placement& placement, model::Operation& operation,
                                      model::Layout&& layout) {
  const auto& connection = placement.connection();
  FreeOrphans(*connection, layout.bytes());
  auto state = std::make_shared<ArrayState>(connection, std::move(layout));
  state->device = placement.Apply(operation);
  operation.stream = CurrentStream(*connection);
  state->handle.store(connection->Make(operation), std::memory_order_relaxed);
  return state;
}

Event RecordEvent(const std::shared_ptr<Connection>& connection, model::Handle stream,
                  std::shared_ptr<Reply> reply) {
  auto state = std::make_shared<EventState>();
  state->connection = connection;
  // An interruption now would leave a transfer running that the caller has no event for.
  std::tie(state->handle, state->reply) = connection->RecordEvent(stream, /*may_block=*/!reply);
  if (reply) state->reply = std::move(reply);
  return Access::Wrap<Event>(std::move(state));
}

}  // namespace arrayd::client
