#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "kernels/cpu/user/engine.h"

namespace arrayd::kernels::cpu::user {

// The start of machine code's frame. The inputs follow it, and then the values. A function's
// constants are among those inputs, so none of a client's bytes is in an executable page.
struct MachineState {
  struct alignas(kLineBytes) Block {
    std::array<uint64_t, kBlock> elements;
  };

  // Counts steps down, and the code pauses when it is negative. So it does for `tolls`.
  int64_t fuel;
  int64_t tolls;
  int64_t fuel_before_group;
  int64_t position;  // Of the group in the tile.
  int64_t count;
  int64_t zero;
  const void* resume;  // Null at the start of a tile.
  // Of a fault.
  int32_t statement;
  int32_t axis;
  int64_t index;

  std::array<Source, model::kMaxArity> sources;
  std::array<std::byte*, kMostStreams> streams;
  // What a loop reads, and then what it writes.
  std::array<Block, model::kMaxArity + 1> blocks;

  // The registers during a pause.
  std::array<std::array<std::byte, kLineBytes>, 32> vectors;
  std::array<uint64_t, 16> generals;
  std::array<uint64_t, 8> masks;
};

// A function of the System V convention.
using MachineEntry = Engine::Outcome (*)(MachineState* frame);

}  // namespace arrayd::kernels::cpu::user
