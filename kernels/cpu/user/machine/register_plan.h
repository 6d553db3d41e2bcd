#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "kernels/cpu/user/lanes/lane_code.h"

// How lane code lies in a processor's registers. Machine code takes a *group* of elements at once.
// A varying value is then several vectors, its *pieces*, whose work does not wait for each other.
namespace arrayd::kernels::cpu::user {

struct Geometry {
  int group() const { return is_one_element ? 1 : lanes * pieces; }

  int vector_bytes;  // Of the processor.
  bool has_mask_registers;
  bool is_one_element;
  int lanes;  // Of a piece.
  int pieces;
};
Geometry GeometryFor(const LaneCode& code, const Form& form);

enum class Bank : uint8_t { kGeneral, kVector, kMask };
// For each bank, the numbers of the registers that values may have.
using FreeRegisters = std::array<std::vector<int>, 3>;

struct RegisterPlan {
  // An instruction for one piece. Calls and jumps take all pieces at once.
  struct Step {
    int instruction;
    int piece;
    bool ends_first_input = false;  // Nothing reads that later.
    std::vector<int> saved;         // For a kCall: the homes whose registers outlast it.
  };

  // Of a piece, or of a value that does not vary.
  struct Home {
    bool in_register() const { return number >= 0; }

    Bank bank;
    model::DType dtype;
    int number = -1;
    int offset = 0;  // In the frame, whether or not it has a register.
  };

  const Home& HomeOf(ValueId value, int piece) const {
    const bool has_pieces = first_homes[value + 1] - first_homes[value] > 1;
    return homes[first_homes[value] + (has_pieces ? piece : 0)];
  }

  std::vector<Step> steps;
  std::vector<Home> homes;
  std::vector<int> first_homes;  // For each value, and one more.
  int frame_bytes = 0;
};

// A target may share a register with an input of its instruction.
RegisterPlan PlanRegisters(const LaneCode& code, const Geometry& geometry,
                           const FreeRegisters& free);

}  // namespace arrayd::kernels::cpu::user
