#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <span>
#include <string>

#include "absl/status/status.h"
#include "arrayd/session.h"
#include "client/src/channel.h"
#include "proto/model/operation.h"

// The calls that a session makes. Their handlers run inside Channel::Dispatch.
namespace arrayd::client {

using Finished = std::function<void(const absl::Status&)>;

// Set, under the channel's lock, when a transfer's caller takes its memory back. The transfer then
// ends early, with any status.
using Withdrawn = std::shared_ptr<const bool>;

struct Welcome {
  std::string session_id;
  std::string daemon_version;
  DeviceInfo device;
};

// The session's stream: a hello, and then batches in order.
class SessionCall final : public Call {
 public:
  struct Handlers {
    std::function<void(Welcome)> welcomed;
    std::function<void(const absl::Status&)> rejected;
    std::function<void(model::Completion)> completed;
    // Never with OK: only the client ends a session in good order.
    Finished ended;
  };

  SessionCall(const std::string& client_name, Handlers handlers);

  void Enqueue(Message batch);
  bool has_backlog() const { return !backlog_.empty(); }
  bool all_written() const { return !writing_; }

 private:
  void OnStarted() override { OnSent(); }
  void OnSent() override;
  void OnReceived(const Message& message) override;
  void OnFinished(const absl::Status& status) override;

  Handlers handlers_;
  std::deque<Message> backlog_;
  bool writing_ = false;
};

// Starts transfers in order, a few at a time, because each holds a thread of the daemon. The order
// matters for uploads: the daemon may not reach a later one until an earlier one is over.
class TransferQueue {
 public:
  explicit TransferQueue(Channel& channel) : channel_(channel) {}

  void Upload(const std::string& session_id, uint64_t transfer, std::span<const std::byte> source,
              Withdrawn withdrawn, Finished finished);
  void Download(const std::string& session_id, uint64_t transfer, std::span<std::byte> destination,
                Withdrawn withdrawn, Finished finished);

 private:
  Finished ThenStartNext(Finished finished);
  void StartWaiting();

  Channel& channel_;
  std::deque<std::unique_ptr<Call>> waiting_;
  int running_ = 0;
};

// A health check. Whatever the daemon answers, `finished` learns that it did.
std::unique_ptr<Call> MakeProbe(std::function<void(bool answered)> finished);

}  // namespace arrayd::client
