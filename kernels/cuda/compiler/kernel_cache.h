#pragma once

#include <future>
#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>

#include "absl/base/thread_annotations.h"
#include "absl/functional/function_ref.h"
#include "kernels/cuda/runtime/context.h"

namespace arrayd::kernels::cuda {

// Unloaded with its last owner, so whoever launches it keeps it until the launch has ended.
struct Kernel {
  OwnedModule module;
  CUfunction function = nullptr;
  int resident_blocks = 1;  // Of kBlockThreads, on one multiprocessor.
  int local_bytes = 0;      // Of each thread.
};

// The kernels used most recently. Thread-safe.
class KernelCache {
 public:
  using Result = absl::StatusOr<std::shared_ptr<const Kernel>>;

  explicit KernelCache(int capacity) : capacity_(capacity) {}

  // Null on a miss.
  std::shared_ptr<const Kernel> Find(const std::string& key);

  // On a miss, calls `load` without holding up anyone but those who ask for the same key, who share
  // its result. A failure is not kept.
  Result Get(const std::string& key, absl::FunctionRef<Result()> load);

 private:
  struct Entry {
    std::string key;
    std::shared_ptr<const Kernel> kernel;
  };

  // Needs the lock.
  std::shared_ptr<const Kernel> Use(const std::string& key);

  const size_t capacity_;
  std::mutex mutex_;
  std::list<Entry> recent_ ABSL_GUARDED_BY(mutex_);  // Latest first.
  std::unordered_map<std::string_view, std::list<Entry>::iterator> loaded_ ABSL_GUARDED_BY(mutex_);
  std::unordered_map<std::string, std::shared_future<Result>> loading_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace arrayd::kernels::cuda
