#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>
#include <vector>

#include "kernels/cpu/loops/elements.h"
#include "kernels/cpu/runtime/tiling.h"
#include "kernels/cpu/user/engine.h"
#include "kernels/cpu/user/lanes/lifetimes.h"
#include "proto/ir/fault.h"

namespace arrayd::kernels::cpu::user {
namespace {

using model::DType;
using Kind = Instruction::Kind;

// A longer tile spreads the cost of each instruction wider, but waits longer for its last lane.
constexpr int64_t kMostBlocks = 4;
constexpr int64_t kFrameBudgetBytes = 64 << 10;
// Every lane of a gather may miss the caches.
constexpr int kGatherToll = 2;

const std::byte* AddressIn(const std::byte* block) {
  return std::bit_cast<const std::byte*>(Read<uintptr_t>(block, 0));
}

bool AnyTrue(const std::byte* bools, int64_t count) {
  for (int64_t word = 0; word < count / 8; ++word) {
    if (Read<uint64_t>(bools, word) != 0) return true;
  }
  return std::any_of(bools + count / 8 * 8, bools + count,
                     [](std::byte each) { return each != std::byte{0}; });
}

template <class Stored, class Held = Stored>
void GatherAs(std::byte* out, const std::byte* base, const std::byte* offsets, int64_t scale,
              int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    // NOLINTNEXTLINE(bugprone-signed-char-misuse): a number.
    const Held value = Read<Stored>(base + Read<int64_t>(offsets, i) * scale, 0);
    Write(out, i, value);
  }
}

auto FindGather(DType stored) {
  // clang-format off
  switch (stored) {
    case DType::kInt8:   return GatherAs<int8_t, int32_t>;
    case DType::kUInt8:  return GatherAs<uint8_t, int32_t>;
    case DType::kInt16:  return GatherAs<int16_t, int32_t>;
    case DType::kUInt16: return GatherAs<uint16_t, int32_t>;
    default:             return model::SizeOf(stored) == 4 ? GatherAs<uint32_t> : GatherAs<uint64_t>;
  }
  // clang-format on
}

// A varying value is an array with an element for each lane. Any other is one block.
class Interpreter final : public Engine {
 public:
  Interpreter(LaneCode& code, const Form& form, GiveWay give_way)
      : instructions_(std::move(code.instructions)), labels_(code.labels) {
    Lifetimes lifetimes(code.values.size());
    for (size_t i = 0; i < instructions_.size(); ++i) {
      Instruction& instruction = instructions_[i];
      lifetimes.Advance(instruction.kind);
      for (const ValueId input : instruction.in) {
        if (input != kNoValue) lifetimes.Mention(input);
      }
      if (instruction.target != kNoValue) lifetimes.Mention(instruction.target);
      if (instruction.kind == Kind::kLabel || instruction.kind == Kind::kLoop) {
        labels_[instruction.number] = i;
      }
      if (instruction.kind == Kind::kGather) instruction.toll = kGatherToll;
    }
    give_way();
    std::vector<int> sizes;
    sizes.reserve(code.values.size());
    for (const Value& value : code.values) sizes.push_back(model::SizeOf(value.dtype));
    const Placement placement = Place(std::move(lifetimes).Finish(), sizes);

    give_way();
    const int64_t fitting = kFrameBudgetBytes / (kBlock * std::max(placement.bytes, 1));
    // A loop that needs exact counting may well be endless.
    const int64_t most_blocks = form.counts_exactly ? 1 : kMostBlocks;
    const int64_t lanes = kBlock * std::clamp<int64_t>(fitting, 1, most_blocks);
    for (size_t i = 0; i < sizes.size(); ++i) {
      slots_.push_back({static_cast<int>(placement.offsets[i] * lanes), sizes[i],
                        code.values[i].is_varying() ? static_cast<int>(kBlock * sizes[i]) : 0});
    }
    needs_ = {.bite = kBlock,
              .most_points = lanes,
              .frame_bytes = placement.bytes * lanes,
              .own_bytes = static_cast<int64_t>(instructions_.capacity() * sizeof(Instruction) +
                                                slots_.size() * sizeof(Slot))};
  }

