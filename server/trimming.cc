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
  for (memory::Pool* pool : places.OpenPools()) {
    pool->Trim();
    pool->device().Trim();
  }
  return due_ = kNever;
}

}  // namespace arrayd::server
