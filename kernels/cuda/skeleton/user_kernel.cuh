#pragma once

// A user's function for each position. The generated source defines Evaluate, which runs one
// element from a Stage, and returns the next.
namespace arrayd::kernels::cuda {

ARRAYD_HD void RunToTheEnd(const UserWork& work, const UserBindings& bindings) {
  Thread unused = {};
#pragma unroll 1
  for (Field i = work.tasks.first + ThreadInGrid(); i < work.tasks.end; i += ThreadsInGrid()) {
    Evaluate(work, bindings, i, kRunning, unused);
  }
}

// Every slice has the same grid, in which each thread has its own positions and its own frame.
// Blocks are numbered as they arrive, so the elements that get most of one slice get most of the
// next too, and an endless one meets its limit soon.
ARRAYD_HD void RunForASlice(const UserWork& work, const UserBindings& bindings) {
  constexpr unsigned kWarp = ~0U;
  Rendezvous* const rendezvous = At<Rendezvous>(work.rendezvous);
  __shared__ UInt32 block, began, may_start;
  if (threadIdx.x == 0) block = atomicAdd(&rendezvous->blocks, 1U);
  __syncthreads();

  Thread thread = {At<Field>(work.frames) + Field(block) * (kFrameWords * kBlockThreads) +
                   threadIdx.x};
  Field position = Field(block) * kBlockThreads + threadIdx.x;
  UInt32 stage = kRunning;
  if (work.resumes == 0) {
    thread.Begin(work);
  } else {
    const Field both = thread.Word(0);
    stage = UInt32(both);
    thread.fuel = Int32(both >> 32);
    if (stage != kRetired) {
      position = thread.Word(1);
      thread.reserve = thread.Word(2);
    }
  }
  if (!__syncthreads_or(stage != kRetired)) return;

  // The first block with work starts the clock, and always does some.
  if (threadIdx.x == 0) {
    const UInt32 now = max(Now(), 1U);
    const UInt32 earlier = atomicCAS(&rendezvous->began, 0U, now);
    thread.began = began = earlier == 0 ? now : earlier;
    may_start = earlier == 0 || !thread.IsLate(work);
  }
  __syncthreads();
  thread.began = began;

  // A warp takes up its next elements together, so that they stay neighbours.
  bool goes_on = __all_sync(kWarp, stage != kRetired && may_start != 0);
#pragma unroll 1
  while (goes_on) {
    if (position >= work.tasks.end) stage = kWaiting;
    if (stage != kWaiting) stage = Evaluate(work, bindings, position, stage, thread);
    if (__any_sync(kWarp, stage != kWaiting)) break;
    position += ThreadsInGrid();
    stage = position / kWarpThreads * kWarpThreads < work.tasks.end ? kRunning : kRetired;
    thread.Begin(work);
    goes_on = __all_sync(kWarp, stage == kRunning && !thread.IsLate(work));
  }

  thread.SetWord(0, Field(UInt32(thread.fuel)) << 32 | stage);
  if (stage != kRetired) {
    thread.SetWord(1, position);
    thread.SetWord(2, thread.reserve);
  }
  const bool unfinished = __syncthreads_or(stage != kRetired);
  if (threadIdx.x != 0) return;
  if (unfinished) At<SliceReport>(work.report)->unfinished = 1;
  // The host puts a fault there.
  if (block == 0 && work.status != 0) *At<Field>(work.status) = 0;
}

extern "C" __global__ void __launch_bounds__(kBlockThreads, 1)
    Kernel(const __grid_constant__ UserWork work, const __grid_constant__ UserBindings bindings) {
  if constexpr (kFrameWords > 0) {
    RunForASlice(work, bindings);
  } else {
    RunToTheEnd(work, bindings);
  }
}

}  // namespace arrayd::kernels::cuda
