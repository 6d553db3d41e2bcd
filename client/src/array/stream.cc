#include "arrayd/stream.h"

#include "client/src/array/access.h"
#include "client/src/array/arguments.h"
#include "client/src/transport/connection.h"
#include "client/src/transport/errors.h"

namespace arrayd {
namespace {

using client::Access;
using client::EventState;
using client::StreamState;

thread_local StreamGuard* innermost_guard = nullptr;

}  // namespace

bool Event::ready() const {
  const EventState& event = *Access::State("ready", *this);
  return event.connection->Poll(*event.reply);
}

void Event::wait() const { static_cast<void>(wait_until(client::kNever)); }

bool Event::wait_for(std::chrono::nanoseconds timeout) const {
  return wait_until(client::DeadlineAfter(timeout));
}

bool Event::wait_until(Deadline deadline) const {
  const EventState& event = *Access::State("wait", *this);
  return event.connection->Wait(*event.reply, deadline);
}

void Event::then(Callback callback) const {
  const EventState& event = *Access::State("then", *this);
  if (!callback) client::Throw("then", model::ErrorKind::kValue, "the callback is empty");
  event.connection->Then(*event.reply, std::move(callback));
}

std::chrono::nanoseconds Event::elapsed_since(const Event& start) const {
  constexpr std::string_view kCaller = "elapsed_since";
  const EventState& first = *Access::State(kCaller, start);
  const EventState& last = *Access::State(kCaller, *this);
  CheckSameSession(kCaller, *first.connection, *last.connection);
  if (first.handle == 0 || last.handle == 0) {
    client::Throw(kCaller, model::ErrorKind::kValue,
                  "an upload's event belongs to no stream, so it cannot be timed");
  }
  model::Operation operation{.action = model::action::Elapsed{first.handle, last.handle},
                             .stream = CurrentStream(*last.connection)};
  return std::chrono::nanoseconds(last.connection->Ask(operation)->completion.elapsed_nanoseconds);
}

TransferProgress Event::progress() const {
  const EventState& event = *Access::State("progress", *this);
  const client::Transit transit = event.connection->Progress(*event.reply);
  return {transit.moved_bytes, transit.total_bytes};
}

bool Event::cancel() const {
  const EventState& event = *Access::State("cancel", *this);
  return event.connection->Cancel(*event.reply);
}

// It has no handle, as recording one would hold the session up until the bytes are there.
Event upload_event(const Array& array) {
  const client::ArrayState& source = *Access::State("upload_event", array);
  auto state = std::make_shared<EventState>();
  state->connection = source.connection;
  state->reply = source.connection->UploadOf(source.handle, source.root().layout.bytes());
  return Access::Wrap<Event>(std::move(state));
}

Event Stream::record() const {
  const StreamState& stream = *Access::State("record", *this);
  return RecordEvent(stream.connection, stream.handle);
}

void Stream::wait(const Event& event) const {
  const StreamState& stream = *Access::State("wait", *this);
  const EventState& awaited = *Access::State("wait", event);
  CheckSameSession("wait", *stream.connection, *awaited.connection);
  if (awaited.handle == 0) return;  // Work that needs an upload waits for it anyway.
  model::Operation operation{.action = model::action::AwaitEvent{awaited.handle},
                             .stream = stream.handle};
  stream.connection->Send(operation);
}

void Stream::synchronize() const {
  const StreamState& stream = *Access::State("synchronize", *this);
  stream.connection->Synchronize(stream.handle);
}

StreamGuard::StreamGuard(Stream stream) : stream_(std::move(stream)), outer_(innermost_guard) {
  Access::State("StreamGuard", stream_);
  innermost_guard = this;
}

// A guard on the heap or in an optional need not be the innermost when it goes.
StreamGuard::~StreamGuard() {
  StreamGuard** link = &innermost_guard;
  while (*link != nullptr && *link != this) link = &(*link)->outer_;
  if (*link == this) *link = outer_;
}

const Stream* Access::GuardedStream(const Connection& connection) {
  for (const StreamGuard* guard = innermost_guard; guard != nullptr; guard = guard->outer_) {
    if (guard->stream_.state_->connection.get() == &connection) return &guard->stream_;
  }
  return nullptr;
}

}  // namespace arrayd
