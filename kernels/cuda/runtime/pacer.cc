#include "kernels/cuda/runtime/pacer.h"

#include <bit>
#include <limits>

#include "kernels/cuda/program/cost.h"
#include "proto/model/error.h"

namespace arrayd::kernels::cuda {
namespace {

// Timing costs more calls of the driver than the launch itself. So only one in this many is timed
// of the small launches, and of the turns of a share that is alone, which nobody competes with.
constexpr int kSamplingPeriod = 16;

// A turn that the host took longer to queue, as it may a first product, left the GPU waiting.
constexpr std::chrono::milliseconds kLongestQueuing{25};

}  // namespace

absl::Status Pacer::Admit(int64_t cost) {
  if (!Proceeds()) return absl::CancelledError();
  const bool full = turn_ && turn_->cost >= slice_cost_;
  if (full || size_ == Gate::Size::kSmall) CloseTurn();
  if (!turn_) ARRAYD_RETURN_IF_ERROR(OpenTurn(cost, full));
  if (turn_) turn_->cost += cost;
  timeline_.NoteWork();
  return absl::OkStatus();
}

void Pacer::Rest() {
  CloseTurn();
  if (std::exchange(entered_, false)) gate_.Leave(entrant_);
}

absl::Status Pacer::RunTimed(absl::FunctionRef<absl::Status()> enqueue) {
  CloseTurn();
  // Of the last kind, so that its time sets the pace for no estimated turn.
  ARRAYD_RETURN_IF_ERROR(OpenTurn(std::numeric_limits<int64_t>::max(), /*follows_a_slice=*/true));
  absl::Status status = enqueue();
  CloseTurn();
  return status;
}

absl::Status Pacer::RunAside(int64_t cost, absl::FunctionRef<absl::Status()> enqueue) {
  Rest();
  if (!Proceeds()) return absl::CancelledError();
  ARRAYD_RETURN_IF_ERROR(gate_.Enter(entrant_, Gate::Size::kSlice).status());
  gate_.Leave(entrant_);
  Gate::Turn turn{.cost = cost,
                  .kind = Gate::kKinds - 1,
                  .meter = meter_,
                  .opened = std::chrono::steady_clock::now()};
  ARRAYD_ASSIGN_OR_RETURN(turn.start, timeline_.Record(Timing::kTimed));
  timeline_.NoteWork();
  absl::Status status = enqueue();
  turn.end = timeline_.Record(Timing::kTimed).value_or(nullptr);
  // Whatever the stream queued behind it would take room for as long as it lasts.
  status.Update(timeline_.Finish());
  gate_.Add(entrant_, std::move(turn));
  gate_.Settle();
  return status;
}

// Most small launches need none.
absl::Status Pacer::OpenTurn(int64_t cost, bool follows_a_slice) {
  size_ = cost <= kSmallLaunchCost ? Gate::Size::kSmall : Gate::Size::kSlice;
  if (size_ == Gate::Size::kSmall && untimed_left_ > 0 && meter_ == nullptr) {
    --untimed_left_;
    ++untimed_;
    return absl::OkStatus();
  }
  entered_ = true;
  ARRAYD_ASSIGN_OR_RETURN(const Gate::Company company, gate_.Enter(entrant_, size_));
  Gate::Turn turn{.kind = static_cast<int>(std::bit_width(static_cast<uint64_t>(cost))),
                  .meter = meter_};
  if (size_ == Gate::Size::kSmall && meter_ == nullptr) {
    turn.untimed_alike = std::exchange(untimed_, 0);
    untimed_left_ = kSamplingPeriod - 1;
  }
  if (size_ == Gate::Size::kSmall || follows_a_slice || company == Gate::Company::kWithOthers ||
      meter_ != nullptr || lone_turns_[turn.kind]++ % kSamplingPeriod == 0) {
    ARRAYD_ASSIGN_OR_RETURN(turn.start, timeline_.Record(Timing::kTimed));
    turn.opened = std::chrono::steady_clock::now();
  }
  turn_ = std::move(turn);
  return absl::OkStatus();
}

void Pacer::CloseTurn() {
  if (!turn_) return;
  Gate::Turn turn = *std::move(turn_);
  turn_.reset();
  if (turn.start && std::chrono::steady_clock::now() - turn.opened > kLongestQueuing) {
    turn.start = nullptr;
  }
  // The launches stand either way, and a fault shows in the next call.
  turn.end = timeline_.Record(turn.start ? Timing::kTimed : Timing::kUntimed).value_or(nullptr);
  gate_.Add(entrant_, std::move(turn));
}

}  // namespace arrayd::kernels::cuda
