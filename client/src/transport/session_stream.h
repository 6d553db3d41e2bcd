#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "arrayd/connect_options.h"
#include "client/src/transport/batch_builder.h"
#include "client/src/transport/calls.h"
#include "proto/codec/envelope.h"
#include "proto/local/message_ring.h"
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
  std::vector<DeviceInfo> devices;
  uint32_t default_device = 0;
};

// A session's batches and their answers, in order and once each, over as many calls as it takes.
// It belongs to its channel's lock.
class SessionStream {
 public:
  struct Handlers {
    // Once for each call after the first that gets so far.
    std::function<void()> resumed;
    std::function<void(const absl::Status&)> rejected;
    std::function<void(model::Completion&&)> completed;
    // Of a call, and never with OK: only the client ends a session in good order. It must abort
    // the channel's calls.
    Finished ended;
  };

  SessionStream(Channel& channel, const ConnectOptions& options, Handlers handlers);

  // Starts a call: the first opens the session, and later ones resume it.
  void Open(const Credentials::Metadata& metadata);
  // For when the channel has aborted its calls. Batches wait for the next Open.
  void Break();

  // Counts the calls that have broken.
  uint64_t breaks() const { return breaks_; }
  // For the present call, to which the daemon has attached them.
  void UseRings(std::shared_ptr<local::MessageRings> rings) { rings_ = std::move(rings); }
  bool has_rings() const { return rings_ != nullptr; }

  // These are for the one thread that reads.
  const std::shared_ptr<local::MessageRings>& rings() const { return rings_; }
  // The messages that the present call has brought.
  uint32_t heard() const { return heard_; }
  // Runs the handlers for the next message, if that is in the ring.
  bool TakeFromRing();

  // What the daemon said when the session opened, which then never changes.
  bool welcomed() const { return !welcome_.devices.empty(); }
  const Welcome& welcome() const { return welcome_; }
  bool open() const { return open_; }
  bool resumable() const { return welcome_.grace.count() > 0; }

  // Sends what `builder` has, if anything.
  void Send(BatchBuilder& builder, BatchBuilder::Take take);
  // Whether callers should wait before they add more.
  bool has_backlog() const {
    return overflow_ != 0 || handed_ < last_.sequence ||
           last_.sequence - forgotten_.sequence >= kMaxKeptBatches ||
           last_.bytes - forgotten_.bytes >= kMaxKeptBytes;
  }
  bool all_written() const { return !writing_ && !owes_wake_ && handed_ == last_.sequence; }
  bool all_acknowledged() const { return kept_.empty(); }
  uint64_t last_sequence() const { return last_.sequence; }
  // Grows with each batch that is acknowledged and each answer that is taken.
  uint64_t headway() const { return forgotten_.sequence + received_; }

 private:
  class SessionCall;

  // Callers wait while this much is kept for a resume.
  static constexpr size_t kMaxKeptBytes = 16 << 20;
  static constexpr size_t kMaxKeptBatches = 1024;

  // The end of a batch.
  struct Position {
    uint64_t sequence = 0;
    size_t bytes = 0;  // Of all so far.
  };

  struct Kept {
    Position end;
    Slice message;
  };

  void WriteNext();
  void WriteToCall(const Slice& message);
  // Takes what is older than the call's next message, or its end. False if that breaks the call.
  bool DrainRing();
  void OnReceived(const Message& message);
  void OnResponse(v1::SessionResponse& response);
  // False if it is out of turn, which ends the call.
  bool OnProgress(const codec::ProgressHeader& header);
  void Forget(uint64_t sequence);

  Channel& channel_;
  const ConnectOptions& options_;
  const Handlers handlers_;
  Welcome welcome_;
  Call* call_ = nullptr;
  bool open_ = false;
  bool writing_ = false;
  uint64_t breaks_ = 0;

  std::shared_ptr<local::MessageRings> rings_;
  uint32_t sent_ = 0;  // By the present call, like `heard_`.
  uint32_t heard_ = 0;
  bool owes_wake_ = false;
  // Set while the ring has been found full: the batch whose acknowledgement will show it empty.
  uint64_t overflow_ = 0;
  std::string from_ring_;

  // The batches after `forgotten_`: not yet sent, or not yet acknowledged.
  std::deque<Kept> kept_;
  Position forgotten_;
  Position last_;
  Position asked_;         // The last that has an acknowledgement, or will get one.
  uint64_t handed_ = 0;    // The last batch given to the present call.
  uint64_t received_ = 0;  // The last Progress.
};

}  // namespace arrayd::client
