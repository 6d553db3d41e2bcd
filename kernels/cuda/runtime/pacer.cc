#include "kernels/cuda/runtime/pacer.h"

#include "kernels/cuda/program/launch_plan.h"
#include "proto/model/error.h"

namespace arrayd::kernels::cuda {
namespace {

// Two events would cost about as much as a small launch itself, so only one in this many is timed.
constexpr int kSmallLaunchesPerTurn = 16;

}  // namespace

absl::Status Pacer::Admit(int64_t cost) {
  if (cancelled()) return absl::CancelledError();
  if (size_ == Gate::Size::kSmall || turn_.cost >= slice_cost_) CloseTurn();
  if (turn_.start == nullptr) {
    size_ = cost <= kSmallLaunchCost ? Gate::Size::kSmall : Gate::Size::kSlice;
    if (size_ == Gate::Size::kSmall && untimed_left_ > 0) {
      --untimed_left_;
      ++untimed_;
      return absl::OkStatus();
    }
    entered_ = true;
    ARRAYD_RETURN_IF_ERROR(gate_.Enter(entrant_, size_));
    ARRAYD_ASSIGN_OR_RETURN(turn_.start, events_.Record(stream_, Timing::kTimed));
    if (size_ == Gate::Size::kSmall) {
      turn_.untimed_alike = std::exchange(untimed_, 0);
      untimed_left_ = kSmallLaunchesPerTurn - 1;
    }
  }
  turn_.cost += cost;
  return absl::OkStatus();
}

void Pacer::Rest() {
  CloseTurn();
  if (std::exchange(entered_, false)) gate_.Leave(entrant_);
}

void Pacer::CloseTurn() {
  if (turn_.start == nullptr) return;
  // The launches stand either way, and a fault shows in the next call.
  turn_.end = events_.Record(stream_, Timing::kTimed).value_or(nullptr);
  gate_.Add(entrant_, std::exchange(turn_, {}));
}

}  // namespace arrayd::kernels::cuda
