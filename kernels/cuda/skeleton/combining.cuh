#pragma once

#include "kernels/cuda/skeleton/access.cuh"
#include "kernels/cuda/skeleton/partial.cuh"

// The steps from which every fold's order of combining is made.
namespace arrayd::kernels::cuda {

// What one thread folds in order: each group on its own, and then that onto the groups before.
template <class Folder>
struct Run {
  using Partial = typename Folder::Partial;

  ARRAYD_HD void Append(Partial next) { open = Folder::Combine(open, next); }

  ARRAYD_HD void StartGroup(Partial next, bool after_two_groups) {
    closed = Total(after_two_groups);
    open = next;
  }

  ARRAYD_HD Partial Total(bool has_two_groups) const {
    return has_two_groups ? Folder::Combine(closed, open) : open;
  }

  Partial closed = {};
  Partial open = {};
};

// The first `live` lanes hold a partial.
template <class Folder, class Partial>
ARRAYD_HD Partial FoldPacket(Packet<Partial> packet, Int32 live) {
#pragma unroll
  for (int distance = 1; distance < kWidth; distance *= 2) {
#pragma unroll
    for (int lane = 0; lane + distance < kWidth; ++lane) {
      if (lane % (2 * distance) == 0 && lane + distance < live) {
        packet.lanes[lane] = Folder::Combine(packet.lanes[lane], packet.lanes[lane + distance]);
      }
    }
  }
  return packet.lanes[0];
}

// Combines neighbours, then neighbouring pairs and so on, over teams of `team` threads, a power of
// two. The first `live` of a team hold a partial, and member 0 gets the result. The whole warp
// calls this.
template <class Folder, class Partial>
ARRAYD_HD Partial FoldTeam(Partial partial, UInt32 member, UInt32 team, UInt32 live) {
#pragma unroll 1
  for (UInt32 distance = 1; distance < team; distance *= 2) {
    const Partial later = FromLaterThread(partial, distance);
    if (member + distance < live) partial = Folder::Combine(partial, later);
  }
  return partial;
}

}  // namespace arrayd::kernels::cuda
