// The state of a running kernel, as instruction handlers see it.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "tests/gpusim/gpusim.h"
#include "tests/gpusim/ptx/launch.h"
#include "tests/gpusim/ptx/program.h"
#include "tests/gpusim/random.h"

namespace arrayd::gpusim {

template <class Visit>
void ForEachLane(LaneMask lanes, Visit visit) {
  for (; lanes != 0; lanes &= lanes - 1) visit(std::countr_zero(lanes));
}

inline LaneMask LaneBit(int lane) { return LaneMask{1} << lane; }

struct Grid {
  Launch& launch;
  GlobalMemory& memory;
  Random random;
  GpusimCounters counters = {};
  // Since a block last ended.
  uint64_t loop_iterations = 0;
  // What %globaltimer_lo shows. Each launch starts it anywhere, so that it also wraps around.
  uint32_t clock = static_cast<uint32_t>(launch.seed);
};

struct Barrier {
  uint32_t arrived = 0;
  // 0: every thread that has not exited.
  uint32_t expected = 0;
  uint32_t votes = 0;
};

struct Block {
  // Lets go of the threads at each barrier that is complete.
  void ReleaseBarriers();

  Dim3 index = {};
  std::vector<std::byte> shared;
  std::vector<Warp> warps;
  uint32_t live_threads = 0;
  std::array<Barrier, kBarriersPerBlock> barriers = {};
  // Bit i is set while a thread has arrived at barrier i.
  uint32_t barriers_in_use = 0;
  // The barrier being released, for the handlers of bar.red.
  Barrier released;
};

struct Warp {
  enum class Stop : uint8_t { kBlocked, kYielded };

  // Runs until every lane has exited or waits, or until it is another warp's turn.
  Stop Run();

  const uint64_t* Read(Operand operand) const {
    return (operand.is_constant ? constants : registers)[operand.row].lane;
  }
  uint64_t* Write(Operand operand) const { return registers[operand.row].lane; }
  Dim3 ThreadIndex(int lane) const;
  // Fails, naming the kernel, the instruction and the thread.
  [[noreturn]] void Raise(const Instruction& in, int lane, const Fault& fault) const;
  // Runs the handlers of the instructions at which `lanes` wait, and lets them go on.
  void Resume(LaneMask lanes);

  Grid* grid = nullptr;
  Block* block = nullptr;
  uint32_t first_thread = 0;
  const Instruction* code = nullptr;
  const Row* constants = nullptr;
  // Null until the warp first runs. The lanes' local memory follows the registers.
  Row* registers = nullptr;
  std::byte* local = nullptr;

  // Lanes that have not exited, those of them that are not waiting, and those of these that have
  // polled for so long that the others go first.
  LaneMask live = 0;
  LaneMask runnable = 0;
  LaneMask parked = 0;
  uint32_t divergent_polls = 0;
  uint32_t pc[kWarpSize] = {};

  LaneMask at_barrier[kBarriersPerBlock] = {};
  LaneMask at_collective = 0;
  // What each lane brought to the collective it is in.
  LaneMask members[kWarpSize] = {};
  uint64_t offered[kWarpSize] = {};
};

}  // namespace arrayd::gpusim
