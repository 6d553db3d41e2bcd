#pragma once

#include <atomic>
#include <cstdint>

#include "proto/model/error.h"

namespace arrayd::kernels {

inline absl::Status Cancelled() {
  return model::Error(model::ErrorKind::kCancelled, "the work was cancelled");
}

// The work of one call of a stream, which can be stopped apart from the stream's other work. What a
// stopped errand was to write is left with any bytes at all, so whatever reads that must be stopped
// before it. Thread-safe.
class Errand {
 public:
  enum class Kind : uint8_t {
    kStoppable,
    kAllOrNothing,  // Once it has begun, it runs to its end.
  };

  explicit Errand(Kind kind) : kind_(kind) {}

  Kind kind() const { return kind_; }

  // For the stream, before it first touches memory. False if it is to skip the work.
  bool Begin() { return SetUnless(kBegun, kStopped); }
  // False if it is too late. Stream::NoteStopped should follow.
  bool Stop() { return SetUnless(kStopped, kind_ == Kind::kAllOrNothing ? kBegun : 0); }

  bool begun() const { return (state_ & kBegun) != 0; }
  bool stopped() const { return (state_ & kStopped) != 0; }

 private:
  static constexpr unsigned kBegun = 1;
  static constexpr unsigned kStopped = 2;

  bool SetUnless(unsigned flag, unsigned obstacle) {
    unsigned state = state_;
    while ((state & obstacle) == 0) {
      if ((state & flag) != 0 || state_.compare_exchange_weak(state, state | flag)) return true;
    }
    return false;
  }

  const Kind kind_;
  std::atomic<unsigned> state_ = 0;
};

}  // namespace arrayd::kernels
