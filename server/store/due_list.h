#pragma once

#include <chrono>
#include <condition_variable>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <stop_token>

namespace arrayd::store {

// Keys that each fall due at some time. One that has been taken is not given out again until it is
// done. Thread-safe.
template <class Key>
class DueList {
 public:
  using Clock = std::chrono::steady_clock;

  // Does not put off a key that is listed already.
  void Add(const Key& key, Clock::duration delay) {
    const Clock::time_point due = Clock::now() + delay;
    const std::lock_guard lock(mutex_);
    const auto [entry, is_new] = due_.try_emplace(key, due);
    if (!is_new && entry->second <= due) return;
    entry->second = due;
    Changed();
  }

  // Nothing once `stop` is requested.
  std::optional<Key> Take(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (!stop.stop_requested()) {
      auto first = due_.end();
      for (auto entry = due_.begin(); entry != due_.end(); ++entry) {
        if (!taken_.contains(entry->first) &&
            (first == due_.end() || entry->second < first->second))
          first = entry;
      }
      const auto has_changed = [&, seen = changes_] { return changes_ != seen; };
      if (first == due_.end()) {
        changed_.wait(lock, stop, has_changed);
      } else if (const Clock::time_point due = first->second; due > Clock::now()) {
        changed_.wait_until(lock, stop, due, has_changed);
      } else {
        return *taken_.insert(due_.extract(first).key()).first;
      }
    }
    return std::nullopt;
  }

  // It is next due no sooner than after `rest`.
  void Done(const Key& key, Clock::duration rest) {
    const std::lock_guard lock(mutex_);
    taken_.erase(key);
    if (const auto entry = due_.find(key); entry != due_.end()) {
      entry->second = std::max(entry->second, Clock::now() + rest);
    }
    Changed();
  }

 private:
  void Changed() {
    ++changes_;
    changed_.notify_all();
  }

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::map<Key, Clock::time_point> due_;
  std::set<Key> taken_;
  int64_t changes_ = 0;
};

}  // namespace arrayd::store
