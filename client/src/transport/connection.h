#pragma once

#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <thread>
#include <unordered_map>
#include <vector>

#include "arrayd/session.h"
#include "client/src/transport/batch_builder.h"
#include "client/src/transport/callback_thread.h"
#include "client/src/transport/calls.h"
#include "client/src/transport/channel.h"
#include "client/src/transport/fork.h"
#include "client/src/transport/keepalive.h"
#include "client/src/transport/poller.h"
#include "client/src/transport/private_daemon.h"
#include "client/src/transport/session_stream.h"
#include "client/src/transport/side_socket.h"
#include "client/src/transport/transfer_queue.h"
#include "proto/model/address.h"
#include "proto/model/descriptor.h"
#include "proto/model/operation.h"

namespace arrayd::client {

// Something that the daemon owes: a completion, a transfer, or a completion and then a transfer.
// It belongs to its connection's lock until `done`; afterwards only `transit` and `upload` change.
struct Reply {
  uint64_t id = 0;
  bool done = false;
  model::Completion completion;
  model::Handle stream = 0;

  // For a download; without a transfer, the bytes are in the completion.
  std::optional<std::span<std::byte>> destination;
  uint64_t transfer = 0;
  Transit transit;
  // For the event of a write: the upload that feeds it.
  std::shared_ptr<Reply> upload;

  // The user's, so they are destroyed on the callback thread.
  std::shared_ptr<const void> owner;
  std::vector<Event::Callback> callbacks;

