#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include "absl/functional/function_ref.h"
#include "kernels/cuda/runtime/event_pool.h"
#include "kernels/cuda/runtime/gate.h"
#include "kernels/errand.h"

namespace arrayd::kernels::cuda {

// Gathers one stream's launches into turns, takes each through the gate, and times those that
// matter. One thread at a time uses it, except for Cancel.
class Pacer {
 public:
  Pacer(Gate& gate, Timeline& timeline, int64_t slice_cost, std::shared_ptr<Share> share)
      : gate_(gate),
        timeline_(timeline),
        slice_cost_(slice_cost),
        entrant_{.share = std::move(share)} {}

  // Waits until a launch of this cost may be queued, or says that it is not wanted.
  absl::Status Admit(int64_t cost);
  // Follows the last launch of a program or routine, whether that failed or not.
  void Rest();

  // For work that takes up to a slice's time, but that no estimate foretells. It is a turn of its
  // own, and is always timed. `enqueue` admits its launch as usual.
  absl::Status RunTimed(absl::FunctionRef<absl::Status()> enqueue);

  // For a call of a library that cannot be cut into slices. It waits its turn, but then takes no
  // room, so that others' slices run beside it. Returns once its work has ended and is charged.
  absl::Status RunAside(int64_t cost, absl::FunctionRef<absl::Status()> enqueue);

  // While there is a meter, every turn is timed.
  void MeterWith(std::shared_ptr<Meter> meter) { meter_ = std::move(meter); }

  void Cancel() { gate_.Cancel(entrant_); }
  // The later launches are of `errand`, which may be null.
  void WorkFor(Errand* errand) { errand_ = errand; }
  // Whether the stream has been cancelled, or the errand stopped.
  bool cancelled() const {
    return entrant_.cancelled || (errand_ != nullptr && errand_->stopped());
  }

 private:
  bool Proceeds() { return !entrant_.cancelled && (errand_ == nullptr || errand_->Begin()); }
  absl::Status OpenTurn(int64_t cost, bool follows_a_slice);
  void CloseTurn();

  Gate& gate_;
  Timeline& timeline_;
  const int64_t slice_cost_;
  Gate::Entrant entrant_;
  std::shared_ptr<Meter> meter_;
  Errand* errand_ = nullptr;

  bool entered_ = false;
  std::optional<Gate::Turn> turn_;
  Gate::Size size_ = Gate::Size::kSlice;
  int untimed_ = 0;                                 // Small launches since the last that was timed.
  int untimed_left_ = 0;                            // Before the next is.
  std::array<uint8_t, Gate::kKinds> lone_turns_{};  // Of each kind; they may wrap.
};

}  // namespace arrayd::kernels::cuda
