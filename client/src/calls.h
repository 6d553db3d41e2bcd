#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "arrayd/session.h"
#include "client/src/channel.h"
#include "proto/model/operation.h"

// The calls that a session makes. Their handlers run inside Channel::Dispatch.
namespace arrayd::client {

using Finished = std::function<void(const absl::Status&)>;

struct Welcome {
  std::string session_id;
  std::string daemon_version;
  std::vector<DeviceInfo> devices;  // The default comes first.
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

// A health check. Whatever the daemon answers, `finished` learns that it did.
std::unique_ptr<Call> MakeProbe(std::function<void(bool answered)> finished);

}  // namespace arrayd::client
