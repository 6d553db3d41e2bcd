#include "kernels/cuda/compiler/kernel_cache.h"

namespace arrayd::kernels::cuda {

std::shared_ptr<const Kernel> KernelCache::Use(const std::string& key) {
  const auto found = loaded_.find(key);
  if (found == loaded_.end()) return nullptr;
  recent_.splice(recent_.begin(), recent_, found->second);
  return found->second->kernel;
}

std::shared_ptr<const Kernel> KernelCache::Find(const std::string& key) {
  const std::lock_guard lock(mutex_);
  return Use(key);
}

KernelCache::Result KernelCache::Get(const std::string& key, absl::FunctionRef<Result()> load) {
  std::list<Entry> evicted;  // Unloading is slow, so this outlives the lock.
  std::unique_lock lock(mutex_);
  if (std::shared_ptr<const Kernel> kernel = Use(key)) return kernel;
  if (const auto found = loading_.find(key); found != loading_.end()) {
    const std::shared_future<Result> pending = found->second;
    lock.unlock();
    return pending.get();
  }

  std::promise<Result> promise;
  loading_.emplace(key, promise.get_future());
  lock.unlock();
  Result result = load();
  promise.set_value(result);

  lock.lock();
  loading_.erase(key);
  if (!result.ok()) return result;
  recent_.push_front({key, *result});
  loaded_.emplace(recent_.front().key, recent_.begin());
  if (recent_.size() > capacity_) {
    loaded_.erase(recent_.back().key);
    evicted.splice(evicted.end(), recent_, std::prev(recent_.end()));
  }
  return result;
}

}  // namespace arrayd::kernels::cuda
