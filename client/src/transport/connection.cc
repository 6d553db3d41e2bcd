#include "client/src/transport/connection.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "client/src/transport/errors.h"

namespace arrayd::client {
namespace {

namespace action = model::action;
using model::BorrowedOperand;
using model::BorrowedOperation;
using model::ErrorKind;
using model::Handle;
using model::Operation;

// Calls `visit` with each handle that the operation uses, and an array's with its layout.
void ForEachHandle(Operation& operation,
                   absl::FunctionRef<void(Handle&, std::optional<model::Layout>*)> visit) {
  for (model::Operand& operand : operation.operands) {
    if (auto* array = std::get_if<model::ArrayOperand>(&operand))
      visit(array->handle, &array->layout);
  }
  if (operation.out) visit(operation.out->handle, &operation.out->layout);
  visit(operation.stream, nullptr);
  visit(operation.pool, nullptr);
  if (auto* await = std::get_if<action::AwaitEvent>(&operation.action)) {
    visit(await->event, nullptr);
  } else if (auto* elapsed = std::get_if<action::Elapsed>(&operation.action)) {
    visit(elapsed->start, nullptr);
    visit(elapsed->end, nullptr);
  }
}

ReplyPtr RequestProfile(WireSession& session, action::Profile::Command command) {
  Operation operation{.action = action::Profile{command}};
  return session.Request(operation);
}

}  // namespace

std::shared_ptr<Connection> Connection::Open(const model::Address& address,
                                             const ConnectOptions& options,
                                             std::unique_ptr<PrivateDaemon> daemon) {
  const auto destroy = [](Connection* connection) {
    const ConnectOptions hooks = connection->sessions_.options();
    RunBlocking(hooks, [connection] { delete connection; });
  };
  return {new Connection(address, options, std::move(daemon)), destroy};
}

void Connection::Close() {
  RunBlocking(sessions_.options(), [this] { sessions_.Close(); });
}

absl::Status Connection::CheckCanShare() {
  Lock lock(sessions_.mutex());
  if (!sessions_.current()) sessions_.Prepare(lock, Purpose::kAsk);
  if (sessions_.current()->transfers.side_socket() != nullptr) return absl::OkStatus();
  return model::Error(ErrorKind::kUnsupported,
                      fmt::format("the daemon at {} shares no memory with this process: that takes "
                                  "a Unix socket with its side socket beside it",
                                  address()));
}

void Connection::CheckHas(Handle handle) {
  Lock lock(sessions_.mutex());
  if (sessions_.IsStale(handle)) sessions_.Prepare(lock, Purpose::kAsk, {&handle, 1});
}

inline bool Connection::IsReadyFor(const BorrowedOperation& operation) const {
  if (!sessions_.is_ready()) return false;
  if (!sessions_.has_stale_handles()) [[likely]]
    return true;
  const auto is_stale = [this](const BorrowedOperand& array) {
    return sessions_.IsStale(array.handle);
  };
  return std::ranges::none_of(operation.operands, is_stale) &&
         (operation.out == nullptr || !is_stale(*operation.out)) &&
         !sessions_.IsStale(operation.stream);
}

inline WireSession& Connection::Prepare(Lock& lock, Purpose purpose, Operation& operation) {
  if (!sessions_.is_ready() || sessions_.has_stale_handles()) Translate(lock, purpose, operation);
  return *sessions_.current();
}

inline void Connection::NoteWrite(Handle target, Handle stream, bool is_shared) {
  WireSession& session = *sessions_.current();
  session.writes.Note(is_shared);
  if (is_shared) sessions_.survivors().NoteWrite(target, stream, session.replies.last_id() + 1);
}

// A pool kills its workers once their tasks have returned, and queued writes would die with them.
void Connection::AwaitIfForked(Lock& lock, Handle target, Handle stream) {
  if (Forks() == 0) return;
  const Survivor* named = sessions_.survivors().Find(target);
  const Handle buffer = named != nullptr ? named->buffer : target;
  lock.unlock();
  Operation wait{
      .action = action::Wait{}, .operands = {model::ArrayOperand{target}}, .stream = stream};
  Ask(wait, buffer);
}

void Connection::Send(Operation& operation, bool writes_shared_array) {
  const Handle target = operation.out ? operation.out->handle : 0;
  Lock lock(sessions_.mutex());
  WireSession& session = Prepare(lock, Purpose::kQueue, operation);
  if (operation.out) {
    session.pages.NoteWrite(Borrow(*operation.out), nullptr);
    if (!operation.fills) NoteWrite(target, operation.stream, writes_shared_array);
  }
  session.batcher.Add(operation);
  if (writes_shared_array) AwaitIfForked(lock, target, operation.stream);
}

void Connection::Send(const BorrowedOperation& given, bool writes_shared_array) {
  const auto queue = [&](const BorrowedOperation& operation) {
    WireSession& session = *sessions_.current();
    // Beside a download the write may need a new version, and fail for want of memory.
    const bool is_plain_copy = session.replies.empty() &&
                               std::holds_alternative<action::Copy>(operation.action) &&
                               !operation.fills && !writes_shared_array;
    if (!session.pages.NoteWrite(*operation.out,
                                 is_plain_copy ? operation.operands[0].scalar : nullptr))
      return;
    absl::Cleanup if_unsent = [&] { session.pages.NoteWrite(*operation.out, nullptr); };
    session.batcher.AddBorrowed(operation);
    std::move(if_unsent).Cancel();
    if (!operation.fills) NoteWrite(given.out->handle, operation.stream, writes_shared_array);
  };
  Lock lock(sessions_.mutex());
  IsReadyFor(given) ? queue(given) : WithTranslated(lock, given, queue);
  if (writes_shared_array) AwaitIfForked(lock, given.out->handle, given.stream);
}

Handle Connection::Make(BorrowedOperation& given) {
  const auto queue = [&](BorrowedOperation& operation) {
    given.result = operation.result = sessions_.NewHandle();
    sessions_.current()->batcher.AddBorrowed(operation);
  };
  Lock lock(sessions_.mutex());
  IsReadyFor(given) ? queue(given) : WithTranslated(lock, given, queue);
  return given.result;
}

Handle Connection::Make(Operation& operation) {
  MakeSeveral(operation, 1);
  return operation.results[0];
}

void Connection::MakeSeveral(Operation& operation, size_t results) {
  Lock lock(sessions_.mutex());
  WireSession& session = Prepare(lock, Purpose::kQueue, operation);
  while (operation.results.size() < results) operation.results.push_back(sessions_.NewHandle());
  session.batcher.Add(operation);
}

Handle Connection::OpenStream() {
  Lock lock(sessions_.mutex());
  const Handle stream = Open(lock, action::OpenStream{});
  sessions_.current()->streams.insert(stream);
  return stream;
}

Handle Connection::OpenPool(const action::OpenPool& pool) {
  has_pools_ = true;
  Lock lock(sessions_.mutex());
  return Open(lock, pool);
}

std::pair<Handle, ReplyPtr> Connection::RecordEvent(Handle stream, bool may_block) {
  Operation operation{.action = action::RecordEvent{}, .stream = stream};
  const Visit visit = Enter(may_block ? Purpose::kQueue : Purpose::kAsk, operation);
  operation.results = {sessions_.NewHandle()};
  return {operation.results[0], visit->Request(operation)};
}

void Connection::Release(Handle handle) noexcept {
  const Lock lock(sessions_.mutex());
  handle = sessions_.survivors().Remove(handle);
  if (sessions_.IsStale(handle)) return;
  WireSession& session = *sessions_.current();
  if (!session.async_uploads.empty()) session.async_uploads.erase(handle);
  if (session.link.failed()) return;
  try {
    session.batcher.Release(handle);
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the session's end frees it.
  }
}

void Connection::ReleaseStream(Handle stream) noexcept {
  const Lock lock(sessions_.mutex());
  stream = sessions_.survivors().Remove(stream);
  if (sessions_.IsStale(stream)) return;
  WireSession& session = *sessions_.current();
  session.streams.erase(stream);
  if (session.link.failed()) return;
  try {
    // The event's reply is how Synchronize still waits for this stream's work.
    const Handle event = sessions_.NewHandle();
    Operation operation{.action = action::RecordEvent{}, .results = {event}, .stream = stream};
    session.Request(operation);
    session.batcher.Add({.release = {event, stream}});
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the session's end frees it.
  }
}

ReplyPtr Connection::Ask(Operation& operation, Handle buffer, Clock::time_point deadline) {
  Visit visit = Enter(Purpose::kAsk, operation);
  // Each wait that timed out has left a reply behind.
  if (!visit->link.Block(visit.lock, [&] { return visit->replies.has_room(); }, deadline))
    return nullptr;
  visit->link.CheckAlive();
  ReplyPtr reply = visit->Request(operation, buffer);
  // By value, since returning moves `reply`.
  const absl::Cleanup abandon = [&visit, reply] { visit->canceller.Abandon(*reply); };
  if (!visit->Await(visit.lock, *reply, deadline)) return nullptr;
  // Reading the counters is no wait for work, so it leaves other failures where they are.
  if (std::holds_alternative<action::Stats>(operation.action) && reply->completion.status.ok())
    return reply;
  return visit->Conclude(visit.lock, *reply, deadline) ? reply : nullptr;
}

model::Completion Connection::Attach(Operation& operation, std::atomic<Handle>& result) {
  Visit visit = Enter(Purpose::kQueue, operation);
  operation.results = {sessions_.NewHandle()};
  const ReplyPtr reply = visit->Request(operation);
  result = operation.results[0];
  Survivors& survivors = sessions_.survivors();
  ++survivors.naming;
  const absl::Cleanup named = [&] { --survivors.naming; };
  visit->Conclude(visit.lock, *reply);
  model::Completion answer = reply->completion;
  if (answer.named.size() != 1)
    Throw("attach", ErrorKind::kInternal, "the daemon did not describe the array");
  const Handle buffer = sessions_.FirstHandle(visit.lock, answer);
  Survivor& array = survivors.AddArray(result, answer.named[0], !answer.named[0].writable);
  array.buffer = buffer;
  array.first_handle = std::exchange(answer.address, buffer);
  return answer;
}

void Connection::Publish(Operation& operation, Handle buffer, const model::Layout& layout,
                         bool read_only) {
  const Handle handle = std::get<model::ArrayOperand>(operation.operands[0]).handle;
  Visit visit = Enter(Purpose::kQueue, operation);
  // Afterwards it would be too late to leave the name as it was.
  visit->RaiseUnseen(visit.lock, buffer);
  visit->link.CheckAlive();
  const ReplyPtr reply = visit->Request(operation, buffer);
  Survivors& survivors = sessions_.survivors();
  ++survivors.naming;
  const absl::Cleanup named = [&] { --survivors.naming; };
  const absl::Cleanup abandon = [&] { visit->canceller.Abandon(*reply); };
  visit->Await(visit.lock, *reply);
  if (!reply->completion.status.ok()) visit->Conclude(visit.lock, *reply);
  // Nothing is described if a copy got the name.
  for (const model::NamedArray& array : reply->completion.named)
    survivors.AddArray(handle, array, read_only).layout = layout;
}

ReplyPtr Connection::AskAfterUpload(Operation& operation, Handle buffer, ReplyPtr upload) {
  const Visit visit = Enter(Purpose::kAsk, operation);
  if (sessions_.Outlived(*upload)) return upload;
  ReplyPtr reply = visit->Request(operation, buffer);
  reply->upload = std::move(upload);
  return reply;
}

Handle Connection::Upload(Operation& operation, std::span<const std::byte> source,
                          std::shared_ptr<const void> owner) {
  if (profiled_ != nullptr) {
    const Visit visit = Enter(Purpose::kAsk);
    if (Tracer* tracer = visit->link.tracer()) tracer->NoteUpload(source);
  }
  auto& upload = std::get<action::Upload>(operation.action);
  if (Transfers::FitsInline(std::ssize(source))) {
    upload.data = {reinterpret_cast<const char*>(source.data()), source.size()};
    return Make(operation);
  }

  Visit visit = Enter(Purpose::kQueue, operation);
  if (owner) visit->replies.PrepareForOwner();
  const Handle handle = sessions_.NewHandle();
  operation.results.push_back(handle);
  upload.transfer = visit->transfers.NewId();
  visit->batcher.Add(operation);
  visit->batcher.SendAll();
  const ReplyPtr reply = visit->replies.Expect(operation.stream);
  visit->transfers.StartUpload(reply, upload.transfer, source);
  if (owner) {
    visit->replies.LeaveUnattended(*reply, std::move(owner));
    visit->async_uploads[handle] = reply;
    return handle;
  }

  absl::Cleanup give_up = [&] {
    visit->Withdraw(*reply);
    if (!visit->link.failed()) visit->batcher.Release(handle);
  };
  visit->Await(visit.lock, *reply);
  // Exhausted memory stays in the array until it is read, as it does for a small upload.
  const absl::Status& status = reply->completion.status;
  if (status.ok() || model::KindOf(status) == ErrorKind::kMemory) {
    std::move(give_up).Cancel();
    return handle;
  }
  visit->ThrowOnce(visit.lock, *reply);
}

ReplyPtr Connection::UploadOf(Handle array, int64_t bytes) {
  Lock lock(sessions_.mutex());
  if (sessions_.IsStale(array)) sessions_.Prepare(lock, Purpose::kAsk, {&array, 1});
  const auto& uploads = sessions_.current()->async_uploads;
  if (const auto found = uploads.find(array); found != uploads.end()) return found->second;
  return std::make_shared<Reply>(Reply{.done = true, .transit = {bytes, bytes}});
}

void Connection::Download(Operation& operation, Handle buffer, std::span<std::byte> destination) {
  Visit visit = Enter(Purpose::kAsk, operation);
  const ReplyPtr reply =
      visit->RequestDownload(operation, buffer, destination, std::ssize(destination));
  const absl::Cleanup withdraw = [&] { visit->Withdraw(*reply); };
  const Clock::time_point start = Clock::now();
  visit->Conclude(visit.lock, *reply);
  if (destination.size() <= sizeof(model::Element)) visit->pages.NoteWait(Clock::now() - start);
}

ReplyPtr Connection::DownloadAsync(Operation& operation, Handle buffer,
                                   std::span<std::byte> destination,
                                   std::shared_ptr<const void> owner) {
  const Visit visit = Enter(Purpose::kQueue, operation);
  if (owner) visit->replies.PrepareForOwner();
  ReplyPtr reply = visit->RequestDownload(operation, buffer, destination, std::ssize(destination));
  visit->replies.LeaveUnattended(*reply, std::move(owner));
  return reply;
}

void Connection::DownloadTo(Operation& operation, Handle buffer, int64_t bytes, ByteSink sink) {
  std::vector<std::byte> window(std::min(bytes, Transfer::kWindowBytes));
  Visit visit = Enter(Purpose::kAsk, operation);
  Lock& lock = visit.lock;
  visit->RaiseUnseen(lock, buffer);
  visit->link.CheckAlive();
  const ReplyPtr reply = visit->RequestDownload(operation, buffer, window, bytes);
  const absl::Cleanup withdraw = [&] { visit->Withdraw(*reply); };
  visit->batcher.SendAll();
  for (Transit& transit = reply->transit; transit.consumed_bytes < bytes;) {
    visit->link.Block(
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
    visit->link.channel().ResumeReading();
  }
  visit->Conclude(lock, *reply);
}

bool Connection::ReadElement(const ElementAddress& address, const model::Layout& buffer,
                             model::Element& element) {
  Lock lock(sessions_.mutex());
  if (!sessions_.is_ready()) sessions_.Prepare(lock, Purpose::kAsk);
  if (sessions_.IsStale(address.buffer)) return false;
  Pages& pages = sessions_.current()->pages;
  if (pages.awaited() != nullptr) pages.Collect();
  if (pages.Read(address, element)) {
    if (Tracer* tracer = sessions_.current()->link.tracer()) tracer->NotePageRead();
    return true;
  }
  if (pages.awaited() != nullptr || !pages.WantsFetch(address)) return false;
  const std::shared_ptr<WireSession> session = sessions_.current();
  session->FetchPage(lock, address, buffer.bytes());
  return pages.Read(address, element);
}

SharedBuffer Connection::Map(Operation& operation, Handle buffer) {
  Visit visit = Enter(Purpose::kAsk, operation);
  const SideSocket* side_socket = visit->transfers.side_socket();
  if (side_socket == nullptr)
    Throw("map", ErrorKind::kUnsupported, "the daemon no longer shares memory with this process");
  const uint64_t transfer = visit->transfers.NewId();
  std::get<action::Map>(operation.action).transfer = transfer;
  SharedBuffer shared{.session = &welcome()};
  const ReplyPtr reply = visit->Request(operation, buffer);
  {
    const absl::Cleanup abandon = [&] { visit->canceller.Abandon(*reply); };
    visit->Await(visit.lock, *reply);
  }

  // Fetched before any other failure is thrown, so that the daemon is not left holding it.
  shared.bytes = reply->completion.shared_bytes;
  if (reply->completion.status.ok() && shared.bytes > 0) {
    visit.lock.unlock();
    RunBlocking(sessions_.options(),
                [&] { shared.descriptor = Check("map", side_socket->FetchDescriptor(transfer)); });
    visit.lock.lock();
  }
  visit->Conclude(visit.lock, *reply);
  return shared;
}

Transit Connection::Progress(const Reply& reply) {
  const Lock lock(sessions_.mutex());
  return (reply.upload ? *reply.upload : reply).transit;
}

bool Connection::Cancel(Reply& reply) {
  const Lock lock(sessions_.mutex());
  if (sessions_.Outlived(reply)) return false;
  WireSession& session = *sessions_.current();
  if (reply.destination) session.canceller.Abandon(reply);
  const bool cancelled = session.replies.Cancel(reply.upload ? *reply.upload : reply);
  session.link.poller().WakeSatisfied();
  return cancelled;
}

bool Connection::Poll(Reply& reply) {
  Lock lock(sessions_.mutex());
  if (sessions_.Outlived(reply)) return true;
  const std::shared_ptr<WireSession> session = sessions_.current();
  return session->Await(lock, reply, Clock::time_point());
}

bool Connection::Wait(Reply& reply, Clock::time_point deadline) {
  Lock lock(sessions_.mutex());
  if (sessions_.Outlived(reply)) {
    if (!reply.completion.status.ok()) Throw(reply.completion.status);
    return true;
  }
  const std::shared_ptr<WireSession> session = sessions_.current();
  return session->Conclude(lock, reply, deadline);
}

void Connection::Then(Reply& reply, Callback callback) {
  Lock lock(sessions_.mutex());
  if (sessions_.Outlived(reply)) sessions_.Prepare(lock, Purpose::kAsk);
  sessions_.current()->replies.Then(reply, std::move(callback));
}

uint64_t Connection::WritesSent() { return Enter(Purpose::kAsk)->writes.sent(); }

void Connection::StartProfile(std::shared_ptr<Tracer> tracer) {
  Visit visit = Enter(Purpose::kQueue);
  if (profiled_.exchange(&welcome()) == &welcome()) {
    Throw("profile", ErrorKind::kValue,
          "this session is being profiled already, and profiles cannot nest or overlap");
  }
  absl::Cleanup if_failed = [this] { profiled_ = nullptr; };
  last_stop_.reset();
  const ReplyPtr reply = RequestProfile(*visit.session, action::Profile::Command::kStart);
  // The wait was interrupted, and the daemon must not go on recording.
  absl::Cleanup if_unanswered = [&] {
    if (!reply->done && !visit->link.failed())
      RequestProfile(*visit.session, action::Profile::Command::kStop);
  };
  visit->AwaitAlone(visit.lock, *reply);
  std::move(if_unanswered).Cancel();
  std::move(if_failed).Cancel();
  visit->link.TraceWith(std::move(tracer));
}

Tracer::Mark Connection::MarkForProfile() {
  if (profiled_ == nullptr) return {};
  const Lock lock(sessions_.mutex());
  Tracer* tracer = sessions_.current() ? sessions_.current()->link.tracer() : nullptr;
  return tracer != nullptr ? tracer->Here() : Tracer::Mark{};
}

ReplyPtr Connection::StopProfile() {
  const Lock lock(sessions_.mutex());
  const Welcome* profiled = profiled_.exchange(nullptr);
  if (!sessions_.current() || (profiled != nullptr && profiled != &welcome()))
    Throw("profile", ErrorKind::kConnection, "its session has ended");
  WireSession& session = *sessions_.current();
  session.link.TraceWith(nullptr);
  session.link.CheckAlive();
  ReplyPtr reply = RequestProfile(session, action::Profile::Command::kStop);
  last_stop_ = reply;
  return reply;
}

std::vector<std::string> Connection::FetchProfile(const ReplyPtr& stop) {
  Visit visit = Enter(Purpose::kAsk);
  if (sessions_.Outlived(*stop)) Throw("profile", ErrorKind::kConnection, "its session has ended");
  std::vector<std::string> pages;
  for (ReplyPtr reply = stop;;
       reply = RequestProfile(*visit.session, action::Profile::Command::kNextPage)) {
    visit->AwaitAlone(visit.lock, *reply);
    if (reply->completion.data.empty()) return pages;
    pages.push_back(std::move(reply->completion.data));
    if (last_stop_.lock() != stop) {
      Throw("profile", ErrorKind::kValue, "another profile began before they were fetched");
    }
    visit->link.CheckAlive();
  }
}

void Connection::CancelWork() {
  Visit visit = Enter(Purpose::kAsk);
  // A page may show a write that will now never run.
  const absl::Cleanup drop = [&] { visit->pages.DropAll(); };
  visit->canceller.CancelAll(visit.lock);
}

void Connection::Flush() {
  Visit visit = Enter(Purpose::kAsk);
  visit->batcher.SendAll();
  visit->link.Block(visit.lock, [&] { return visit->batcher.all_written(); });
  visit->link.CheckAlive();
}

void Connection::Synchronize(std::optional<Handle> stream) {
  Operation operation{.stream = stream.value_or(0)};
  Visit visit = Enter(Purpose::kAsk, operation);
  visit->Synchronize(visit.lock, stream ? std::optional(operation.stream) : std::nullopt);
}

Connection::Visit Connection::Enter(Purpose purpose) {
  Lock lock(sessions_.mutex());
  if (!sessions_.is_ready()) sessions_.Prepare(lock, purpose);
  return {sessions_.current(), std::move(lock)};
}

Connection::Visit Connection::Enter(Purpose purpose, Operation& operation) {
  Lock lock(sessions_.mutex());
  Prepare(lock, purpose, operation);
  return {sessions_.current(), std::move(lock)};
}

void Connection::Translate(Lock& lock, Purpose purpose, Operation& operation) {
  absl::InlinedVector<Handle, 8> handles;
  ForEachHandle(operation, [&](Handle& handle, auto* /*layout*/) { handles.push_back(handle); });
  sessions_.Prepare(lock, purpose, handles);
  ForEachHandle(operation, [&](Handle& handle, std::optional<model::Layout>* layout) {
    if (!sessions_.IsStale(handle)) return;
    const Survivor& survivor = sessions_.Renewed(handle);
    handle = survivor.handle;
    if (layout != nullptr && !*layout) *layout = survivor.layout;
  });
}

void Connection::WithTranslated(Lock& lock, const BorrowedOperation& operation,
                                absl::FunctionRef<void(BorrowedOperation&)> queue) {
  absl::InlinedVector<BorrowedOperand, model::kMaxArity + 1> arrays(operation.operands.begin(),
                                                                    operation.operands.end());
  if (operation.out != nullptr) arrays.push_back(*operation.out);
  absl::InlinedVector<Handle, model::kMaxArity + 2> handles = {operation.stream};
  for (const BorrowedOperand& array : arrays) handles.push_back(array.handle);
  sessions_.Prepare(lock, Purpose::kQueue, handles);

  for (BorrowedOperand& array : arrays) {
    if (!sessions_.IsStale(array.handle)) continue;
    const Survivor& survivor = sessions_.Renewed(array.handle);
    array.handle = survivor.handle;
    if (array.layout == nullptr && survivor.layout) array.layout = &*survivor.layout;
  }
  BorrowedOperation translated = operation;
  translated.operands = std::span(arrays).first(operation.operands.size());
  if (operation.out != nullptr) translated.out = &arrays.back();
  translated.stream = sessions_.Translated(operation.stream);
  queue(translated);
}

Handle Connection::Open(Lock& lock, model::Action action) {
  Operation operation{.action = std::move(action)};
  WireSession& session = Prepare(lock, Purpose::kQueue, operation);
  operation.results = {sessions_.NewHandle()};
  session.batcher.Add(operation);
  sessions_.survivors().Add(operation.results[0], std::move(operation.action));
  return operation.results[0];
}

}  // namespace arrayd::client
