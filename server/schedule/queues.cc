#include "server/schedule/queues.h"

#include <fmt/core.h>

#include <utility>

#include "proto/model/error.h"

namespace arrayd::schedule {
namespace {

// Each may cost two threads, and a stream on every GPU.
constexpr int kMaxOpened = 64;

}  // namespace

absl::StatusOr<int> Queues::Open() {
  if (!closed_.empty()) {
    const int number = closed_.front();
    closed_.pop_front();
    return number;
  }
  const auto number = static_cast<int>(streams_.size());
  if (number > kMaxOpened + (uncancelled_ ? 1 : 0)) {
    return model::Error(model::ErrorKind::kMemory,
                        fmt::format("a session can have {} streams open at once", kMaxOpened));
  }
  streams_.push_back({std::vector<Lane>(places_.size())});
  absl::Status status = Add(number, 0);
  if (status.ok()) return number;
  streams_.pop_back();
  return status;
}

absl::StatusOr<int> Queues::Uncancelled() {
  if (!uncancelled_) {
    uncancelled_ = static_cast<int>(streams_.size());
    streams_.push_back({std::vector<Lane>(places_.size())});
  }
  ARRAYD_RETURN_IF_ERROR(Reach(*uncancelled_, 0));
  return *uncancelled_;
}

absl::StatusOr<Milestone> Queues::Record(int stream, kernels::Timing timing) {
  Milestone milestone;
  for (int place = 0; place < places_.size(); ++place) {
    const Lane& lane = streams_[stream].lanes[place];
    if (lane.queue == nullptr) continue;
    ARRAYD_ASSIGN_OR_RETURN(auto event, lane.queue->stream().Record(timing));
    milestone.Add(place, std::move(event), lane.opened);
  }
  return milestone;
}

absl::Status Queues::Await(int stream, const Milestone& milestone) {
  streams_[stream].has_awaited = true;
  for (const auto& event : milestone.events()) {
    for (const Lane& lane : streams_[stream].lanes) {
      if (lane.queue != nullptr) ARRAYD_RETURN_IF_ERROR(lane.queue->stream().Await(event));
    }
  }
  return absl::OkStatus();
}

void Queues::NoteWait(int stream) {
  for (const Lane& lane : streams_[stream].lanes) {
    if (lane.queue != nullptr) lane.queue->stream().LendCaller(true);
  }
}

void Queues::Cancel() {
  const std::lock_guard lock(growing_);
  cancelled_ = true;
  Interrupt();
  for (Queue* queue : all_) queue->Cancel();
}

void Queues::Resume() {
  interrupted_ = false;
  if (cancelled_) Interrupt();
}

void Queues::NoteStopped() {
  const std::lock_guard lock(growing_);
  for (Queue* queue : all_) queue->stream().NoteStopped();
}

absl::Status Queues::Add(int stream, int place) {
  ARRAYD_RETURN_IF_ERROR(places_.Open(place));
  ARRAYD_ASSIGN_OR_RETURN(auto fresh, places_.room(place).OpenStream(shares_[place]));
  Lane& lane = streams_[stream].lanes[place];
  if (place != 0) {
    if (streams_[stream].has_awaited) {
      // The first queue is behind all that the stream has awaited.
      ARRAYD_ASSIGN_OR_RETURN(auto event, at(stream, 0).stream().Record(kernels::Timing::kUntimed));
      ARRAYD_RETURN_IF_ERROR(fresh->Await(std::move(event)));
    }
    ARRAYD_ASSIGN_OR_RETURN(lane.opened, fresh->Record(kernels::Timing::kTimed));
  }
  if (stream != uncancelled_) fresh->Heed(interrupted_);
  lane.queue = std::make_unique<Queue>(std::move(fresh), session_,
                                       stream == uncancelled_ ? nullptr : &cancelled_);
  const std::lock_guard lock(growing_);
  all_.push_back(lane.queue.get());
  if (cancelled_) lane.queue->Cancel();
  return absl::OkStatus();
}

}  // namespace arrayd::schedule
