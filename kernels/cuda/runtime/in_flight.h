#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <utility>

#include "kernels/device.h"
#include "proto/model/error.h"

namespace arrayd::kernels::cuda {

// Keeps a caller from running too far ahead of one kind of work on a stream.
class InFlight {
 public:
  explicit InFlight(int64_t limit) : limit_(limit) {}

  // Waits for the oldest work until `amount` more is within the limit, or nothing is left.
  absl::Status MakeRoom(int64_t amount) {
    while (!queued_.empty() && total_ + amount > limit_) {
      ARRAYD_RETURN_IF_ERROR(queued_.front().ended->Wait());
      total_ -= queued_.front().amount;
      queued_.pop_front();
    }
    return absl::OkStatus();
  }

  // Keeps `needed` at least until the work has ended.
  void Add(int64_t amount, std::shared_ptr<const Event> ended,
           std::shared_ptr<const void> needed = nullptr) {
    total_ += amount;
    queued_.push_back({amount, std::move(ended), std::move(needed)});
  }

 private:
  struct Work {
    int64_t amount;
    std::shared_ptr<const Event> ended;
    std::shared_ptr<const void> needed;
  };

  const int64_t limit_;
  int64_t total_ = 0;
  std::deque<Work> queued_;
};

}  // namespace arrayd::kernels::cuda
