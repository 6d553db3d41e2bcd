#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "absl/status/statusor.h"
#include "kernels/arguments.h"
#include "kernels/cpu/loops/loops.h"

namespace arrayd::kernels::cpu {

class CodeCache;

// A Program with its loops chosen and its values given registers. A register holds one value for
// each point of a tile.
struct Schedule {
  struct Value {
    int size = 0;
    int reg = -1;  // None for a scalar.
  };

  struct Instruction {
    Loop loop = nullptr;
    int out = 0;
    std::array<int, model::kMaxArity> in{};  // Inputs beyond the arity repeat the first.
    // Set if a chain can do the op.
    ChainLoop chain = nullptr;
    model::Op op{};
  };

  // One trip over a tile: an instruction's loop, or a chain that stands for several instructions.
  struct Pass {
    int instruction = 0;  // The last.
    ChainLoop chain = nullptr;
    std::vector<Link> links;
  };

  // Where a value meets an operand. Its register serves nothing else.
  struct Port {
    int value = 0;
    int operand = 0;
    // The last instruction that reads a load, or the one that computes a store.
    int instruction = -1;
    const MoveLoops* moves = nullptr;
  };

  struct Scalar {
    int value = 0;
    int index = 0;
    const MoveLoops* moves = nullptr;
  };

  struct Folding {
    PairLoops pairs{};
    std::optional<SearchLoops> search;         // For kArgMin and kArgMax.
    const ProductRangeLoops* range = nullptr;  // For a product that can leave its range.
    int value_size = 0;
    int result_size = 0;
    const MoveLoops* result_moves = nullptr;
  };

  std::vector<Value> values;
  std::vector<int> register_sizes;  // In bytes for each point.
  std::vector<Instruction> instructions;
  std::vector<Pass> passes;
  std::vector<Port> loads;
  std::vector<Port> positions;
  std::vector<Port> stores;
  std::vector<Scalar> scalars;
  std::optional<Folding> fold;

  // Null for a program that the loops run as well as any code could.
  std::shared_ptr<CodeCache> code;

  // The program only passes one load on, unchanged, to its one store.
  bool is_copy = false;
  // The most points whose registers fit the first-level cache; a multiple of kBlock.
  int64_t tile_points = 0;
  // A rough time for each point. It sizes pieces of work, and never affects a result.
  int64_t picoseconds = 0;

  int64_t RegisterBytes() const;  // Of all of them, for one point.
};

// Its pair loops are null if the dtype has none.
Schedule::Folding FindFolding(Fold fold, model::DType dtype);

inline int64_t PointsOf(const Arguments& arguments) {
  int64_t points = 1;
  for (const int64_t extent : arguments.shape) points *= extent;
  return points;
}

// Keeps the schedules of recent programs. Thread-safe.
class ScheduleCache {
 public:
  absl::StatusOr<std::shared_ptr<const Schedule>> Get(const Program& program);

 private:
  using Map = std::unordered_map<std::string, std::shared_ptr<const Schedule>>;

  // When `recent_` is full it replaces `older_`, so what is still used survives.
  static constexpr size_t kGenerationSize = 512;

  std::mutex mutex_;
  Map recent_;
  Map older_;
};

}  // namespace arrayd::kernels::cpu
