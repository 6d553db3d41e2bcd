#pragma once

// A program of plain arithmetic as one nest of loops in machine code, which keeps every value in a
// vector register. Its bits are those of the loops in kernels/cpu/loops.

#include <array>
#include <cstdint>
#include <memory>

#include "kernels/arguments.h"

namespace arrayd::kernels::cpu {

inline constexpr int kCompiledVectorBytes = 64;

// What the code depends on beside the program. Sizes, strides, addresses and scalars are arguments.
struct NestForm {
  enum class Rows : uint8_t {
    kOneVector,  // No row has more columns than lanes.
    kShort,
    kAligned,   // A partial vector leads up to the first aligned address of the first store.
    kStreamed,  // The same, and that store goes past the caches.
  };

  // A bit for each load that shows one element in a whole row. Other operands have dense rows.
  uint64_t uniform = 0;
  int lanes = 1;  // 1, 4, 8 or 16.
  Rows rows = Rows::kOneVector;
  bool prefetches = false;

  bool operator==(const NestForm&) const = default;
};

// The arguments of one call, which uses them up. No count is zero.
struct NestCall {
  struct Cursor {
    std::byte* data;
    int64_t row_step;
    int64_t plane_step;  // From one row past the last of a plane.
  };

  int64_t planes;
  int64_t rows;
  int64_t columns;
  const model::Element* scalars;
  std::array<Cursor, ir::kMaxOperands> operands;
};

class MachineCode {
 public:
  virtual ~MachineCode() = default;
  // A fold is left to the caller: its store receives the values to be folded.
  virtual void Run(NestCall& call) const = 0;
};

// Null unless the processor has AVX-512, every step has an instruction, the values fit the
// registers, and the system lets a process make code.
std::unique_ptr<const MachineCode> Compile(const Program& program, const NestForm& form);

}  // namespace arrayd::kernels::cpu
