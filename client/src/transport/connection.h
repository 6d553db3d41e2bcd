#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "client/src/transport/byte_sink.h"
#include "client/src/transport/succession.h"
#include "proto/model/descriptor.h"

namespace arrayd::client {

// Memory that the daemon lets this process map. An empty buffer has no descriptor.
struct SharedBuffer {
  model::Descriptor descriptor;
  int64_t bytes = 0;
  const Welcome* session = nullptr;  // Tells the session that has shared it from later ones.
};

// A session as its callers see it, across forks and restarts: see Succession. Thread-safe; its
// methods throw Error.
//
// Methods that take an operation fill in its result, completion and transfer id, under the lock
// that orders the batch, because the daemon wants each of them to increase. Those that take a
// `buffer` read it, and so also throw a failed write to it whose report nobody took.
class Connection {
 public:
  static std::shared_ptr<Connection> Open(const model::Address& address,
                                          const ConnectOptions& options,
                                          std::unique_ptr<PrivateDaemon> daemon);

  const std::string& address() const { return sessions_.address(); }
  const Welcome& welcome() const { return sessions_.welcome(); }
  void ReopenWhenLost() { sessions_.ReopenWhenLost(); }
  void Close();
  // Whether descriptors can pass between this process and the daemon.
  absl::Status CheckCanShare();
  // Throws if the handle has not survived its session.
  void CheckHas(model::Handle handle);
  // Whether any of its arrays can be in a pool.
  bool has_pools() const { return has_pools_; }

  // These queue an operation, and block only while the daemon is pushing back. In a forked child, a
  // write to a shared array also waits until it has landed, and throws its failure.
  void Send(model::Operation& operation, bool writes_shared_array = false);
  model::Handle Make(model::Operation& operation);
  void MakeSeveral(model::Operation& operation, size_t results);
  void Send(const model::BorrowedOperation& operation, bool writes_shared_array);
  model::Handle Make(model::BorrowedOperation& operation);
  model::Handle OpenStream();
  model::Handle OpenPool(const model::action::OpenPool& pool);
  std::pair<model::Handle, ReplyPtr> RecordEvent(model::Handle stream, bool may_block);

  // These never block, so that destructors can call them.
  void Release(model::Handle handle) noexcept;
  void ReleaseStream(model::Handle stream) noexcept;

  // Sends an operation and waits for its completion. Null if the deadline came first.
  ReplyPtr Ask(model::Operation& operation, model::Handle buffer = 0,
               Clock::time_point deadline = kNever);
  // The caller must release the result even if this throws. The answer describes one array.
  model::Completion Attach(model::Operation& operation, std::atomic<model::Handle>& result);
  // `layout` and `read_only` are those of the operand's handle.
  void Publish(model::Operation& operation, model::Handle buffer, const model::Layout& layout,
               bool read_only);
  // Sends a Wait for a write that `upload` feeds, which Progress and Cancel then find in the reply.
  ReplyPtr AskAfterUpload(model::Operation& operation, model::Handle buffer, ReplyPtr upload);

  // With an owner, returns without waiting for the bytes to leave.
  model::Handle Upload(model::Operation& operation, std::span<const std::byte> source,
                       std::shared_ptr<const void> owner);
  // The asynchronous upload that made `array`, or else a reply that is done, and has moved `bytes`.
  ReplyPtr UploadOf(model::Handle array, int64_t bytes);

  void Download(model::Operation& operation, model::Handle buffer,
                std::span<std::byte> destination);
  ReplyPtr DownloadAsync(model::Operation& operation, model::Handle buffer,
                         std::span<std::byte> destination, std::shared_ptr<const void> owner);
  // Passes `bytes` to `sink` in order, on this thread, and holds only a few MiB of them at a time.
  void DownloadTo(model::Operation& operation, model::Handle buffer, int64_t bytes, ByteSink sink);

  // From a kept page, which it may fetch, waiting no longer than a round trip takes. False leaves
  // the element to the daemon.
  bool ReadElement(const ElementAddress& address, const model::Layout& buffer,
                   model::Element& element);

  // Sends a Map, waits for it, and fetches its descriptor.
  SharedBuffer Map(model::Operation& operation, model::Handle buffer);

  Transit Progress(const Reply& reply);
  bool Cancel(Reply& reply);
  bool Poll(Reply& reply);
  // False if the deadline came first.
  bool Wait(Reply& reply, Clock::time_point deadline);
  void Then(Reply& reply, Callback callback);

  // How many of the user's writes it has queued.
  uint64_t WritesSent();

  // Starts the daemon's half of a profile too. If this returns, no other profile can start until
  // StopProfile.
  void StartProfile(std::shared_ptr<Tracer> tracer);
  Tracer::Mark MarkForProfile();
  // Lets go of the tracer at once, and does not wait.
  ReplyPtr StopProfile();
  // The pages of the daemon's report, which it keeps until the next profile starts. Other failures
  // stay where they are.
  std::vector<std::string> FetchProfile(const ReplyPtr& stop);

  // Stops all the work that has not ended.
  void CancelWork();
  void Flush();
  // Waits for the work and the transfers of one stream, or of all.
  void Synchronize(std::optional<model::Handle> stream);

 private:
  using Purpose = Succession::Purpose;

  // The lock, and a session that stays while a wait lets go of that.
  struct Visit {
    WireSession* operator->() const { return session.get(); }

    std::shared_ptr<WireSession> session;
    Lock lock;
  };

  Connection(const model::Address& address, const ConnectOptions& options,
             std::unique_ptr<PrivateDaemon> daemon)
      : sessions_(address, options, std::move(daemon)) {}

  // These give a live session, and the operation that session's handles, or else they throw.
  Visit Enter(Purpose purpose);
  Visit Enter(Purpose purpose, model::Operation& operation);
  WireSession& Prepare(Lock& lock, Purpose purpose, model::Operation& operation);
  void Translate(Lock& lock, Purpose purpose, model::Operation& operation);
  // The same for a copy, which it passes to `queue`.
  void WithTranslated(Lock& lock, const model::BorrowedOperation& operation,
                      absl::FunctionRef<void(model::BorrowedOperation&)> queue);
  void AwaitIfForked(Lock& lock, model::Handle target, model::Handle stream);
  bool IsReadyFor(const model::BorrowedOperation& operation) const;

  // These need the lock.
  model::Handle Open(Lock& lock, model::Action action);
  void NoteWrite(model::Handle target, model::Handle stream, bool is_shared);

  Succession sessions_;
  std::weak_ptr<Reply> last_stop_;
  // The session that a profile has been started in.
  std::atomic<const Welcome*> profiled_ = nullptr;
  std::atomic<bool> has_pools_ = false;
};

}  // namespace arrayd::client
