#pragma once

// Counts the nonzero bytes of each segment, or lists an entry for each. The generated source
// defines Entry, its Word, and kListsElements, without which an entry is a position.
namespace arrayd::kernels::cuda {

ARRAYD_HD Entry EntryFor(const NonzeroWork& work, Field position) {
  if constexpr (kListsElements) return *At<Entry>(work.source + position * work.stride);
  return {{Word(position)}};
}

extern "C" __global__ void __launch_bounds__(kBlockThreads, 1) Kernel(const NonzeroWork work) {
  constexpr int kUnroll = 8;
  const UInt32 lane = threadIdx.x % kWarpThreads;
  const bool lists = work.entries != 0;
  Field* totals = At<Field>(work.totals);

#pragma unroll 1
  for (Field segment = work.tasks.first + ThreadInGrid() / kWarpThreads; segment < work.tasks.end;
       segment += ThreadsInGrid() / kWarpThreads) {
    const Field start = segment * work.segment_length;
    const Field stop = Least(start + work.segment_length, work.length);
    Field found = lists && segment > 0 ? totals[segment - 1] : 0;
    // Nothing beyond this number is listed, so neither pass needs to look further.
    const Field enough = lists ? Least(totals[segment], work.count) : work.count;
#pragma unroll 1
    for (Field first = start; first < stop && found < enough; first += kUnroll * kWarpThreads) {
      UInt8 bytes[kUnroll];
#pragma unroll
      for (int u = 0; u < kUnroll; ++u) {
        const Field at = first + u * kWarpThreads + lane;
        bytes[u] = at < stop ? At<UInt8>(work.mask)[at] : 0;
      }
#pragma unroll
      for (int u = 0; u < kUnroll; ++u) {
        const UInt32 votes = __ballot_sync(~0U, bytes[u] != 0);
        const Field rank = found + __popc(votes & ((1U << lane) - 1));
        if (lists && bytes[u] != 0 && rank < enough) {
          At<Entry>(work.entries)[rank] = EntryFor(work, first + u * kWarpThreads + lane);
        }
        found += __popc(votes);
      }
    }
    if (!lists && lane == 0) totals[segment] = found;
  }
}

}  // namespace arrayd::kernels::cuda
