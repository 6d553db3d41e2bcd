#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <vector>

#include "kernels/cpu/loops/loops.h"
#include "kernels/cpu/routines/sort_key.h"
#include "kernels/cpu/routines/sort_words.h"
#include "kernels/cpu/runtime/kernel.h"
#include "kernels/cpu/runtime/tiling.h"

// Dealing a long row into buckets, which threads can then sort apart.
namespace arrayd::kernels::cpu {

inline constexpr int64_t kSortTaskPoints = 16 << 10;
inline constexpr int64_t kBucketPoints = 32 << 10;
inline constexpr int64_t kEnoughBuckets = 16;
inline constexpr int64_t kMaxBuckets = 1024;
inline constexpr int64_t kMaxChunks = 256;
inline constexpr int64_t kSamplesPerBucket = 16;
inline constexpr int64_t kKeysAtOnce = 256;

// How a long row is cut up: into chunks of its source, which are dealt into buckets of its target.
struct Dealing {
  explicit Dealing(int64_t length)
      : length(length),
        buckets(static_cast<int64_t>(std::bit_floor<uint64_t>(
            std::clamp(length / kBucketPoints, std::min(length / kSortTaskPoints, kEnoughBuckets),
                       kMaxBuckets)))),
        step(std::max(kSortTaskPoints, DivideRoundingUp(length, kMaxChunks))),
        chunks(DivideRoundingUp(length, step)) {}

  // Calls task(chunk, begin, end) over the whole row, for the slices of each chunk in order.
  void Run(const Crew& crew, absl::FunctionRef<void(int64_t, int64_t, int64_t)> task) const {
    for (int64_t done = 0; done < step && !crew.cancelled; done += kSliceWords) {
      crew.Run(chunks, [&](int64_t chunk) {
        const int64_t begin = chunk * step + done;
        task(chunk, begin, std::min({begin + kSliceWords, (chunk + 1) * step, length}));
      });
    }
  }

  int64_t length;
  int64_t buckets;
  int64_t step;
  int64_t chunks;
};

// Ranges of keys that share out some sorted samples evenly. Their number is a power of two.
template <class U>
class Buckets {
 public:
  explicit Buckets(const std::vector<U>& samples)
      : count_(samples.size() / kSamplesPerBucket),
        bounds_(count_ + 1, KeyCode<U>::kAll),
        tree_(count_ + kLineBytes / sizeof(U)),
        descend_(std::get<KeyLoops<U>>(FindKeyLoops()).descend) {
    // Bounds rise strictly, which gives a common key a bucket of its own.
    bounds_[0] = 0;
    for (size_t i = 1; i < count_ && bounds_[i - 1] < KeyCode<U>::kAll; ++i) {
      bounds_[i] = std::max<U>(samples[i * kSamplesPerBucket], bounds_[i - 1] + 1);
    }
    for (size_t node = 1; node < count_; ++node) {
      const size_t level = std::bit_floor(node);
      tree_[node] = bounds_[(2 * (node - level) + 1) * count_ / (2 * level)];
    }
  }

  // The keys of bucket i lie from Bound(i) to Bound(i + 1).
  U Bound(int64_t i) const { return bounds_[i]; }

  // Keys go down the tree several at a time, so that none waits for its own last load.
  void Find(const std::array<U, kKeysAtOnce>& keys,
            std::array<uint16_t, kKeysAtOnce>& buckets) const {
    if (descend_ != nullptr)
      return descend_(tree_.data(), count_, keys.data(), buckets.data(), kKeysAtOnce);
    constexpr int kAbreast = 8;
    for (int64_t first = 0; first < kKeysAtOnce; first += kAbreast) {
      std::array<size_t, kAbreast> nodes = {1, 1, 1, 1, 1, 1, 1, 1};
      for (size_t level = 1; level < count_; level *= 2) {
#pragma GCC unroll 8
        for (int i = 0; i < kAbreast; ++i) {
          nodes[i] = 2 * nodes[i] + 1 - (keys[first + i] < tree_[nodes[i]]);
        }
      }
#pragma GCC unroll 8
      for (int i = 0; i < kAbreast; ++i) buckets[first + i] = nodes[i] - count_;
    }
  }

 private:
  size_t count_;
  std::vector<U> bounds_;
  std::vector<U> tree_;  // The inner bounds as a binary heap, whose root is node 1.
  decltype(KeyLoops<U>::descend) descend_;
};

}  // namespace arrayd::kernels::cpu
