// Steps a warp. Each lane has its own program counter, as on Volta and later; the runnable lanes
// with the lowest one run together, which OrderForReconvergence makes a sound rule.

#include "tests/gpusim/ptx/warp.h"

#include <algorithm>

namespace arrayd::gpusim {
namespace {

constexpr uint32_t kNoOtherLanes = UINT32_MAX;
constexpr int kLoopIterationsPerTurn = 1024;
constexpr uint32_t kPollsBeforeParking = 64;
constexpr int kOddsOfYieldingAtPoll = 4;

LaneMask PassGuard(const Warp& warp, const Instruction& in) {
  const uint64_t* guard = warp.Read(in.guard);
  // Masking a table, rather than shifting by the lane, lets this vectorize everywhere.
  static constexpr Row kBits = [] {
    Row bits;
    for (int lane = 0; lane < kWarpSize; ++lane) bits.lane[lane] = uint64_t{1} << lane;
    return bits;
  }();
  uint64_t passed = 0;
  for (int lane = 0; lane < kWarpSize; ++lane) passed |= -(guard[lane] & 1) & kBits.lane[lane];
  return in.guard_negated ? ~passed : passed;
}

void SetPc(Warp& warp, LaneMask lanes, uint32_t pc) {
  if (lanes == kAllLanes) {
    std::fill_n(warp.pc, kWarpSize, pc);
  } else {
    ForEachLane(lanes, [&](int lane) { warp.pc[lane] = pc; });
  }
}

LaneMask LanesAt(const Warp& warp, LaneMask among, uint32_t pc) {
  LaneMask lanes = 0;
#pragma GCC unroll 32
  for (int lane = 0; lane < kWarpSize; ++lane) lanes |= LaneMask{warp.pc[lane] == pc} << lane;
  return lanes & among;
}

uint32_t LowestPc(const Warp& warp, LaneMask among) {
  uint32_t lowest = kNoOtherLanes;
  ForEachLane(among, [&](int lane) { lowest = std::min(lowest, warp.pc[lane]); });
  return lowest;
}

// Lanes meet if they name the same mask at the same kind of instruction, wherever that is.
void ReleaseCollectives(Warp& warp) {
  for (LaneMask unchecked = warp.at_collective; unchecked != 0;) {
    const int leader = std::countr_zero(unchecked);
    const Handler kind = warp.code[warp.pc[leader]].run;
    LaneMask met = 0;
    ForEachLane(unchecked, [&](int lane) {
      if (warp.members[lane] == warp.members[leader] && warp.code[warp.pc[lane]].run == kind) {
        met |= LaneBit(lane);
      }
    });
    unchecked &= ~met;
    if (met == (warp.members[leader] & warp.live)) {
      warp.at_collective &= ~met;
      warp.Resume(met);
    }
  }
}

void ArriveAtCollective(Warp& warp, const Instruction& in, LaneMask lanes) {
  const uint64_t* members = warp.Read(in.src[0]);
  const uint64_t* offered = warp.Read(in.src[1]);
  ForEachLane(lanes, [&](int lane) {
    warp.members[lane] = members[lane];
    warp.offered[lane] = offered[lane];
    if ((warp.members[lane] & LaneBit(lane)) == 0) {
      warp.Raise(in, lane,
                 {CUDA_ERROR_ILLEGAL_INSTRUCTION,
                  Format("lane %d is not in its own mask 0x%08x", lane, warp.members[lane])});
    }
  });
  warp.runnable &= ~lanes;
  warp.at_collective |= lanes;
  ReleaseCollectives(warp);
}

void ArriveAtBarrier(Warp& warp, const Instruction& in, LaneMask lanes) {
  const int leader = std::countr_zero(lanes);
  const uint32_t id = warp.Read(in.src[0])[leader];
  const uint32_t expected = warp.Read(in.src[1])[leader];
  if (id >= kBarriersPerBlock || expected % kWarpSize != 0) {
    warp.Raise(in, leader,
               {CUDA_ERROR_ILLEGAL_INSTRUCTION,
                Format("there is no barrier %u for %u threads", id, expected)});
  }
  const LaneMask earlier = warp.at_barrier[id];
  if (in.aligned && LanesAt(warp, earlier, warp.pc[leader]) != earlier) {
    warp.Raise(in, leader,
               {CUDA_ERROR_ILLEGAL_INSTRUCTION,
                "divergent barrier: other lanes of the warp wait at another instruction"});
  }
  Barrier& barrier = warp.block->barriers[id];
  barrier.expected = expected;
  barrier.arrived += std::popcount(lanes);
  if (in.run != nullptr) {
    const uint64_t* votes = warp.Read(in.src[2]);
    ForEachLane(lanes, [&](int lane) { barrier.votes += votes[lane] & 1; });
  }
  warp.block->barriers_in_use |= 1U << id;
  if (in.flow == Flow::kBarrier) {
    warp.runnable &= ~lanes;
    warp.at_barrier[id] |= lanes;
  } else {
    warp.Resume(lanes);
  }
  warp.block->ReleaseBarriers();
}

void Exit(Warp& warp, LaneMask lanes) {
  warp.live &= ~lanes;
  warp.runnable &= ~lanes;
  warp.block->live_threads -= std::popcount(lanes);
  ReleaseCollectives(warp);
  warp.block->ReleaseBarriers();
}

// Runs the lanes that are furthest behind until they split, wait, or catch up with others.
// Returns false when the warp's turn is over.
bool RunGroup(Warp& warp, int& iterations_left) {
  if ((warp.runnable & ~warp.parked) == 0) warp.parked = 0;
  const LaneMask candidates = warp.runnable & ~warp.parked;
  uint32_t pc = LowestPc(warp, candidates);
  const LaneMask group = LanesAt(warp, candidates, pc);
  const uint32_t next_group = LowestPc(warp, candidates & ~group);
  const int group_size = std::popcount(group);
  Grid& grid = *warp.grid;

  while (pc < next_group) {
    const Instruction& in = warp.code[pc++];
    const LaneMask lanes = in.guarded ? group & PassGuard(warp, in) : group;
    grid.counters.thread_instructions += in.counted ? group_size : 0;
    grid.clock += in.counted ? kWarpSize : 0;
    if (lanes == 0) continue;
    if (in.flow == Flow::kNext) {
      in.run(warp, in, lanes);
    } else if (in.flow == Flow::kBranch) {
      if (in.target < pc) {
        --iterations_left;
        if (++grid.loop_iterations > grid.launch.watchdog) {
          warp.Raise(in, std::countr_zero(lanes),
                     {CUDA_ERROR_LAUNCH_TIMEOUT, "the loop outlasted GPUSIM_WATCHDOG"});
        }
      }
      if (lanes != group) {
        SetPc(warp, group & ~lanes, pc);
        SetPc(warp, lanes, in.target);
        return iterations_left > 0;
      }
      pc = in.target;
      if (iterations_left <= 0) break;
    } else if (in.flow == Flow::kPoll) {
      in.run(warp, in, lanes);
      if (group != warp.runnable && ++warp.divergent_polls % kPollsBeforeParking == 0) {
        warp.parked |= group;
        break;
      }
      if (grid.random.OneIn(kOddsOfYieldingAtPoll)) {
        iterations_left = 0;
        break;
      }
    } else {
      SetPc(warp, group & ~lanes, pc);
      SetPc(warp, lanes, pc - 1);
      if (in.flow == Flow::kExit) {
        Exit(warp, lanes);
      } else if (in.flow == Flow::kCollective) {
        ArriveAtCollective(warp, in, lanes);
      } else {
        ArriveAtBarrier(warp, in, lanes);
        // The last warp to arrive must not always be the first to leave.
        return false;
      }
      return true;
    }
  }
  SetPc(warp, group, pc);
  return iterations_left > 0;
}

}  // namespace

Warp::Stop Warp::Run() {
  int iterations_left = kLoopIterationsPerTurn;
  while (runnable != 0 && RunGroup(*this, iterations_left)) {
  }
  return iterations_left > 0 ? Stop::kBlocked : Stop::kYielded;
}

void Warp::Resume(LaneMask lanes) {
  runnable |= lanes;
  while (lanes != 0) {
    const uint32_t at = pc[std::countr_zero(lanes)];
    const LaneMask group = LanesAt(*this, lanes, at);
    if (code[at].run != nullptr) code[at].run(*this, code[at], group);
    SetPc(*this, group, at + 1);
    lanes &= ~group;
  }
}

Dim3 Warp::ThreadIndex(int lane) const {
  const Dim3& size = grid->launch.block;
  const uint32_t thread = first_thread + lane;
  if (thread < size[0]) return {thread, 0, 0};
  return {thread % size[0], thread / size[0] % size[1], thread / size[0] / size[1]};
}

void Warp::Raise(const Instruction& in, int lane, const Fault& fault) const {
  const Dim3 thread = ThreadIndex(lane);
  Fail(fault.code, "kernel %s, %s, block (%u,%u,%u), thread (%u,%u,%u): %s",
       grid->launch.program->name.c_str(), in.source.Describe().c_str(), block->index[0],
       block->index[1], block->index[2], thread[0], thread[1], thread[2], fault.message.c_str());
}

void Block::ReleaseBarriers() {
  for (uint32_t unchecked = barriers_in_use; unchecked != 0; unchecked &= unchecked - 1) {
    const int id = std::countr_zero(unchecked);
    Barrier& barrier = barriers[id];
    if (barrier.arrived < (barrier.expected != 0 ? barrier.expected : live_threads)) continue;
    released = barrier;
    barrier = {};
    barriers_in_use &= ~(1U << id);
    for (Warp& warp : warps) {
      warp.Resume(warp.at_barrier[id]);
      warp.at_barrier[id] = 0;
    }
  }
}

}  // namespace arrayd::gpusim
