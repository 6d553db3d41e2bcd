#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "server/memory/allocator.h"
#include "server/tenant/quota.h"

namespace arrayd::tenant {

// Counts the kernels that a tenant's sessions have queued against its quota. Thread-safe.
class Launches {
 public:
  explicit Launches(Quota& queued) : queued_(queued) {}

  // Counts `count` kernels until `ended` is ready. While the tenant is over its quota and has any
  // kernel queued, it waits.
  void Add(int64_t count, std::shared_ptr<const kernels::Event> ended,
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
