#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <functional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "arrayd/connect_options.h"
#include "client/src/transport/batch_builder.h"
#include "client/src/transport/calls.h"
#include "proto/model/operation.h"

namespace arrayd::client {

// What the daemon says of a device: see Device.
struct DeviceInfo {
  std::string name;
  std::string description;
  std::int64_t memory_bytes = 0;
  std::string uuid;
};

struct Welcome {
  std::string session_id;
  std::string daemon_id;
  std::string daemon_version;
  std::string tenant;
  std::chrono::milliseconds grace{};  // Zero unless the session is resumable.
  std::vector<DeviceInfo> devices;    // The default comes first.
};

// A session's batches and their answers, in order and once each, over as many calls as it takes.
// It belongs to its channel's lock.
class SessionStream {
 public:
  struct Handlers {
    // Once for each call after the first that gets so far.
    std::function<void()> resumed;
    std::function<void(const absl::Status&)> rejected;
    std::function<void(model::Completion)> completed;
    // Of a call, and never with OK: only the client ends a session in good order. It must abort
    // the channel's calls.
    Finished ended;
  };

  SessionStream(Channel& channel, const ConnectOptions& options, Handlers handlers);

  // Starts a call: the first opens the session, and later ones resume it.
  void Open(const Credentials::Metadata& metadata);
  // For when the channel has aborted its calls. Batches wait for the next Open.
  void Break();

  // What the daemon said when the session opened, which then never changes.
  bool welcomed() const { return !welcome_.devices.empty(); }
  const Welcome& welcome() const { return welcome_; }
  bool open() const { return open_; }
  bool resumable() const { return welcome_.grace.count() > 0; }

  // Sends what `builder` has, if anything.
  void Send(BatchBuilder& builder, BatchBuilder::Take take);
  // Whether callers should wait before they add more.
  bool has_backlog() const;
  bool all_written() const { return !writing_ && handed_ == last_.sequence; }

 private:
  class SessionCall;

  // The end of a batch.
  struct Position {
    uint64_t sequence = 0;
    size_t bytes = 0;  // Of all so far.
  };

  struct Kept {
    Position end;
    Message message;
  };

  void WriteNext();
  void OnReceived(const Message& message);
  void Forget(uint64_t sequence);

  Channel& channel_;
  const ConnectOptions& options_;
  const Handlers handlers_;
  Welcome welcome_;
  Call* call_ = nullptr;
  bool open_ = false;
  bool writing_ = false;

  // The batches after `forgotten_`: not yet sent, or not yet acknowledged.
  std::deque<Kept> kept_;
  Position forgotten_;
  Position last_;
  Position asked_;         // The last that has an acknowledgement, or will get one.
  uint64_t handed_ = 0;    // The last batch given to the present call.
  uint64_t received_ = 0;  // The last Progress.
};

}  // namespace arrayd::client
