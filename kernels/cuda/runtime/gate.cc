#include "kernels/cuda/runtime/gate.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "proto/model/error.h"

namespace arrayd::kernels::cuda {
namespace {

using std::chrono::nanoseconds;

// However small they are, this many turns count as a slice.
constexpr int64_t kMostTurnsPerSlice = 16;
// A small launch that seems to take longer was held up on the host, unlike those it stands for.
constexpr nanoseconds kLongestSmallLaunch = std::chrono::microseconds(200);

// After a fault there are no times, and nothing left to divide.
nanoseconds Between(const Event& start, const Event& end) {
  return end.Since(start).value_or(nanoseconds(0));
}

}  // namespace

absl::Status Gate::Enter(Entrant& entrant, Size size) {
  std::unique_lock lock(mutex_);
  Remove(entrant);
  line_.push_back({&entrant, /*admitted=*/false});
  absl::Status status = AwaitTurn(entrant, size, lock);
  if (status.ok()) {
    fair_.CatchUp(*entrant.share);
    std::ranges::find(line_, &entrant, &Place::entrant)->admitted = true;
    changed_.notify_all();
  } else {
    Remove(entrant);
  }
  return status;
}

void Gate::Add(const Entrant& entrant, Turn turn) {
  if (turn.end == nullptr) return;
  turn.cost = std::max(turn.cost, slice_cost_ / kMostTurnsPerSlice);
  const std::lock_guard lock(mutex_);
  flights_.push_back({entrant.share, std::move(turn)});
}

void Gate::Leave(const Entrant& entrant) {
  const std::lock_guard lock(mutex_);
  Remove(entrant);
}

void Gate::Cancel(Entrant& entrant) {
  const std::lock_guard lock(mutex_);
  entrant.cancelled = true;
  changed_.notify_all();
}

void Gate::Settle() {
  const std::lock_guard lock(mutex_);
  ChargeEnded();
}

absl::Status Gate::AwaitTurn(const Entrant& entrant, Size size,
                             std::unique_lock<std::mutex>& lock) {
  if (!HasRoom()) ChargeEnded();
  while (!entrant.cancelled) {
    const bool next = IsNext(entrant);
    if (next && HasRoom()) {
      fair_.Serve(*entrant.share);
      return absl::OkStatus();
    }
    if (size == Size::kSmall && fair_.Owes(*entrant.share)) return absl::OkStatus();
    if (!next || flights_.empty()) {
      changed_.wait(lock);
      continue;
    }
    const std::shared_ptr<const Event> oldest = flights_.front().turn.end;
    lock.unlock();
    const absl::Status ended = oldest->Wait();
    lock.lock();
    ARRAYD_RETURN_IF_ERROR(ended);
    ChargeEnded();
  }
  return absl::CancelledError();
}

bool Gate::HasRoom() const {
  int64_t cost = std::ranges::count(line_, true, &Place::admitted) * slice_cost_;
  for (const Flight& flight : flights_) cost += flight.turn.cost;
  return cost < kSlicesInFlight * slice_cost_;
}

// One that is queuing a slice will be back for the next in a moment, so it keeps its precedence.
bool Gate::IsNext(const Entrant& entrant) const {
  const double own = fair_.Rank(*entrant.share);
  bool came_earlier = true;
  for (const Place& place : line_) {
    if (place.entrant == &entrant) came_earlier = false;
    const double rank = fair_.Rank(*place.entrant->share);
    if (rank < own || (rank == own && came_earlier && !place.admitted)) return false;
  }
  return true;
}

void Gate::Remove(const Entrant& entrant) {
  std::erase_if(line_, [&](const Place& place) { return place.entrant == &entrant; });
  changed_.notify_all();
}

// A turn's start is stamped even while other streams hold the multiprocessors. So each moment is
// charged once, to the first turn that ended after it.
void Gate::ChargeEnded() {
  std::vector<std::pair<nanoseconds, Flight>> ended;
  std::vector<Flight> running;
  for (Flight& flight : flights_) {
    if (!flight.turn.end->Ready()) {
      running.push_back(std::move(flight));
      continue;
    }
    const nanoseconds when =
        ended.empty() ? nanoseconds(0) : Between(*ended[0].second.turn.end, *flight.turn.end);
    ended.emplace_back(when, std::move(flight));
  }
  flights_ = std::move(running);
  std::ranges::stable_sort(ended, {}, [](const auto& entry) { return entry.first; });
  for (const auto& [when, flight] : ended) {
    const Turn& turn = flight.turn;
    nanoseconds time = Between(*turn.start, *turn.end);
    if (charged_until_ != nullptr) time = std::min(time, Between(*charged_until_, *turn.end));
    if (time <= nanoseconds(0)) continue;
    charged_until_ = turn.end;
    FairClock::Charge(*flight.share,
                      time + turn.untimed_alike * std::min(time, kLongestSmallLaunch));
  }
  if (!ended.empty()) changed_.notify_all();
}

}  // namespace arrayd::kernels::cuda
