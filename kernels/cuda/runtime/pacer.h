#pragma once

#include <cstdint>
#include <memory>
#include <utility>

#include "kernels/cuda/runtime/event_pool.h"
#include "kernels/cuda/runtime/gate.h"

namespace arrayd::kernels::cuda {

// Gathers one stream's launches into timed turns, and takes each through the gate. One thread at a
// time uses it, except for Cancel.
class Pacer {
 public:
  Pacer(Gate& gate, EventPool& events, CUstream stream, int64_t slice_cost,
        std::shared_ptr<Share> share)
      : gate_(gate),
        events_(events),
        stream_(stream),
        slice_cost_(slice_cost),
        entrant_{.share = std::move(share)} {}

  // Waits until a launch of this cost may be queued, or says that the stream is cancelled.
  absl::Status Admit(int64_t cost);
  // Follows the last launch of a program or routine, whether that failed or not.
  void Rest();

  void Cancel() { gate_.Cancel(entrant_); }
  bool cancelled() const { return entrant_.cancelled; }

 private:
  void CloseTurn();

  Gate& gate_;
  EventPool& events_;
  const CUstream stream_;
  const int64_t slice_cost_;
  Gate::Entrant entrant_;

  bool entered_ = false;
  Gate::Turn turn_;  // Open if it has a start.
  Gate::Size size_ = Gate::Size::kSlice;
  int untimed_ = 0;       // Small launches since the last that was timed.
  int untimed_left_ = 0;  // Before the next is.
};

}  // namespace arrayd::kernels::cuda
