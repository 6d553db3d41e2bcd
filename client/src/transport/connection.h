#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <thread>
#include <unordered_map>
#include <vector>

#include "client/src/transport/at_exit.h"
#include "client/src/transport/batcher.h"
#include "client/src/transport/byte_sink.h"
#include "client/src/transport/link.h"
#include "client/src/transport/pages.h"
#include "client/src/transport/replies.h"
#include "client/src/transport/resumer.h"
#include "client/src/transport/transfers.h"
#include "client/src/transport/write_ledger.h"
#include "proto/model/descriptor.h"

namespace arrayd::client {

// Memory that the daemon lets this process map. An empty buffer has no descriptor.
struct SharedBuffer {
  model::Descriptor descriptor;
  int64_t bytes = 0;
};

// One session on the wire, as its callers see it. Thread-safe; its methods throw Error.
//
// Methods that take an operation fill in its result, completion and transfer id, under the lock
// that orders the batch, because the daemon wants each of them to increase. Those that take a
// `buffer` read it, and so also throw a failed write to it whose report nobody took.
class Connection {
 public:
  static std::shared_ptr<Connection> Open(const model::Address& address,
                                          const ConnectOptions& options,
                                          std::unique_ptr<PrivateDaemon> daemon);

  const std::string& address() const { return link_.address(); }
  const Welcome& welcome() const { return link_.welcome(); }
  // Whether descriptors can pass between this process and the daemon.
  absl::Status CheckCanShare() const;
  // Whether any of its arrays can be in a pool.
  bool has_pools() const { return has_pools_; }
  void NotePool() { has_pools_ = true; }

  // These queue an operation, and block only while the daemon is pushing back.
  void Send(model::Operation& operation, bool writes_shared_array = false);
  model::Handle Make(model::Operation& operation);
  void MakeSeveral(model::Operation& operation, size_t results);
  void Send(const model::BorrowedOperation& operation, bool writes_shared_array);
  model::Handle Make(model::BorrowedOperation& operation);
  model::Handle OpenStream();
  std::pair<model::Handle, ReplyPtr> RecordEvent(model::Handle stream, bool may_block);

  // These never block, so that destructors can call them.
  void Release(model::Handle handle) noexcept;
  void ReleaseStream(model::Handle stream) noexcept;

  // Sends an operation and waits for its completion. Null if the deadline came first.
  ReplyPtr Ask(model::Operation& operation, model::Handle buffer = 0,
               Clock::time_point deadline = kNever);
  // The same, for one with a result, which the caller must release even if this throws.
  ReplyPtr AskFor(model::Operation& operation, std::atomic<model::Handle>& result);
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
  bool Poll(const Reply& reply);
  // False if the deadline came first.
  bool Wait(const Reply& reply, Clock::time_point deadline);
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

  void Flush();
  // Waits for the work and the transfers of one stream, or of all.
  void Synchronize(std::optional<model::Handle> stream);

 private:
  Connection(const model::Address& address, const ConnectOptions& options,
             std::unique_ptr<PrivateDaemon> daemon);
  ~Connection();

  SessionStream::Handlers StreamHandlers();
  void Close();
  void OnExit();

  // These take the lock, and throw if the session is lost.
  Lock EnterToAsk();
  Lock EnterToQueue();

  // These need the lock.
  ReplyPtr Request(model::Operation& operation, model::Handle buffer = 0);
  ReplyPtr RequestProfile(model::action::Profile::Command command);
  void AwaitAlone(Lock& lock, const Reply& reply);
  [[noreturn]] void ThrowOnce(Lock& lock, const Reply& reply);
  ReplyPtr RequestDownload(model::Operation& operation, model::Handle buffer,
                           std::span<std::byte> destination, int64_t bytes);
  bool Await(Lock& lock, const Reply& reply, Clock::time_point deadline = kNever);
  void Withdraw(Reply& reply);
  void FetchPage(Lock& lock, const ElementAddress& address, int64_t buffer_bytes);
  bool Conclude(Lock& lock, const Reply& reply, Clock::time_point deadline = kNever);
  bool RaiseUnseen(Lock& lock, model::Handle buffer, uint64_t before = UINT64_MAX,
                   Clock::time_point deadline = kNever);

  Link link_;
  Batcher batcher_{link_};
  Replies replies_{link_.attention()};
  Resumer resumer_{link_, [this] { transfers_.Suspend(); }};
  Transfers transfers_{link_, batcher_, replies_, [this](const absl::Status& cause) {
                         return resumer_.InterruptsTransfer(cause);
                       }};
  WriteLedger writes_{link_, batcher_, replies_};

  Pages pages_{!link_.endpoint().socket_path.empty()};
  model::Handle last_handle_ = 0;
  std::set<model::Handle> streams_ = {0};
  std::unordered_map<model::Handle, ReplyPtr> async_uploads_;  // Until their arrays go.

  std::weak_ptr<Reply> last_stop_;
  std::atomic<bool> is_profiled_ = false;
  std::atomic<bool> has_pools_ = false;

  std::thread flusher_;
  std::thread watcher_;
  std::optional<AtExit> at_exit_;
};

}  // namespace arrayd::client