  Outcome Run(Tile& tile, std::byte* frame) const override {
    const int64_t blocks = DivideRoundingUp(tile.count, kBlock);
    size_t next = tile.place;
    for (int64_t tolls = 0; tolls < kTollPerSlice;) {
      const Instruction& instruction = instructions_[next++];
      tolls += 1 + instruction.toll * blocks;
      const auto any = [&] {
        const Slot& mask = slots_[instruction.in[0]];
        return AnyTrue(frame + mask.offset, mask.block_step == 0 ? 1 : tile.count);
      };
      switch (instruction.kind) {
        case Kind::kIndex:
          if (!CheckIndices(instruction, tile, frame)) return Outcome::kFault;
          break;
        case Kind::kStore: {
          const Slot& slot = slots_[instruction.in[0]];
          std::memcpy(tile.streams[instruction.number], frame + slot.offset,
                      tile.count * slot.size);
          break;
        }
        case Kind::kFail:
          if (instruction.in[0] != kNoValue && !any()) break;
          tile.fault = ir::FaultWord(instruction.number);
          return Outcome::kFault;
        case Kind::kTurn:
          tile.steps += static_cast<int64_t>(tile.inputs[instruction.number]);
          if (tile.steps > tile.most_steps) return Outcome::kInDoubt;
          break;
        case Kind::kJumpIfAny:
        case Kind::kJumpIfNone:
          if (any() != (instruction.kind == Kind::kJumpIfAny)) break;
          [[fallthrough]];
        case Kind::kJump:
        case Kind::kRepeat:
          next = labels_[instruction.number] + 1;
          break;
        case Kind::kNext:
          return Outcome::kDone;
        default:
          if (instruction.is_pure()) Compute(instruction, tile, frame);
      }
    }
    tile.place = next;
    return Outcome::kPaused;
  }

 private:
  struct Slot {
    int offset;
    int size;
    int block_step;
  };

  static void Spread(std::byte* out, const std::byte* element, int size) {
    for (int64_t i = 0; i < kBlock; ++i) {
      // Sizes that the compiler knows.
      if (size == 8) {
        std::memcpy(out + i * 8, element, 8);
      } else if (size == 4) {
        std::memcpy(out + i * 4, element, 4);
      } else {
        out[i] = *element;
      }
    }
  }

  void Compute(const Instruction& instruction, const Tile& tile, std::byte* frame) const {
    const Slot& target = slots_[instruction.target];
    std::byte* const out = frame + target.offset;
    const bool is_varying = target.block_step != 0;
    const auto source = [&](int i) {
      const Slot& slot = slots_[instruction.in[instruction.in[i] == kNoValue ? 0 : i]];
      return Source{frame + slot.offset, slot.block_step};
    };
    if (instruction.loop != nullptr) {
      const int64_t count = is_varying ? tile.count : std::min(tile.count, kBlock);
      instruction.loop(count, out, source(0), source(1), source(2));
    } else if (instruction.kind == Kind::kLoad) {
      std::memcpy(out, tile.streams[instruction.number], tile.count * target.size);
    } else if (instruction.kind == Kind::kInput) {
      const uint64_t bits = tile.inputs[instruction.number];
      Spread(out, reinterpret_cast<const std::byte*>(&bits), target.size);
    } else {
      std::array<std::byte, sizeof(uint64_t)> one;
      FindGather(instruction.dtype)(is_varying ? out : one.data(), AddressIn(source(0).data),
                                    source(1).data, instruction.number,
                                    is_varying ? tile.count : 1);
      if (!is_varying) Spread(out, one.data(), target.size);
    }
  }

  bool CheckIndices(const Instruction& check, Tile& tile, std::byte* frame) const {
    const auto at = [&](ValueId value) { return frame + slots_[value].offset; };
    const std::byte* const indices = at(check.in[0]);
    const auto extent = Read<uint64_t>(at(check.in[1]), 0);
    const std::byte* const mask = check.in[2] == kNoValue ? nullptr : at(check.in[2]);
    std::byte* const out = at(check.target);
    const bool is_varying = slots_[check.target].block_step != 0;
    const int64_t count = is_varying ? tile.count : std::min(tile.count, kBlock);
    for (int64_t i = 0; i < count; ++i) {
      const bool is_running = mask == nullptr || mask[i] != std::byte{0};
      const auto index = Read<int64_t>(indices, i);
      const uint64_t from_start = index + (index < 0 ? extent : 0);
      uint64_t kept = from_start < extent ? UINT64_MAX : 0;
      // Hidden from the compiler, it holds even where the processor guesses wrongly about the
      // check.
      asm("" : "+r"(kept));
      const uint64_t safe = from_start & kept;
      if (is_running && from_start >= extent) {
        tile.fault = ir::FaultWord(check.number, check.axis, index);
        return false;
      }
      Write(out, i, safe);
    }
    return true;
  }

  std::vector<Instruction> instructions_;
  std::vector<size_t> labels_;
  std::vector<Slot> slots_;  // For each value.
};

}  // namespace

std::unique_ptr<const Engine> Interpret(LaneCode& code, const Form& form, GiveWay give_way) {
  return std::make_unique<Interpreter>(code, form, give_way);
}

}  // namespace arrayd::kernels::cpu::user
