#pragma once

#include <cstdint>
#include <memory>

#include "kernels/cpu/program/schedule.h"
#include "kernels/cpu/routines/blas.h"
#include "kernels/cpu/runtime/thread_pool.h"
#include "kernels/device.h"

namespace arrayd::kernels::cpu {

// A call that would queue more than this blocks.
inline constexpr int kMaxQueuedTasks = 256;
inline constexpr int64_t kMaxQueuedUploadBytes = 16 << 20;

// Short work runs in the caller while the stream is idle. The rest goes to a thread of the stream's
// own, started when first needed. `blas` may be null.
std::unique_ptr<Stream> MakeStream(ScheduleCache& schedules, ThreadPool& pool, const Blas* blas,
                                   std::shared_ptr<Share> share);

}  // namespace arrayd::kernels::cpu
