#include "kernels/cuda/compiler/kernel_cache.h"

namespace arrayd::kernels::cuda {

KernelCache::Result KernelCache::Get(const std::string& key, absl::FunctionRef<Result()> load) {
  std::list<Entry> evicted;  // Unloading is slow, so this outlives the lock.
  std::unique_lock lock(mutex_);
  if (const auto found = loaded_.find(key); found != loaded_.end()) {
    recent_.splice(recent_.begin(), recent_, found->second);
    return found->second->kernel;
  }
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
