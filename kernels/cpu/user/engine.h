#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "kernels/cpu/runtime/tiling.h"
#include "kernels/cpu/user/lanes/lane_code.h"

namespace arrayd::kernels::cpu::user {

constexpr int64_t RoundUp(int64_t count, int64_t unit) {
  return DivideRoundingUp(count, unit) * unit;
}

// Some consecutive elements on their way through an engine.
struct Tile {
  const uint64_t* inputs = nullptr;  // As LaneCode::inputs lists them.
  std::array<std::byte*, kMostStreams> streams;
  int64_t count = 0;       // A multiple of the engine's group.
  int64_t most_steps = 0;  // Beyond which the lanes that go in step are in doubt.

  // The engine's own. Both start as zero.
  uintptr_t place = 0;
  int64_t steps = 0;

  uint64_t fault = 0;  // An ir::FaultWord.
};

// Runs lane code a slice at a time, on any thread. Thread-safe.
class Engine {
 public:
  enum class Outcome : uint8_t {
    kDone,
    kPaused,  // After some microseconds, and at worst about a millisecond.
    kFault,
    // The bound on the lanes' steps is too high, so the tile needs code that counts exactly.
    kInDoubt,
  };

  struct Needs {
    int64_t group = 1;        // How many elements it takes at once.
    int64_t bite = 1;         // A multiple of that. Fewer elements take as long.
    int64_t most_points = 0;  // In a tile.
    int64_t frame_bytes = 0;
    int64_t own_bytes = 0;
  };

  virtual ~Engine() = default;

  const Needs& needs() const { return needs_; }

  // `frame` is aligned to a cache line, and is the same until the tile has ended.
  virtual Outcome Run(Tile& tile, std::byte* frame) const = 0;

 protected:
  Needs needs_;
};

// The sum of Instruction::toll at which an engine pauses.
inline constexpr int kTollPerSlice = 600;

// For code whose target is kLoops. It takes the instructions.
std::unique_ptr<const Engine> Interpret(LaneCode& code, const Form& form, GiveWay give_way);
// For the other targets. Null if the code is too large, or the system lets no process make code.
std::unique_ptr<const Engine> Assemble(const LaneCode& code, const Form& form, GiveWay give_way);

}  // namespace arrayd::kernels::cpu::user