  bool unattended = false;  // Must make progress though no caller waits.
};
using ReplyPtr = std::shared_ptr<Reply>;

// Memory that the daemon lets this process map. An empty buffer has no descriptor.
struct SharedBuffer {
  model::Descriptor descriptor;
  int64_t bytes = 0;
};

// Calls `block`, inside the binding's around_blocking if there is one.
void RunBlocking(const ConnectOptions& options, const std::function<void()>& block);

// One session on the wire. Thread-safe; its methods throw Error.
//
// Methods that take an operation fill in its result, completion and transfer id, under the lock
// that orders the batch, because the daemon wants each of them to increase.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  static std::shared_ptr<Connection> Open(const model::Address& address,
                                          const ConnectOptions& options,
                                          std::unique_ptr<PrivateDaemon> daemon);

  const std::string& address() const { return address_; }
  const Welcome& welcome() const { return *welcome_; }
  // Whether descriptors can pass between this process and the daemon.
  bool can_share() const { return ring_ != nullptr; }
  absl::Status CheckCanShare() const;

  // These queue an operation, and block only while the daemon is pushing back.
  void Send(model::Operation& operation);
  model::Handle Make(model::Operation& operation);
  model::Handle OpenStream();
  std::pair<model::Handle, ReplyPtr> RecordEvent(model::Handle stream, bool may_block);

  // These never block, so that destructors can call them.
  void Release(model::Handle handle) noexcept;
  void ReleaseStream(model::Handle stream) noexcept;

  // Sends an operation and waits for its completion. Null if the deadline came first.
  ReplyPtr Ask(model::Operation& operation, Clock::time_point deadline = kNever);
  // The same, for one with a result, which the caller must release even if this throws.
  ReplyPtr AskFor(model::Operation& operation, model::Handle& result);

  // With an owner, returns without waiting for the bytes to leave.
  model::Handle Upload(model::Operation& operation, std::span<const std::byte> source,
                       std::shared_ptr<const void> owner);
  void Download(model::Operation& operation, std::span<std::byte> destination);
  ReplyPtr DownloadAsync(model::Operation& operation, std::span<std::byte> destination,
                         std::shared_ptr<const void> owner);

  // Sends a Map, waits for it, and fetches its descriptor.
  SharedBuffer Map(model::Operation& operation);

  // The asynchronous upload that made `array`, or else a reply that is done, and has moved `bytes`.
  ReplyPtr UploadOf(model::Handle array, int64_t bytes);
  // Makes `upload` the transfer that Progress and Cancel find in `event`.
  void Link(Reply& event, ReplyPtr upload);
  TransferProgress Progress(const Reply& reply);
  bool Cancel(Reply& reply);

  bool Poll(const Reply& reply);
  // False if the deadline came first.
  bool Wait(const Reply& reply, Clock::time_point deadline);
  void Then(Reply& reply, Event::Callback callback);

  void Flush();
  // Waits for the work and the transfers of one stream, or of all.
  void Synchronize(std::optional<model::Handle> stream);

 private:
  using Lock = std::unique_lock<std::mutex>;
  using Take = BatchBuilder::Take;

  Connection(const model::Address& address, const ConnectOptions& options,
             std::unique_ptr<PrivateDaemon> daemon);
  ~Connection();

  // Takes the lock for a caller, unless this is a forked child.
  Lock Enter();

  // All of these but the last two need the lock.

  void CheckAlive() const;
  bool failed() const { return !failure_.ok(); }
  void Append(const model::Operation& operation);
  void Appended();
  void WakeFlusher();
  void Seal(Take take);
  void YieldToBacklog(Lock& lock);
  bool Written() const { return failed() || stream_.all_written(); }
  bool HasRoomForReplies() const;
  // How a caller waits: as Poller::Await, but with the binding's hooks, which may throw.
  bool Block(Lock& lock, absl::FunctionRef<bool()> done, Clock::time_point deadline = kNever);

  ReplyPtr Expect(model::Handle stream);
  ReplyPtr Request(model::Operation& operation);
  ReplyPtr RequestDownload(model::Operation& operation, std::span<std::byte> destination);
  void LeaveUnattended(Reply& reply);
  bool Await(Lock& lock, const Reply& reply, Clock::time_point deadline = kNever);
  void AwaitTransfer(Lock& lock, Reply& reply);

  void OnCompletion(model::Completion completion);
  void Finish(uint64_t id, const absl::Status& status);
  Transfer TransferFor(const ReplyPtr& reply, uint64_t transfer, Transfer::Host host);
  void PostCallback(Event::Callback callback, const absl::Status& status);

  void Defer(const absl::Status& failure);
  void MarkReported(const absl::Status& failure);
  void Raise(const absl::Status& status);
  absl::Status Explain(const absl::Status& cause) const;
  void Fail(const absl::Status& failure);

  static absl::Status Silence(Clock::duration duration);

  // connection_resumption.cc. The last three take the locks that they need.
  void OnSessionCallEnded(const absl::Status& cause);
  bool InterruptsTransfer(const absl::Status& cause);
  // Drops every call, and leaves it to the watcher to resume.
  void Interrupt(const absl::Status& cause);
  // Returns with the session resumed, or failed.
  void Reconnect(Lock& lock);
  void TryToResume(Lock& lock);
  void SayFarewell(Lock& lock, bool when_broken);
  static void ForfeitGraceAtExit();
  void RememberForExit();
  void ForgetForExit();

  SessionStream::Handlers StreamHandlers();
  void GuardNewSockets(const std::vector<Socket>& earlier);
  // A private daemon ends with this process.
  bool owes_farewell() const { return stream_.resumable() && daemon_ == nullptr; }
  void ShareMemory(const std::string& socket_path);
  void FlushInBackground(Lock& lock);
  void WatchInBackground(Lock& lock);
  std::thread StartThread(void (Connection::*body)(Lock&));
  void Close();

  const model::Address endpoint_;
  const std::string address_;
  const ConnectOptions options_;
  const Credentials credentials_;
  const std::unique_ptr<PrivateDaemon> daemon_;
  std::list<ClosedInChildren> sockets_;
  std::optional<Welcome> welcome_;
  std::optional<SideSocket> side_socket_;
  std::shared_ptr<const local::Ring> ring_;

  std::mutex mutex_;
  absl::Status failure_;
  // Failures that no caller has seen yet, for the next reads and waits to throw.
  std::deque<absl::Status> deferred_;

  Channel::Ptr channel_;
  Poller poller_{*channel_};
  SessionStream stream_{*channel_, options_, StreamHandlers()};
  const TransferQueue::Interrupts interrupts_ = [this](const absl::Status& cause) {
    return InterruptsTransfer(cause);
  };
  TransferQueue uploads_{*channel_, interrupts_};
  TransferQueue downloads_{*channel_, interrupts_};
  // While the stream is not open: since when, and why the latest call ended, if it has.
  Clock::time_point broken_at_;
  absl::Status interruption_;
  Keepalive keepalive_;

  BatchBuilder batch_;
  model::Handle last_handle_ = 0;
  uint64_t last_transfer_ = 0;
  uint64_t last_reply_ = 0;
  std::unordered_map<uint64_t, ReplyPtr> replies_;
  std::unordered_map<model::Handle, ReplyPtr> async_uploads_;  // Until their arrays go.
  int unattended_replies_ = 0;
  size_t inline_bytes_owed_ = 0;
  std::set<model::Handle> streams_ = {0};

  bool flusher_asleep_ = true;
  std::condition_variable wake_flusher_;
  std::condition_variable wake_watcher_;
  std::thread flusher_;
  std::thread watcher_;
  CallbackThread callbacks_;
};

}  // namespace arrayd::client
