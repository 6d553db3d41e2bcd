#include "client/src/transport/connection.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "client/src/transport/errors.h"
#include "client/src/transport/watcher.h"

namespace arrayd::client {
namespace {

namespace action = model::action;
using model::ErrorKind;
using model::Handle;
using model::Operation;

constexpr std::chrono::seconds kPatienceWithLock{1};

Tracer::Wait WaitFor(const Reply& reply) {
  if (reply.destination) return Tracer::Wait::kRead;
  return reply.transit.total_bytes > 0 ? Tracer::Wait::kUpload : Tracer::Wait::kWork;
}

}  // namespace

std::shared_ptr<Connection> Connection::Open(const model::Address& address,
                                             const ConnectOptions& options,
                                             std::unique_ptr<PrivateDaemon> daemon) {
  const auto destroy = [](Connection* connection) {
    // A child has none of its threads, and what it owns is the parent's.
    if (IsForkedChild()) return;
    const ConnectOptions hooks = connection->link_.options();
    RunBlocking(hooks, [connection] { delete connection; });
  };
  return {new Connection(address, options, std::move(daemon)), destroy};
}

Connection::Connection(const model::Address& address, const ConnectOptions& options,
                       std::unique_ptr<PrivateDaemon> daemon)
    : link_(address, options, std::move(daemon), StreamHandlers(),
            [this](const absl::Status& failure) {
              replies_.FailAll(failure);
              batcher_.Wake();
            }) {
  link_.Connect();
  transfers_.ShareMemory();
  if (transfers_.side_socket() != nullptr) {
    RunBlocking(options, [this] {
      Lock lock(link_.mutex());
      link_.AttachRings(lock);
    });
  }
  try {
    flusher_ = link_.StartThread([this](Lock& lock) { batcher_.FlushUntilFailure(lock); });
    watcher_ = link_.StartThread([this](Lock& lock) { Watch(lock, link_, replies_, resumer_); });
  } catch (const std::system_error& error) {
    Close();
    Throw("connect: cannot start a thread", ErrorKind::kMemory, error.what());
  }
  at_exit_.emplace([this] { OnExit(); }, link_.credentials().encrypts());
}

Connection::~Connection() { Close(); }

SessionStream::Handlers Connection::StreamHandlers() {
  const auto resumed = [this] {
    link_.keepalive().Heard();
    transfers_.Resume();
  };
  const auto completed = [this](model::Completion&& completion) {
    link_.keepalive().Heard();
    const ReplyPtr reply = replies_.Answered(completion);
    if (!reply) return;
    if (reply->destination) return transfers_.OnDownloadAnswered(reply, completion);
    reply->completion = std::move(completion);
    replies_.Finish(reply->id, reply->completion.status);
  };
  return {
      .resumed = resumed,
      .rejected = [this](const absl::Status& failure) { replies_.unseen().AddGeneral(failure); },
      .completed = completed,
      .ended = [this](const absl::Status& cause) { resumer_.OnSessionCallEnded(cause); }};
}

// The flusher and the watcher run none of the user's code, so neither can be the caller.
void Connection::Close() {
  Lock lock(link_.mutex());
  writes_.Settle(lock);
  // Only now, so that an exit on another thread still waits for the writes.
  lock.unlock();
  at_exit_.reset();
  lock.lock();
  const bool says_farewell = !link_.failed() && link_.owes_farewell();
  link_.Fail(model::Error(ErrorKind::kConnection, absl::StatusCode::kCancelled,
                          "the session was closed first: keep it, or the event, until it happens"));
  lock.unlock();
  if (flusher_.joinable()) flusher_.join();
  if (watcher_.joinable()) watcher_.join();
  lock.lock();
  if (says_farewell) link_.SayFarewell(lock, /*when_broken=*/false);
}

// The session goes on meanwhile, because other threads and later destructors may still use it.
void Connection::OnExit() {
  // A signal handler may have called exit with the lock held, or in the middle of a wait.
  Lock lock(link_.mutex(), std::defer_lock);
  const Clock::time_point deadline = Clock::now() + kPatienceWithLock;
  while (!lock.try_lock() && Clock::now() < deadline) std::this_thread::yield();
  if (!lock) return;
  if (!link_.poller().led_by_this_thread()) writes_.Settle(lock);
  if (!link_.failed() && link_.owes_farewell()) link_.SayFarewell(lock, /*when_broken=*/true);
}

absl::Status Connection::CheckCanShare() const {
  if (transfers_.side_socket() != nullptr) return absl::OkStatus();
  return model::Error(ErrorKind::kUnsupported,
                      fmt::format("the daemon at {} shares no memory with this process: that takes "
                                  "a Unix socket with its side socket beside it",
                                  address()));
}

void Connection::Send(Operation& operation, bool writes_shared_array) {
  const Lock lock = EnterToQueue();
  if (operation.out) {
    pages_.NoteWrite(Borrow(*operation.out), nullptr);
    if (!operation.fills) writes_.Note(writes_shared_array);
  }
  batcher_.Add(operation);
}

void Connection::Send(const model::BorrowedOperation& operation, bool writes_shared_array) {
  const Lock lock = EnterToQueue();
  // Beside a download the write may need a new version, and fail for want of memory.
  const bool is_plain_copy = replies_.empty() &&
                             std::holds_alternative<action::Copy>(operation.action) &&
                             !operation.fills && !writes_shared_array;
  if (!pages_.NoteWrite(*operation.out, is_plain_copy ? operation.operands[0].scalar : nullptr))
    return;
  absl::Cleanup if_unsent = [&] { pages_.NoteWrite(*operation.out, nullptr); };
  batcher_.AddBorrowed(operation);
  std::move(if_unsent).Cancel();
  if (!operation.fills) writes_.Note(writes_shared_array);
}

Handle Connection::Make(model::BorrowedOperation& operation) {
  const Lock lock = EnterToQueue();
  operation.result = ++last_handle_;
  batcher_.AddBorrowed(operation);
  return last_handle_;
}

Handle Connection::Make(Operation& operation) {
  const Lock lock = EnterToQueue();
  operation.results.push_back(++last_handle_);
  batcher_.Add(operation);
  return last_handle_;
}

void Connection::MakeSeveral(Operation& operation, size_t results) {
  const Lock lock = EnterToQueue();
  while (operation.results.size() < results) operation.results.push_back(++last_handle_);
  batcher_.Add(operation);
}

Handle Connection::OpenStream() {
  Operation operation{.action = action::OpenStream{}};
  const Handle stream = Make(operation);
  const Lock lock(link_.mutex());
  streams_.insert(stream);
  return stream;
}

std::pair<Handle, ReplyPtr> Connection::RecordEvent(Handle stream, bool may_block) {
  const Lock lock = may_block ? EnterToQueue() : EnterToAsk();
  Operation operation{
      .action = action::RecordEvent{}, .results = {++last_handle_}, .stream = stream};
  return {last_handle_, Request(operation)};
}

void Connection::Release(Handle handle) noexcept {
  if (IsForkedChild()) return;
  const Lock lock(link_.mutex());
  if (!async_uploads_.empty()) async_uploads_.erase(handle);
  if (link_.failed()) return;
  try {
    batcher_.Release(handle);
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the session's end frees it.
  }
}

void Connection::ReleaseStream(Handle stream) noexcept {
  if (IsForkedChild()) return;
  const Lock lock(link_.mutex());
  streams_.erase(stream);
  if (link_.failed()) return;
  try {
    // The event's reply is how Synchronize still waits for this stream's work.
    const Handle event = ++last_handle_;
    Operation operation{.action = action::RecordEvent{}, .results = {event}, .stream = stream};
    Request(operation);
    batcher_.Add({.release = {event, stream}});
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the session's end frees it.
  }
}

ReplyPtr Connection::Ask(Operation& operation, Handle buffer, Clock::time_point deadline) {
  Lock lock = link_.Enter();
  // Each wait that timed out has left a reply behind.
  if (!link_.Block(lock, [this] { return replies_.has_room(); }, deadline)) return nullptr;
  // Afterwards it would be too late to leave the name as it was.
  const bool publishes = std::holds_alternative<action::Publish>(operation.action);
  if (publishes) RaiseUnseen(lock, buffer);
  link_.CheckAlive();
  ReplyPtr reply = Request(operation, buffer);
  if (!Await(lock, *reply, deadline)) return nullptr;
  // Reading the counters is no wait for work, so it leaves other failures where they are.
  const bool stands_alone = publishes || std::holds_alternative<action::Stats>(operation.action);
  if (stands_alone && reply->completion.status.ok()) return reply;
  return Conclude(lock, *reply, deadline) ? reply : nullptr;
}

ReplyPtr Connection::AskFor(Operation& operation, std::atomic<Handle>& result) {
  Lock lock = EnterToAsk();
  operation.results.push_back(++last_handle_);
  ReplyPtr reply = Request(operation);
  result = last_handle_;
  Conclude(lock, *reply);
  return reply;
}

ReplyPtr Connection::AskAfterUpload(Operation& operation, Handle buffer, ReplyPtr upload) {
  const Lock lock = EnterToAsk();
  ReplyPtr reply = Request(operation, buffer);
  reply->upload = std::move(upload);
  return reply;
}

Handle Connection::Upload(Operation& operation, std::span<const std::byte> source,
                          std::shared_ptr<const void> owner) {
  if (is_profiled_) {
    const Lock lock = link_.Enter();
    if (Tracer* tracer = link_.tracer()) tracer->NoteUpload(source);
  }
  auto& upload = std::get<action::Upload>(operation.action);
  if (Transfers::FitsInline(std::ssize(source))) {
    upload.data = {reinterpret_cast<const char*>(source.data()), source.size()};
    return Make(operation);
  }

  Lock lock = EnterToQueue();
  if (owner) replies_.PrepareForOwner();
  const Handle handle = ++last_handle_;
  operation.results.push_back(handle);
  upload.transfer = transfers_.NewId();
  batcher_.Add(operation);
  batcher_.SendAll();
  const ReplyPtr reply = replies_.Expect(operation.stream);
  transfers_.StartUpload(reply, upload.transfer, source);
  if (owner) {
    replies_.LeaveUnattended(*reply, std::move(owner));
    async_uploads_[handle] = reply;
    return handle;
  }

  absl::Cleanup give_up = [&] {
    Withdraw(*reply);
    if (!link_.failed()) batcher_.Add({.release = {handle}});
  };
  Await(lock, *reply);
  // Exhausted memory stays in the array until it is read, as it does for a small upload.
  const absl::Status& status = reply->completion.status;
  if (status.ok() || model::KindOf(status) == ErrorKind::kMemory) {
    std::move(give_up).Cancel();
    return handle;
  }
  ThrowOnce(lock, *reply);
}

ReplyPtr Connection::UploadOf(Handle array, int64_t bytes) {
  const Lock lock = link_.Enter();
  if (const auto found = async_uploads_.find(array); found != async_uploads_.end()) {
    return found->second;
  }
  return std::make_shared<Reply>(Reply{.done = true, .transit = {bytes, bytes}});
}

void Connection::Download(Operation& operation, Handle buffer, std::span<std::byte> destination) {
  Lock lock = EnterToAsk();
  const ReplyPtr reply = RequestDownload(operation, buffer, destination, std::ssize(destination));
  const absl::Cleanup withdraw = [&] { Withdraw(*reply); };
  const Clock::time_point start = Clock::now();
  Conclude(lock, *reply);
  if (destination.size() <= sizeof(model::Element)) pages_.NoteWait(Clock::now() - start);
}

ReplyPtr Connection::DownloadAsync(Operation& operation, Handle buffer,
                                   std::span<std::byte> destination,
                                   std::shared_ptr<const void> owner) {
  const Lock lock = EnterToQueue();
  if (owner) replies_.PrepareForOwner();
  ReplyPtr reply = RequestDownload(operation, buffer, destination, std::ssize(destination));
  replies_.LeaveUnattended(*reply, std::move(owner));
  return reply;
}

void Connection::DownloadTo(Operation& operation, Handle buffer, int64_t bytes, ByteSink sink) {
  std::vector<std::byte> window(std::min(bytes, Transfer::kWindowBytes));
  Lock lock = link_.Enter();
  RaiseUnseen(lock, buffer);
  link_.CheckAlive();
  const ReplyPtr reply = RequestDownload(operation, buffer, window, bytes);
  const absl::Cleanup withdraw = [&] { Withdraw(*reply); };
  batcher_.SendAll();
  for (Transit& transit = reply->transit; transit.consumed_bytes < bytes;) {
    link_.Block(
        lock, [&] { return reply->done || transit.moved_bytes > transit.consumed_bytes; }, kNever,
        Tracer::Wait::kRead);
    if (!reply->completion.status.ok()) break;
    const int64_t start = transit.consumed_bytes % std::ssize(window);
    const int64_t count =
        std::min(transit.moved_bytes - transit.consumed_bytes, std::ssize(window) - start);
    {
      lock.unlock();
      const absl::Cleanup relock = [&lock] { lock.lock(); };
      sink(std::span(window).subspan(start, count));
    }
    transit.consumed_bytes += count;
    link_.channel().ResumeReading();
  }
  Conclude(lock, *reply);
}

bool Connection::ReadElement(const ElementAddress& address, const model::Layout& buffer,
                             model::Element& element) {
  Lock lock = EnterToAsk();
  if (pages_.awaited() != nullptr) pages_.Collect();
  if (pages_.Read(address, element)) {
    if (Tracer* tracer = link_.tracer()) tracer->NotePageRead();
    return true;
  }
  if (pages_.awaited() != nullptr || !pages_.WantsFetch(address)) return false;
  FetchPage(lock, address, buffer.bytes());
  return pages_.Read(address, element);
}

SharedBuffer Connection::Map(Operation& operation, Handle buffer) {
  Lock lock = EnterToAsk();
  Check("map", CheckCanShare());
  const uint64_t transfer = transfers_.NewId();
  std::get<action::Map>(operation.action).transfer = transfer;
  const ReplyPtr reply = Request(operation, buffer);
  Await(lock, *reply);

  // Fetched before any other failure is thrown, so that the daemon is not left holding it.
  SharedBuffer shared{.bytes = reply->completion.shared_bytes};
  if (reply->completion.status.ok() && shared.bytes > 0) {
    lock.unlock();
    RunBlocking(link_.options(), [&] {
      shared.descriptor = Check("map", transfers_.side_socket()->FetchDescriptor(transfer));
    });
    lock.lock();
  }
  Conclude(lock, *reply);
  return shared;
}

Transit Connection::Progress(const Reply& reply) {
  const Lock lock = link_.Enter();
  return (reply.upload ? *reply.upload : reply).transit;
}

bool Connection::Cancel(Reply& reply) {
  const Lock lock = link_.Enter();
  const bool cancelled = replies_.Cancel(reply.upload ? *reply.upload : reply);
  link_.poller().WakeSatisfied();
  return cancelled;
}

bool Connection::Poll(const Reply& reply) {
  Lock lock = link_.Enter();
  return Await(lock, reply, Clock::time_point());
}

bool Connection::Wait(const Reply& reply, Clock::time_point deadline) {
  Lock lock = link_.Enter();
  return Conclude(lock, reply, deadline);
}

void Connection::Then(Reply& reply, Callback callback) {
  const Lock lock = link_.Enter();
  replies_.Then(reply, std::move(callback));
}

uint64_t Connection::WritesSent() {
  const Lock lock = link_.Enter();
  return writes_.sent();
}

void Connection::StartProfile(std::shared_ptr<Tracer> tracer) {
  Lock lock = EnterToQueue();
  if (is_profiled_.exchange(true)) {
    Throw("profile", ErrorKind::kValue,
          "this session is being profiled already, and profiles cannot nest or overlap");
  }
  absl::Cleanup if_failed = [this] { is_profiled_ = false; };
  last_stop_.reset();
  const ReplyPtr reply = RequestProfile(action::Profile::Command::kStart);
  // The wait was interrupted, and the daemon must not go on recording.
  absl::Cleanup if_unanswered = [&] {
    if (!reply->done && !link_.failed()) RequestProfile(action::Profile::Command::kStop);
  };
  AwaitAlone(lock, *reply);
  std::move(if_unanswered).Cancel();
  std::move(if_failed).Cancel();
  link_.TraceWith(std::move(tracer));
}

Tracer::Mark Connection::MarkForProfile() {
  if (!is_profiled_) return {};
  const Lock lock = link_.Enter();
  return link_.tracer() != nullptr ? link_.tracer()->Here() : Tracer::Mark{};
}

ReplyPtr Connection::StopProfile() {
  const Lock lock = link_.Enter();
  link_.TraceWith(nullptr);
  is_profiled_ = false;
  link_.CheckAlive();
  ReplyPtr reply = RequestProfile(action::Profile::Command::kStop);
  last_stop_ = reply;
  return reply;
}

std::vector<std::string> Connection::FetchProfile(const ReplyPtr& stop) {
  Lock lock = EnterToAsk();
  std::vector<std::string> pages;
  for (ReplyPtr reply = stop;; reply = RequestProfile(action::Profile::Command::kNextPage)) {
    AwaitAlone(lock, *reply);
    if (reply->completion.data.empty()) return pages;
    pages.push_back(std::move(reply->completion.data));
    if (last_stop_.lock() != stop) {
      Throw("profile", ErrorKind::kValue, "another profile began before they were fetched");
    }
  }
}

void Connection::Flush() {
  Lock lock = EnterToAsk();
  batcher_.SendAll();
  link_.Block(lock, [this] { return batcher_.all_written(); });
  link_.CheckAlive();
}

void Connection::Synchronize(std::optional<Handle> stream) {
  Lock lock = EnterToAsk();
  const uint64_t writes = writes_.sent();
  const std::vector<ReplyPtr> earlier =
      replies_.Matching([&](const Reply& reply) { return !stream || reply.stream == *stream; });
  std::vector<ReplyPtr> waits;
  for (const Handle each : stream ? std::set{*stream} : streams_) {
    Operation operation{.action = action::Wait{}, .stream = each};
    waits.push_back(Request(operation));
  }

  for (const ReplyPtr& reply : earlier) Await(lock, *reply);
  for (const ReplyPtr& reply : waits) Await(lock, *reply);
  // The failed writes that the other waits have brought stay for the next call.
  for (const ReplyPtr& reply : waits) {
    replies_.MarkSeen(*reply);
    if (!reply->completion.status.ok()) Throw(reply->completion.status);
  }
  if (!stream) writes_.Confirm(writes);
  if (const absl::Status unseen = replies_.unseen().TakeAny(); !unseen.ok()) Throw(unseen);
}

Lock Connection::EnterToAsk() {
  Lock lock = link_.Enter();
  link_.CheckAlive();
  return lock;
}

// The wait comes before an operation and not after it, so that none parts it from its releases.
Lock Connection::EnterToQueue() {
  Lock lock = link_.Enter();
  const auto clear = [this] {
    return link_.failed() || (!link_.stream().has_backlog() && replies_.has_room());
  };
  if (!clear()) link_.Block(lock, clear, kNever, Tracer::Wait::kBacklog);
  link_.CheckAlive();
  return lock;
}

ReplyPtr Connection::Request(Operation& operation, Handle buffer) {
  // Without writes none can have failed, so reads need not look out for each other.
  ReplyPtr reply = replies_.Expect(operation.stream, writes_.sent() > 0 ? buffer : 0);
  operation.completion = reply->id;
  batcher_.Add(operation);
  return reply;
}

ReplyPtr Connection::RequestProfile(action::Profile::Command command) {
  Operation operation{.action = action::Profile{command}};
  return Request(operation);
}

void Connection::AwaitAlone(Lock& lock, const Reply& reply) {
  Await(lock, reply);
  if (!reply.completion.status.ok()) ThrowOnce(lock, reply);
}

void Connection::ThrowOnce(Lock& lock, const Reply& reply) {
  if (!link_.failed()) {
    // The failure may also be on its way as a rejection, which this answer comes after.
    Operation round_trip{.action = action::Stats{}};
    Await(lock, *Request(round_trip));
  }
  replies_.MarkSeen(reply);
  Throw(reply.completion.status);
}

ReplyPtr Connection::RequestDownload(Operation& operation, Handle buffer,
                                     std::span<std::byte> destination, int64_t bytes) {
  const uint64_t transfer = transfers_.RouteDownload(bytes);
  std::get<action::Download>(operation.action).transfer = transfer;
  ReplyPtr reply = Request(operation, buffer);
  reply->destination = destination;
  reply->transfer = transfer;
  reply->transit.total_bytes = bytes;
  return reply;
}

bool Connection::Await(Lock& lock, const Reply& reply, Clock::time_point deadline) {
  if (reply.done) return true;
  batcher_.SendAll();
  return link_.Block(lock, [&reply] { return reply.done; }, deadline, WaitFor(reply));
}

void Connection::FetchPage(Lock& lock, const ElementAddress& address, int64_t buffer_bytes) {
  if (!replies_.has_room()) return;
  Operation operation{.action = action::Download{.peek = true}};
  operation.operands.emplace_back(
      model::ArrayOperand{address.buffer, pages_.PageOf(address, buffer_bytes)});
  const ReplyPtr reply = Request(operation);
  pages_.Expect(address, reply);
  const absl::Cleanup collect = [&] {
    if (!reply->done) replies_.LeaveUnattended(*reply);
    pages_.Collect();
  };
  const Clock::time_point deadline = Clock::now() + pages_.patience();
  batcher_.SendAll();
  link_.Block(lock, [&] { return reply->done; }, deadline, Tracer::Wait::kRead);
}

// Takes the caller's memory back from a transfer that it no longer waits for.
void Connection::Withdraw(Reply& reply) {
  if (reply.done) return;
  reply.transit.withdrawn = true;
  // The daemon holds on to the transfer until its call has run.
  replies_.LeaveUnattended(reply);
}

// Waits for `reply`, and throws its failure, or else one that its caller should have seen first.
bool Connection::Conclude(Lock& lock, const Reply& reply, Clock::time_point deadline) {
  if (!Await(lock, reply, deadline)) return false;
  replies_.MarkSeen(reply);
  if (!reply.completion.status.ok()) Throw(reply.completion.status);
  return RaiseUnseen(lock, reply.buffer, reply.id, deadline);
}

// An earlier read that nobody waits for may yet bring the one report of a failed write.
bool Connection::RaiseUnseen(Lock& lock, Handle buffer, uint64_t before,
                             Clock::time_point deadline) {
  const auto answered = [&] { return !replies_.HasEarlierRead(buffer, before); };
  if (!answered()) batcher_.SendAll();
  if (!link_.Block(lock, answered, deadline)) return false;
  if (const absl::Status unseen = replies_.unseen().TakeFor(buffer, before); !unseen.ok())
    Throw(unseen);
  return true;
}

}  // namespace arrayd::client
