// What callers ask of a connection. Its start, end and threads are in connection_lifetime.cc,
// and its life after a break in connection_resumption.cc.
#include "client/src/transport/connection.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "client/src/transport/errors.h"
#include "proto/model/protocol.h"

namespace arrayd::client {
namespace {

using model::Handle;
using model::Operation;

constexpr size_t kMaxDeferred = 16;
constexpr std::chrono::milliseconds kInterruptPeriod{50};

// These hold what the daemon owes within its limits, and within what it keeps for a resume.
constexpr size_t kMaxReplies = 32768;
constexpr size_t kMaxInlineBytesOwed = 8 << 20;
constexpr size_t kAlwaysInlineBytes = 64;

bool FitsInline(size_t bytes) { return std::cmp_less_equal(bytes, model::kMaxInlineBytes); }

}  // namespace

void RunBlocking(const ConnectOptions& options, const std::function<void()>& block) {
  if (!options.around_blocking) return block();
  options.around_blocking(block);
}

void Connection::Send(Operation& operation) {
  Lock lock = Enter();
  YieldToBacklog(lock);
  Append(operation);
}

Handle Connection::Make(Operation& operation) {
  Lock lock = Enter();
  YieldToBacklog(lock);
  operation.results.push_back(++last_handle_);
  Append(operation);
  return last_handle_;
}

Handle Connection::OpenStream() {
  Operation operation{.action = model::action::OpenStream{}};
  const Handle stream = Make(operation);
  const Lock lock(mutex_);
  streams_.insert(stream);
  return stream;
}

std::pair<Handle, ReplyPtr> Connection::RecordEvent(Handle stream, bool may_block) {
  Lock lock = Enter();
  if (may_block) YieldToBacklog(lock);
  CheckAlive();
  Operation operation{
      .action = model::action::RecordEvent{}, .results = {++last_handle_}, .stream = stream};
  return {last_handle_, Request(operation)};
}

void Connection::Release(Handle handle) noexcept {
  if (IsForkedChild()) return;
  const Lock lock(mutex_);
  if (!async_uploads_.empty()) async_uploads_.erase(handle);
  if (failed()) return;
  try {
    batch_.Release(handle);
    Appended();
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the session's end frees it.
  }
}

void Connection::ReleaseStream(Handle stream) noexcept {
  if (IsForkedChild()) return;
  const Lock lock(mutex_);
  streams_.erase(stream);
  if (failed()) return;
  try {
    // The event's reply is how Synchronize still waits for this stream's work.
    const Handle event = ++last_handle_;
    Operation operation{
        .action = model::action::RecordEvent{}, .results = {event}, .stream = stream};
    Request(operation);
    Append({.release = {event, stream}});
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the session's end frees it.
  }
}

ReplyPtr Connection::Ask(Operation& operation, Clock::time_point deadline) {
  Lock lock = Enter();
  // Each wait that timed out has left a reply behind.
  if (!Block(lock, [this] { return HasRoomForReplies(); }, deadline)) return nullptr;
  CheckAlive();
  ReplyPtr reply = Request(operation);
  if (!Await(lock, *reply, deadline)) return nullptr;
  // Reading the counters is no wait for work, so it leaves deferred failures where they are.
  const bool is_stats = std::holds_alternative<model::action::Stats>(operation.action);
  if (!is_stats || !reply->completion.status.ok()) Raise(reply->completion.status);
  return reply;
}

ReplyPtr Connection::AskFor(Operation& operation, Handle& result) {
  Lock lock = Enter();
  CheckAlive();
  operation.results.push_back(++last_handle_);
  ReplyPtr reply = Request(operation);
  result = last_handle_;
  Await(lock, *reply);
  Raise(reply->completion.status);
  return reply;
}

Handle Connection::Upload(Operation& operation, std::span<const std::byte> source,
                          std::shared_ptr<const void> owner) {
  auto& upload = std::get<model::action::Upload>(operation.action);
  if (FitsInline(source.size())) {
    upload.data = {reinterpret_cast<const char*>(source.data()), source.size()};
    return Make(operation);
  }

  Lock lock = Enter();
  YieldToBacklog(lock);
  if (owner) callbacks_.EnsureStarted();
  const Handle handle = ++last_handle_;
  operation.results.push_back(handle);
  upload.transfer = ++last_transfer_;
  Append(operation);
  Seal(Take::kAll);  // The daemon takes no bytes before it has the operation.
  const ReplyPtr reply = Expect(operation.stream);
  reply->transit.total_bytes = std::ssize(source);
  uploads_.Add(TransferFor(reply, upload.transfer, source));
  if (owner) {
    reply->owner = std::move(owner);
    LeaveUnattended(*reply);
    async_uploads_[handle] = reply;
    return handle;
  }

  absl::Cleanup release = [&] {
    if (!failed()) Append({.release = {handle}});
  };
  AwaitTransfer(lock, *reply);
  // Exhausted memory stays in the array until it is read, as it does for a small upload.
  const absl::Status& status = reply->completion.status;
  if (status.ok() || model::KindOf(status) == model::ErrorKind::kMemory) {
    std::move(release).Cancel();
    return handle;
  }
  if (!failed()) {
    // The failure may also be on its way as a rejection, which this answer comes after.
    Operation round_trip{.action = model::action::Stats{}};
    Await(lock, *Request(round_trip));
  }
  MarkReported(status);
  Throw(status);
}

void Connection::Download(Operation& operation, std::span<std::byte> destination) {
  Lock lock = Enter();
  CheckAlive();
  const ReplyPtr reply = RequestDownload(operation, destination);
  AwaitTransfer(lock, *reply);
  Raise(reply->completion.status);
}

ReplyPtr Connection::DownloadAsync(Operation& operation, std::span<std::byte> destination,
                                   std::shared_ptr<const void> owner) {
  Lock lock = Enter();
  YieldToBacklog(lock);
  if (owner) callbacks_.EnsureStarted();
  ReplyPtr reply = RequestDownload(operation, destination);
  reply->owner = std::move(owner);
  LeaveUnattended(*reply);
  return reply;
}

absl::Status Connection::CheckCanShare() const {
  if (can_share()) return absl::OkStatus();
  return model::Error(model::ErrorKind::kUnsupported,
                      fmt::format("the daemon at {} shares no memory with this process: that takes "
                                  "a Unix socket with its side socket beside it",
                                  address()));
}

SharedBuffer Connection::Map(Operation& operation) {
  Lock lock = Enter();
  CheckAlive();
  Check("map", CheckCanShare());
  const uint64_t transfer = ++last_transfer_;
  std::get<model::action::Map>(operation.action).transfer = transfer;
  const ReplyPtr reply = Request(operation);
  Await(lock, *reply);

  // Fetched before any deferred failure is thrown, so that the daemon is not left holding it.
  SharedBuffer buffer{.bytes = reply->completion.shared_bytes};
  if (reply->completion.status.ok() && buffer.bytes > 0) {
    const SideSocket& side_socket = *side_socket_;
    lock.unlock();
    RunBlocking(options_,
                [&] { buffer.descriptor = Check("map", side_socket.FetchDescriptor(transfer)); });
    lock.lock();
  }
  Raise(reply->completion.status);
  return buffer;
}

ReplyPtr Connection::UploadOf(Handle array, int64_t bytes) {
  const Lock lock = Enter();
  if (const auto found = async_uploads_.find(array); found != async_uploads_.end()) {
    return found->second;
  }
  return std::make_shared<Reply>(Reply{.done = true, .transit = {bytes, bytes}});
}

void Connection::Link(Reply& event, ReplyPtr upload) {
  const Lock lock(mutex_);
  event.upload = std::move(upload);
}

TransferProgress Connection::Progress(const Reply& reply) {
  const Lock lock = Enter();
  const Transit& transit = (reply.upload ? *reply.upload : reply).transit;
  return {transit.moved_bytes, transit.total_bytes};
}

bool Connection::Cancel(Reply& reply) {
  const Lock lock = Enter();
  Reply& carrier = reply.upload ? *reply.upload : reply;
  if (carrier.done || carrier.transit.committed) return false;
  if (!carrier.destination && carrier.transit.total_bytes == 0) return false;
  carrier.transit.withdrawn = true;

  // The caller hears now, but the daemon holds on to the transfer until its call has run.
  const auto heir = std::make_shared<Reply>(Reply{.id = carrier.id,
                                                  .stream = carrier.stream,
                                                  .destination = carrier.destination,
                                                  .transfer = carrier.transfer,
                                                  .transit = carrier.transit});
  Finish(carrier.id,
         model::InContext(carrier.destination ? "download" : "upload",
                          model::Error(model::ErrorKind::kCancelled, "the client cancelled it")));
  replies_.emplace(heir->id, heir);
  LeaveUnattended(*heir);
  poller_.WakeSatisfied();
  return true;
}

bool Connection::Poll(const Reply& reply) {
  Lock lock = Enter();
  return Await(lock, reply, Clock::time_point());
}

bool Connection::Wait(const Reply& reply, Clock::time_point deadline) {
  Lock lock = Enter();
  if (!Await(lock, reply, deadline)) return false;
  Raise(reply.completion.status);
  return true;
}

void Connection::Then(Reply& reply, Event::Callback callback) {
  const Lock lock = Enter();
  callbacks_.EnsureStarted();
  if (reply.done) return PostCallback(std::move(callback), reply.completion.status);
  reply.callbacks.push_back(std::move(callback));
  LeaveUnattended(reply);
}

void Connection::Flush() {
  Lock lock = Enter();
  CheckAlive();
  Seal(Take::kAll);
  Block(lock, [this] { return Written(); });
  CheckAlive();
}

void Connection::Synchronize(std::optional<Handle> stream) {
  Lock lock = Enter();
  CheckAlive();
  std::vector<ReplyPtr> earlier;
  for (const auto& [id, reply] : replies_) {
    if (!stream || reply->stream == *stream) earlier.push_back(reply);
  }
  std::vector<ReplyPtr> waits;
  for (const Handle each : stream ? std::set{*stream} : streams_) {
    Operation operation{.action = model::action::Wait{}, .stream = each};
    waits.push_back(Request(operation));
  }

  for (const ReplyPtr& reply : earlier) Await(lock, *reply);
  absl::Status first_failure;
  for (const ReplyPtr& reply : waits) {
    Await(lock, *reply);
    if (!first_failure.ok() && !reply->completion.status.ok()) Defer(reply->completion.status);
    first_failure.Update(reply->completion.status);
  }
  Raise(first_failure);
}

Connection::Lock Connection::Enter() {
  CheckNotForked();
  return Lock(mutex_);
}

void Connection::CheckAlive() const {
  if (failed()) Throw(failure_);
}

void Connection::Append(const Operation& operation) {
  batch_.Add(operation);
  Appended();
}

void Connection::Appended() {
  if (batch_.full()) Seal(Take::kAllButNewest);
  WakeFlusher();
}

void Connection::WakeFlusher() {
  if (std::exchange(flusher_asleep_, false)) wake_flusher_.notify_one();
}

void Connection::Seal(Take take) {
  if (!failed()) stream_.Send(batch_, take);
}

bool Connection::HasRoomForReplies() const { return replies_.size() < kMaxReplies; }

// Comes before an operation and not after it, so that no wait separates it from its releases.
void Connection::YieldToBacklog(Lock& lock) {
  const auto clear = [this] { return failed() || (!stream_.has_backlog() && HasRoomForReplies()); };
  if (!clear()) Block(lock, clear);
  CheckAlive();
}

bool Connection::Block(Lock& lock, absl::FunctionRef<bool()> done, Clock::time_point deadline) {
  if (done()) return true;
  const bool hooked = options_.around_blocking || options_.check_interrupt;
  if (!hooked || deadline <= Clock::now()) return poller_.Await(lock, done, deadline);

  bool satisfied = false;
  lock.unlock();
  const absl::Cleanup relock = [&lock] { lock.lock(); };
  RunBlocking(options_, [&] {
    while (true) {
      const Clock::time_point pause = std::min(deadline, Clock::now() + kInterruptPeriod);
      Lock inner = Enter();
      satisfied = poller_.Await(inner, done, pause);
      if (satisfied || pause == deadline) return;
      inner.unlock();
      if (options_.check_interrupt) options_.check_interrupt();
    }
  });
  return satisfied;
}

ReplyPtr Connection::Expect(Handle stream) {
  auto reply = std::make_shared<Reply>();
  reply->stream = stream;
  reply->id = ++last_reply_;
  replies_.emplace(reply->id, reply);
  return reply;
}

ReplyPtr Connection::Request(Operation& operation) {
  ReplyPtr reply = Expect(operation.stream);
  operation.completion = last_reply_;
  Append(operation);
  return reply;
}

ReplyPtr Connection::RequestDownload(Operation& operation, std::span<std::byte> destination) {
  const size_t bytes = destination.size();
  const bool has_room = bytes <= kAlwaysInlineBytes || inline_bytes_owed_ < kMaxInlineBytesOwed;
  const uint64_t transfer = FitsInline(bytes) && has_room ? 0 : ++last_transfer_;
  if (transfer == 0) inline_bytes_owed_ += bytes;
  std::get<model::action::Download>(operation.action).transfer = transfer;
  ReplyPtr reply = Request(operation);
  reply->destination = destination;
  reply->transfer = transfer;
  reply->transit.total_bytes = std::ssize(destination);
  return reply;
}

void Connection::LeaveUnattended(Reply& reply) {
  if (!std::exchange(reply.unattended, true) && unattended_replies_++ == 0) {
    wake_watcher_.notify_one();
  }
}

bool Connection::Await(Lock& lock, const Reply& reply, Clock::time_point deadline) {
  if (reply.done) return true;
  Seal(Take::kAll);
  return Block(lock, [&reply] { return reply.done; }, deadline);
}

void Connection::AwaitTransfer(Lock& lock, Reply& reply) {
  try {
    Await(lock, reply);
  } catch (...) {
    reply.transit.withdrawn = true;
    // The daemon holds on to the transfer until its call has run.
    if (!reply.done) LeaveUnattended(reply);
    throw;
  }
}

void Connection::OnCompletion(model::Completion completion) {
  keepalive_.Heard();
  const uint64_t id = completion.id;
  const auto found = replies_.find(id);
  if (found == replies_.end()) return;
  Reply& reply = *found->second;
  if (reply.destination && reply.transfer == 0) inline_bytes_owed_ -= reply.destination->size();
  // The daemon reports a failed write only once, and nobody may ever look at this reply.
  if (completion.write_failed) Defer(completion.status);
  if (!completion.status.ok()) return Finish(id, completion.status);

  if (!reply.destination || (reply.transit.withdrawn && reply.transfer == 0)) {
    reply.completion = std::move(completion);
  } else if (const uint64_t transfer = std::exchange(reply.transfer, 0)) {
    return downloads_.Add(TransferFor(found->second, transfer, *reply.destination));
  } else if (completion.data.size() == reply.destination->size()) {
    completion.data.copy(reinterpret_cast<char*>(reply.destination->data()),
                         completion.data.size());
    reply.transit.moved_bytes = reply.transit.total_bytes;
  } else {
    return Finish(id, model::Error(model::ErrorKind::kInternal,
                                   fmt::format("download: the daemon sent {} bytes instead of {}",
                                               completion.data.size(), reply.destination->size())));
  }
  Finish(id, absl::OkStatus());
}

void Connection::Finish(uint64_t id, const absl::Status& status) {
  const auto entry = replies_.extract(id);
  if (entry.empty()) return;
  Reply& reply = *entry.mapped();
  reply.completion.status = status;
  reply.done = true;
  if (reply.unattended) --unattended_replies_;
  if (reply.owner) callbacks_.Post([owner = std::move(reply.owner)] {});
  for (Event::Callback& callback : std::exchange(reply.callbacks, {})) {
    PostCallback(std::move(callback), status);
  }
}

Transfer Connection::TransferFor(const ReplyPtr& reply, uint64_t transfer, Transfer::Host host) {
  const std::string_view name = reply->destination ? "download" : "upload";
  const auto finished = [this, reply, name, transfer](const absl::Status& status) {
    keepalive_.Heard();
    if (stream_.resumable()) {
      batch_.FinishTransfer(transfer);
      WakeFlusher();
    }
    if (status.ok() || reply->transit.withdrawn ||
        model::KindOf(status) != model::ErrorKind::kConnection) {
      return Finish(reply->id, status);
    }
    Fail(Explain(model::InContext(name, status)));
  };
  return {welcome_->session_id, transfer, host, {reply, &reply->transit}, finished};
}

void Connection::PostCallback(Event::Callback callback, const absl::Status& status) {
  if (!status.ok()) MarkReported(status);
  callbacks_.Post([callback = std::move(callback), status, weak = weak_from_this()] {
    absl::Status thrown;
    try {
      return callback(status.ok() ? std::nullopt : std::optional(ToError(status)));
    } catch (const Error& error) {
      thrown = ToStatus(error);
    } catch (const std::exception& error) {
      thrown = model::Error(model::ErrorKind::kInternal, error.what());
    } catch (...) {
      thrown = model::Error(model::ErrorKind::kInternal, "an exception of an unknown type");
    }
    if (const std::shared_ptr<Connection> self = weak.lock()) {
      const Lock lock(self->mutex_);
      self->Defer(model::InContext("a callback threw", thrown));
    }
  });
}

void Connection::Defer(const absl::Status& failure) {
  if (deferred_.size() < kMaxDeferred && std::ranges::count(deferred_, failure) == 0) {
    deferred_.push_back(failure);
  }
}

// A failure also reaches whatever was computed from it, and once is enough.
void Connection::MarkReported(const absl::Status& failure) {
  std::erase_if(deferred_, [&](const absl::Status& deferred) {
    return failure.message().find(deferred.message()) != absl::string_view::npos;
  });
}

// Throws a reply's own failure, or else the oldest deferred one.
void Connection::Raise(const absl::Status& status) {
  if (!status.ok()) {
    MarkReported(status);
    Throw(status);
  }
  if (deferred_.empty()) return;
  const absl::Status oldest = std::move(deferred_.front());
  deferred_.pop_front();
  Throw(oldest);
}

}  // namespace arrayd::client
