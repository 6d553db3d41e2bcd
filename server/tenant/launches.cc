#include "server/tenant/launches.h"

#include <chrono>
#include <thread>

namespace arrayd::tenant {
namespace {

constexpr std::chrono::microseconds kPollInterval{500};

}  // namespace

void Launches::Add(int64_t count, const std::shared_ptr<const kernels::Event>& ended,
                   const memory::Requester& requester) {
  if (ended->Ready()) return;
  {
    const std::lock_guard lock(mutex_);
    groups_.push_back({count, ended});
    queued_.Force(count);
  }
  while (Retire() && queued_.used() > queued_.limit() && !ended->Ready() &&
         requester.CheckWanted().ok()) {
    std::this_thread::sleep_for(kPollInterval);
  }
}

bool Launches::Retire() {
  const std::lock_guard lock(mutex_);
  std::erase_if(groups_, [&](const Group& group) {
    if (!group.ended->Ready()) return false;
    queued_.Give(group.count);
    return true;
  });
  return !groups_.empty();
}

}  // namespace arrayd::tenant
