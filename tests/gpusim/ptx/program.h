// A kernel in the form that runs: its calls inlined and each instruction bound to a handler.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tests/gpusim/device_limits.h"
#include "tests/gpusim/ptx/syntax.h"

namespace arrayd::gpusim {

using LaneMask = uint32_t;
inline constexpr LaneMask kAllLanes = ~LaneMask{0};

// One register of a warp. A reader uses only as many low bits as its type has.
struct Row {
  alignas(64) uint64_t lane[kWarpSize];
};

struct Operand {
  uint32_t row : 31 = 0;
  bool is_constant : 1 = false;
};

// The first rows of every kernel: results nobody wants, the carry flag, and the temporaries that
// join the steps of one PTX instruction.
inline constexpr Operand kDiscard{0};
inline constexpr Operand kCarry{1};
inline constexpr uint32_t kFirstTemporary = 2;
inline constexpr uint32_t kFirstDeclaredRow = 34;

struct Warp;
struct Instruction;
using Handler = void (*)(Warp& warp, const Instruction& instruction, LaneMask lanes);

enum class Flow : uint8_t {
  kNext,
  // May be waiting for another thread's store, so others get a turn.
  kPoll,
  kBranch,
  kExit,
  // Waits for the lanes that src[0] names, offers them src[1], and then runs the handler.
  kCollective,
  // Barrier src[0] for src[1] threads (0: all), voting src[2]. Any handler runs on release.
  kBarrier,
  kBarrierArrive,
};

struct Instruction {
  Handler run = nullptr;
  Flow flow = Flow::kNext;
  bool guarded = false;
  bool guard_negated = false;
  // Set on the first step of each PTX instruction, for the counters.
  bool counted = false;
  Operand guard;
  Operand dst[4];
  Operand src[5];
  uint32_t target = 0;
  // Barriers: every lane of the warp must come through this same instruction.
  bool aligned = false;

  // Memory accesses are at (src[0] + offset) & address_mask.
  Space space = Space::kGeneric;
  uint8_t elements = 1;
  uint64_t offset = 0;
  uint64_t address_mask = ~uint64_t{0};

  // For directed rounding, `run` calls `rounded` under this <cfenv> mode.
  int rounding = 0;
  Handler rounded = nullptr;

  SourceLine source;
};

// Every shared, local and parameter variable has a window of addresses to itself, so an overrun
// cannot land in its neighbour. Window i starts at (i + 1) << kWindowShift, within 32 bits.
inline constexpr int kWindowShift = 19;
// Added to such an address to make it generic.
inline constexpr uint64_t kGenericWindows = uint64_t{1} << 56;

struct Window {
  std::string_view name;
  // kParam only for a kernel's parameters: those of a call are local.
  Space space = Space::kLocal;
  // The launch gives the size.
  bool is_dynamic = false;
  uint32_t address = 0;
  uint32_t size = 0;
  // Where it is stored within its space.
  uint32_t offset = 0;
};

struct Program {
  std::string name;
  std::vector<Instruction> code;
  std::vector<Row> constants;
  // The first `parameter_count` are the kernel's parameters.
  std::vector<Window> windows;
  uint32_t parameter_count = 0;
  uint32_t register_rows = kFirstDeclaredRow;
  uint32_t parameter_bytes = 0;
  uint32_t shared_bytes = 0;
  uint32_t local_bytes = 0;
  uint32_t stack_bytes =
      0;  // Of those, without the calls' parameters, which a GPU has in registers.
  uint32_t max_threads = kMaxThreadsPerBlock;
  std::vector<uint64_t> required_block;
};

// Lays out `code` so that running the lanes with the lowest address first makes them reconverge
// as early as they can. The last instruction must not fall through.
std::vector<Instruction> OrderForReconvergence(const std::vector<Instruction>& code);

}  // namespace arrayd::gpusim
