#include "kernels/cuda/runtime/gate.h"

#include <algorithm>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "kernels/meter.h"
#include "proto/model/error.h"

namespace arrayd::kernels::cuda {
namespace {

using std::chrono::nanoseconds;

// However small they are, this many turns count as a slice.
constexpr int64_t kMostTurnsPerSlice = 16;
// However long a turn is, the next can be queued behind it.
constexpr int64_t kMostSlicesPerTurn = Gate::kSlicesInFlight / 2;
// The clock stands for so many turns, so a share that is overtaken briefly gets its time back.
constexpr int kMostOvertakingsOwed = 16;
// A small launch that seems to take longer was held up on the host, unlike those it stands for.
constexpr nanoseconds kLongestSmallLaunch = std::chrono::microseconds(200);

// After a fault there are no times, and nothing left to divide.
nanoseconds Between(const Event& start, const Event& end) {
  return end.Since(start).value_or(nanoseconds(0));
}

}  // namespace

Gate::Gate(int64_t slice_cost, nanoseconds estimated_slice_time) : slice_cost_(slice_cost) {
  nanoseconds_per_cost_.fill(static_cast<double>(estimated_slice_time.count()) /
                             static_cast<double>(slice_cost));
}

absl::StatusOr<Gate::Company> Gate::Enter(Entrant& entrant, Size size) {
  std::unique_lock lock(mutex_);
  const Share* const earlier = std::exchange(last_share_, entrant.share.get());
  const bool follows_another = earlier != nullptr && earlier != last_share_;
  turns_until_alone_ = follows_another ? kTurnsUntilAlone : std::max(turns_until_alone_ - 1, 0);

  Remove(entrant);
  line_.push_back({&entrant, /*admitted=*/false});
  if (absl::Status status = AwaitTurn(entrant, size, lock); !status.ok()) {
    Remove(entrant);
    return status;
  }
  fair_.CatchUp(*entrant.share);
  std::ranges::find(line_, &entrant, &Place::entrant)->admitted = true;
  changed_.notify_all();
  return turns_until_alone_ == 0 ? Company::kAlone : Company::kWithOthers;
}

void Gate::Add(const Entrant& entrant, Turn turn) {
  if (turn.end == nullptr) return;
  const int64_t room =
      std::clamp(turn.cost, slice_cost_ / kMostTurnsPerSlice, slice_cost_ * kMostSlicesPerTurn);
  const std::lock_guard lock(mutex_);
  flights_.push_back({&entrant, entrant.share, std::move(turn), room});
  room_taken_ += room;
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
  if (room_taken_ >= kSlicesInFlight * slice_cost_ && !entrant.cancelled) {
    const auto is_own = [&](const Flight& flight) { return flight.entrant == &entrant; };
    if (turns_until_alone_ == 0 && line_.size() == 1 && std::ranges::all_of(flights_, is_own)) {
      // With the GPU to itself, it makes room for many turns with one wait.
      ARRAYD_RETURN_IF_ERROR(AwaitEnd(LastBeforeASlice(), lock));
    } else {
      ChargeEnded();
    }
  }
  while (!entrant.cancelled) {
    const Outlook outlook = OutlookFor(entrant);
    if (outlook == Outlook::kGo || outlook == Outlook::kOvertakes) {
      overtakings_ = outlook == Outlook::kGo ? 0 : std::min(overtakings_ + 1, kMostOvertakingsOwed);
      if (overtakings_ == 0 || overtakings_ == kMostOvertakingsOwed) fair_.Serve(*entrant.share);
      return absl::OkStatus();
    }
    if (size == Size::kSmall && fair_.Owes(*entrant.share)) return absl::OkStatus();
    if (outlook == Outlook::kBehindAWaiter || flights_.empty()) {
      changed_.wait(lock);
    } else {
      ARRAYD_RETURN_IF_ERROR(AwaitEnd(flights_.front(), lock));
    }
  }
  return absl::CancelledError();
}

absl::Status Gate::AwaitEnd(const Flight& flight, std::unique_lock<std::mutex>& lock) {
  const std::shared_ptr<const Event> end = flight.turn.end;
  lock.unlock();
  absl::Status ended = end->Wait();
  lock.lock();
  if (ended.ok()) ChargeEnded();
  return ended;
}

// What another share is queuing may be stuck on the host, so it never keeps the GPU idle.
Gate::Outlook Gate::OutlookFor(const Entrant& entrant) const {
  const double own_rank = fair_.Rank(*entrant.share);
  int64_t promised = 0;
  int64_t promised_to_own = 0;
  bool came_earlier = true;
  bool yields = false;
  for (const Place& place : line_) {
    const Share& share = *place.entrant->share;
    const bool own = &share == entrant.share.get();
    if (place.entrant == &entrant) came_earlier = false;
    if (place.admitted) promised += slice_cost_;
    if (place.admitted && own) promised_to_own += slice_cost_;
    const double rank = fair_.Rank(share);
    if (rank < own_rank || (rank == own_rank && came_earlier && !place.admitted)) {
      if (own ? !place.admitted : !IsQueuing(share)) return Outlook::kBehindAWaiter;
      yields = true;
    }
  }
  const bool runs_dry = room_taken_ + promised_to_own < slice_cost_;
  const bool has_room = room_taken_ + promised < kSlicesInFlight * slice_cost_;
  if (yields) return runs_dry ? Outlook::kOvertakes : Outlook::kNeedsRoom;
  return runs_dry || has_room ? Outlook::kGo : Outlook::kNeedsRoom;
}

bool Gate::IsQueuing(const Share& share) const {
  return std::ranges::any_of(line_, [&](const Place& place) {
    return place.admitted && place.entrant->share.get() == &share;
  });
}

// The slice that follows it keeps the GPU busy while the host wakes.
const Gate::Flight& Gate::LastBeforeASlice() const {
  size_t last = flights_.size() - 1;
  for (int64_t after = 0; after < slice_cost_ && last > 0; --last) after += flights_[last].room;
  return flights_[last];
}

void Gate::Remove(const Entrant& entrant) {
  std::erase_if(line_, [&](const Place& place) { return place.entrant == &entrant; });
  changed_.notify_all();
}

// A stream's turns end in order, so few need asking: if the newest has ended, its events know that
// the earlier ones have, and none after one that is running can have.
std::vector<Gate::Flight> Gate::TakeEnded() {
  if (flights_.size() > kSlicesInFlight) flights_.back().turn.end->Ready();
  std::vector<Flight> ended;
  absl::InlinedVector<const Entrant*, 8> running;
  for (Flight& flight : std::exchange(flights_, {})) {
    const bool behind = std::ranges::find(running, flight.entrant) != running.end();
    if (!behind && flight.turn.end->Ready()) {
      room_taken_ -= flight.room;
      ended.push_back(std::move(flight));
      continue;
    }
    if (!behind) running.push_back(flight.entrant);
    flights_.push_back(std::move(flight));
  }
  return ended;
}

// A turn's start is stamped even while other streams hold the multiprocessors. So each moment is
// charged once, to the first turn that ended after it.
void Gate::ChargeEnded() {
  const std::vector<Flight> ended = TakeEnded();
  std::vector<std::pair<nanoseconds, const Flight*>> timed;
  for (const Flight& flight : ended) {
    if (flight.turn.start == nullptr) continue;
    timed.emplace_back(
        timed.empty() ? nanoseconds(0) : Between(*timed[0].second->turn.end, *flight.turn.end),
        &flight);
  }
  std::ranges::stable_sort(timed, {}, [](const auto& entry) { return entry.first; });
  for (const auto& [when, flight] : timed) {
    const Turn& turn = flight->turn;
    nanoseconds time = Between(*turn.start, *turn.end);
    if (charged_until_ != nullptr) time = std::min(time, Between(*charged_until_, *turn.end));
    if (time <= nanoseconds(0)) continue;
    charged_until_ = turn.end;
    nanoseconds_per_cost_[turn.kind] =
        static_cast<double>(time.count()) / static_cast<double>(std::max<int64_t>(turn.cost, 1));
    Charge(*flight, time + turn.untimed_alike * std::min(time, kLongestSmallLaunch));
  }
  for (const Flight& flight : ended) {
    const Turn& turn = flight.turn;
    if (turn.start != nullptr) continue;
    const double time = nanoseconds_per_cost_[turn.kind] * static_cast<double>(turn.cost);
    Charge(flight, nanoseconds(static_cast<int64_t>(time)));
  }
  if (!ended.empty()) changed_.notify_all();
}

void Gate::Charge(const Flight& flight, nanoseconds time) {
  FairClock::Charge(*flight.share, time);
  if (flight.turn.meter == nullptr) return;
  flight.turn.meter->Charge(time);
  flight.turn.meter->running.Add(flight.turn.opened, time);
}

}  // namespace arrayd::kernels::cuda
