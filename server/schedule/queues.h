#pragma once

#include <algorithm>
#include <atomic>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "server/memory/places.h"
#include "server/schedule/milestone.h"
#include "server/schedule/queue.h"

namespace arrayd::schedule {

// A session's streams, by number. Each has a queue on the default place, and on every other that it
// has used. A closed one keeps running and is handed out again, so closing never waits. One thread
// at a time uses them, except for Cancel, Interrupt and NoteStopped.
class Queues {
 public:
  // The tenant's, by place. They outlive this.
  using Shares = std::span<const std::shared_ptr<kernels::Share>>;

  Queues(memory::Places& places, Shares shares, uint64_t session)
      : places_(places), shares_(shares), session_(session) {}

  absl::StatusOr<int> Open();
  // A stream of the daemon's own, whose work runs even if the session is cancelled.
  absl::StatusOr<int> Uncancelled();
  void Close(int stream) { closed_.push_back(stream); }
  bool IsClosed(int stream) const { return std::ranges::count(closed_, stream) > 0; }

  // Gives the stream a queue on `place` if it has none, opening the device if need be.
  absl::Status Reach(int stream, int place) {
    return streams_[stream].lanes[place].queue != nullptr ? absl::OkStatus() : Add(stream, place);
  }

  // These two need the place to have been reached.
  Queue& at(int stream, int place) { return *streams_[stream].lanes[place].queue; }
  memory::Requester RequesterFor(int stream, int place) {
    return {.stream = at(stream, place).id(), .cancelled = &interrupted_, .place = place};
  }

  // As Device::OpenImmediate, on a place that has been reached.
  std::shared_ptr<kernels::Immediate> OpenImmediate(int place) {
    return places_.pool(place).device().OpenImmediate(*shares_[place], cancelled_);
  }

  Notifier& notifier(int stream) { return at(stream, 0).notifier(); }

  absl::StatusOr<Milestone> Record(int stream, kernels::Timing timing);
  absl::Status Await(int stream, const Milestone& milestone);

  // The client waits for this stream, and so may well wait for what it sends next.
  void NoteWait(int stream);

  // As Queue::Cancel.
  void Cancel();
  // Until Resume, waits give up and nothing is launched. After Cancel that is for good.
  void Interrupt() { interrupted_ = true; }
  void Resume();
  const std::atomic<bool>& interrupted() const { return interrupted_; }
  absl::Status CheckWanted() const {
    return memory::Requester{.cancelled = &interrupted_}.CheckWanted();
  }
  // As Stream::NoteStopped.
  void NoteStopped();

 private:
  struct Lane {
    std::unique_ptr<Queue> queue;
    std::shared_ptr<const kernels::Event> opened;  // Null on the default place.
  };
  struct Stream {
    std::vector<Lane> lanes;  // By place.
    bool has_awaited = false;
  };

  absl::Status Add(int stream, int place);

  memory::Places& places_;
  const Shares shares_;
  const uint64_t session_;
  std::optional<int> uncancelled_;
  std::atomic<bool> cancelled_ = false;
  std::atomic<bool> interrupted_ = false;
  std::deque<int> closed_;
  std::vector<Stream> streams_;

  std::mutex growing_;
  std::vector<Queue*> all_;
};

}  // namespace arrayd::schedule
