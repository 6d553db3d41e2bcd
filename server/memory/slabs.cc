#include "server/memory/slabs.h"

#include <algorithm>
#include <iterator>
#include <vector>

#include "proto/model/error.h"

namespace arrayd::memory {
namespace {

// Blocks of up to half a page share a page. Those of up to a quarter of this many share as many.
constexpr int64_t kPagesPerSlab = 16;
// On a small device, such a slab would take too much of it.
constexpr int64_t kLeastSlabsPerLimit = 16;
// A block lies in no slab that exceeds its own choice by more than this share, so a small array
// that lives long never keeps a large slab from going back.
constexpr int64_t kWasteDivisor = 8;

}  // namespace

absl::StatusOr<std::byte*> Slabs::Allocate(int64_t bytes) {
  if (page_bytes_ == 0) return device_.Allocate(bytes);
  if (std::byte* data = Cut(bytes)) return data;
  const int64_t slab_bytes = SlabBytesFor(bytes);
  TrimToFit(slab_bytes);
  absl::StatusOr<std::byte*> data = Grow(slab_bytes, bytes);
  if (!absl::IsResourceExhausted(data.status())) return data;
  Trim();
  return Grow(InPages(bytes), bytes);
}

void Slabs::Free(std::byte* data, int64_t bytes) {
  if (page_bytes_ == 0) return device_.Free(data, bytes);
  const std::lock_guard lock(mutex_);
  Slab& slab = SlabAround(data);
  if (const auto next = slab.gaps.find(data + bytes); next != slab.gaps.end()) {
    bytes += next->second;
    RemoveGap(slab, next->first, next->second);
  }
  if (const auto next = slab.gaps.lower_bound(data); next != slab.gaps.begin()) {
    if (const auto [start, size] = *std::prev(next); start + size == data) {
      RemoveGap(slab, start, size);
      data = start;
      bytes += size;
    }
  }
  AddGap(slab, data, bytes);
}

bool Slabs::Trim() {
  const std::lock_guard trimming(trimming_);
  std::vector<Gap> empty;
  {
    const std::lock_guard lock(mutex_);
    for (const auto& [bytes, gaps] : gaps_) {
      empty.insert(empty.end(), gaps.lower_bound({bytes, nullptr}), gaps.end());
    }
    for (const auto& [bytes, data] : empty) {
      RemoveGap(slabs_.at(data), data, bytes);
      slabs_.erase(data);
      held_ -= bytes;
    }
  }
  for (const auto& [bytes, data] : empty) device_.Free(data, bytes);
  return !empty.empty();
}

void Slabs::TrimToFit(int64_t bytes) {
  if (const std::lock_guard lock(mutex_); bytes <= limit_ - held_) return;
  Trim();
}

int64_t Slabs::InPages(int64_t bytes) const {
  return (bytes + page_bytes_ - 1) / page_bytes_ * page_bytes_;
}

int64_t Slabs::SlabBytesFor(int64_t bytes) const {
  const int64_t shared = kPagesPerSlab * page_bytes_;
  const bool shares = bytes > page_bytes_ / 2 && bytes <= shared / 4;
  return shares && shared <= limit_ / kLeastSlabsPerLimit ? shared : InPages(bytes);
}

// From the smallest gap that will do, in the smallest slabs that have one.
std::byte* Slabs::Cut(int64_t bytes) {
  const int64_t choice = SlabBytesFor(bytes);
  const std::lock_guard lock(mutex_);
  const auto end = gaps_.upper_bound(choice + choice / kWasteDivisor);
  for (auto alike = gaps_.lower_bound(bytes); alike != end; ++alike) {
    const auto gap = alike->second.lower_bound({bytes, nullptr});
    if (gap == alike->second.end()) continue;
    const auto [size, data] = *gap;
    Slab& slab = SlabAround(data);
    RemoveGap(slab, data, size);
    AddGap(slab, data + bytes, size - bytes);
    return data;
  }
  return nullptr;
}

absl::StatusOr<std::byte*> Slabs::Grow(int64_t slab_bytes, int64_t bytes) {
  ARRAYD_ASSIGN_OR_RETURN(std::byte* const data, device_.Allocate(slab_bytes));
  const std::lock_guard lock(mutex_);
  held_ += slab_bytes;
  AddGap(slabs_[data] = {slab_bytes}, data + bytes, slab_bytes - bytes);
  return data;
}

Slabs::Slab& Slabs::SlabAround(std::byte* data) {
  return std::prev(slabs_.upper_bound(data))->second;
}

void Slabs::AddGap(Slab& slab, std::byte* data, int64_t bytes) {
  if (bytes == 0) return;
  slab.gaps.emplace(data, bytes);
  gaps_[slab.bytes].emplace(bytes, data);
}

void Slabs::RemoveGap(Slab& slab, std::byte* data, int64_t bytes) {
  slab.gaps.erase(data);
  const auto alike = gaps_.find(slab.bytes);
  alike->second.erase({bytes, data});
  if (alike->second.empty()) gaps_.erase(alike);
}

}  // namespace arrayd::memory
