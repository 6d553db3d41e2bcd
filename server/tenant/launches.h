#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "server/memory/allocator.h"
#include "server/tenant/quota.h"

namespace arrayd::tenant {

// Counts work that a tenant's sessions have queued against a quota. Thread-safe.
class Launches {
 public:
  explicit Launches(Quota& queued) : queued_(queued) {}

  // Counts `count` units until `ended` is ready. Until then, it waits while the tenant is over the
  // quota.
  void Add(int64_t count, const std::shared_ptr<const kernels::Event>& ended,
           const memory::Requester& requester);

  // Stops counting those that have ended, and says whether any are left.
  bool Retire();

 private:
  struct Group {
    int64_t count = 0;
    std::shared_ptr<const kernels::Event> ended;
  };

  Quota& queued_;
  std::mutex mutex_;
  std::vector<Group> groups_;
};

}  // namespace arrayd::tenant
