#pragma once

#include <bit>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "proto/model/operation.h"

namespace arrayd::client {

// A set of handles, a bit each. Most come and go within the latest word, and so cost no look-up.
class HeldHandles {
 public:
  // It is greater than any before.
  void Add(model::Handle handle) {
    if (handle / kWordBits != latest_index_) MoveOn(handle / kWordBits);
    latest_ |= BitOf(handle);
  }

  void Remove(model::Handle handle) {
    if (handle / kWordBits == latest_index_) {
      latest_ &= ~BitOf(handle);
    } else if (const auto word = older_.find(handle / kWordBits); word != older_.end()) {
      word->second &= ~BitOf(handle);
      if (word->second == 0) older_.erase(word);
    }
  }

  std::vector<model::Handle> TakeAll() {
    MoveOn(latest_index_);
    std::vector<model::Handle> handles;
    for (auto [index, word] : std::exchange(older_, {})) {
      for (; word != 0; word &= word - 1)
        handles.push_back(index * kWordBits + std::countr_zero(word));
    }
    return handles;
  }

 private:
  static constexpr uint64_t kWordBits = 64;

  static uint64_t BitOf(model::Handle handle) { return uint64_t{1} << (handle % kWordBits); }
  void MoveOn(uint64_t index) {
    if (latest_ != 0) older_[latest_index_] = latest_;
    latest_ = 0;
    latest_index_ = index;
  }

  uint64_t latest_ = 0;
  uint64_t latest_index_ = 0;
  absl::flat_hash_map<uint64_t, uint64_t> older_;
};

}  // namespace arrayd::client
