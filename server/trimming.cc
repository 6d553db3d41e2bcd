#include "server/trimming.h"

#include <malloc.h>

namespace arrayd::server {
namespace {

using Clock = std::chrono::steady_clock;

constexpr Clock::time_point kNever = Clock::time_point::max();
constexpr std::chrono::seconds kTrimInterval{5};

}  // namespace

Clock::time_point HeapTrimmer::Tend(bool busy) {
  if (Clock::now() >= due_) {
    malloc_trim(0);
    due_ = kNever;
  }
  if (busy && due_ == kNever) due_ = Clock::now() + kTrimInterval;
  return due_;
}

Clock::time_point DeviceTrimmer::Tend(bool busy, const memory::Places& places) {
  if (busy) due_ = Clock::now() + kTrimInterval;
  if (Clock::now() < due_) return due_;
  bool is_done = true;
  for (memory::Pool* pool : places.OpenPools()) {
    pool->DropCached();
    pool->Trim();
    pool->device().Trim();
    // Released arrays that a kernel still uses.
    is_done &= pool->usage().cached == 0;
  }
  malloc_trim(0);
  if (!is_done) return due_ = Clock::now() + kTrimInterval;
  return due_ = kNever;
}

}  // namespace arrayd::server
