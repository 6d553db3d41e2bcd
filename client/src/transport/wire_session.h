#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <span>
#include <string_view>
#include <thread>
#include <unordered_map>

#include "client/src/transport/batcher.h"
#include "client/src/transport/canceller.h"
#include "client/src/transport/link.h"
#include "client/src/transport/pages.h"
#include "client/src/transport/replies.h"
#include "client/src/transport/resumer.h"
#include "client/src/transport/survivors.h"
#include "client/src/transport/transfers.h"
#include "client/src/transport/write_ledger.h"

namespace arrayd::client {

// One session of a daemon: its parts, its threads, and the ways to ask it and to wait. Methods need
// the lock, and throw Error.
class WireSession {
 public:
  // Returns with the session open. It and Close run without the lock. The ids of its replies come
  // after `last_reply`.
  WireSession(std::mutex& mutex, const model::Address& address, const ConnectOptions& options,
              const Credentials& credentials, std::unique_ptr<PrivateDaemon> daemon,
              Survivors& survivors, uint64_t last_reply);
  // Must come before its end. What is still owed fails with `reason`.
  void Close(std::string_view reason);

  // Lets the daemon stop all work that no write needs. Answers that this cuts short fail with
  // `reason`. No array or event may be used afterwards.
  void GiveUpResults(const absl::Status& reason);

  bool has_room() const { return !link.stream().has_backlog() && replies.has_room(); }

  // A `buffer` is what the operation reads: see Connection.
  ReplyPtr Request(model::Operation& operation, model::Handle buffer = 0);
  ReplyPtr RequestDownload(model::Operation& operation, model::Handle buffer,
                           std::span<std::byte> destination, int64_t bytes);
  // False if the deadline came first.
  bool Await(Lock& lock, const Reply& reply, Clock::time_point deadline = kNever);
  // Also throws its failure, or else one that its caller should have seen first.
  bool Conclude(Lock& lock, const Reply& reply, Clock::time_point deadline = kNever);
  // Throws only its own.
  void AwaitAlone(Lock& lock, const Reply& reply);
  [[noreturn]] void ThrowOnce(Lock& lock, const Reply& reply);
  bool RaiseUnseen(Lock& lock, model::Handle buffer, uint64_t before = UINT64_MAX,
                   Clock::time_point deadline = kNever);
  // Takes the caller's memory back from a transfer that it no longer waits for.
  void Withdraw(Reply& reply);
  void FetchPage(Lock& lock, const ElementAddress& address, int64_t buffer_bytes);
  void Synchronize(Lock& lock, std::optional<model::Handle> stream);

  Link link;
  Batcher batcher{link};
  Replies replies;
  Transfers transfers{link, batcher, replies, [this](const absl::Status& cause) {
                        return resumer.InterruptsTransfer(cause);
                      }};
  Resumer resumer{link, transfers, replies};
  WriteLedger writes{link, batcher, replies};
  Canceller canceller{link, batcher};
  Pages pages{link.endpoint().is_unix()};

  std::set<model::Handle> streams = {0};
  std::unordered_map<model::Handle, ReplyPtr> async_uploads;  // Until their arrays go.

 private:
  SessionStream::Handlers StreamHandlers(Survivors& survivors);

  absl::Status given_up_;
  std::thread flusher_;
  std::thread watcher_;
};

}  // namespace arrayd::client
