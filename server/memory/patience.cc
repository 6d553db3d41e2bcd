#include "server/memory/patience.h"

#include <fmt/core.h>

namespace arrayd::memory {
namespace {

// An operation tries several ways to get its memory, and more operations are behind it. For this
// long after one has given up, the tenant's others do not wait all over again.
constexpr std::chrono::seconds kRemembered{1};
constexpr std::chrono::milliseconds kBetweenLooks{100};

}  // namespace

Patience::Patience(const Requester& requester) : owner_(requester.owner), deadline_(began_) {
  if (owner_ == nullptr || began_ > owner_->gave_up_at_.load() + kRemembered) Renew();
}

bool Patience::IsOver(absl::FunctionRef<bool()> is_own_wait) {
  const Clock::time_point now = Clock::now();
  if (now < deadline_) return false;
  if (!is_own_wait()) return true;
  deadline_ = now + kBetweenLooks;
  return false;
}

absl::Status Patience::GiveUp(std::string_view device, int64_t bytes) const {
  const Clock::time_point now = Clock::now();
  if (owner_ != nullptr && now - began_ >= kLongestWait) owner_->gave_up_at_ = now;
  return model::Error(
      model::ErrorKind::kMemory,
      fmt::format("out of memory on {}: {} bytes asked for, and another tenant's kernels have kept "
                  "that memory busy for over {} s; try again later",
                  device, bytes, kLongestWait.count()));
}

}  // namespace arrayd::memory
