// Decides which block and which warp run next.

#include "tests/gpusim/ptx/launch.h"

#include <cfenv>
#include <memory>
#include <numeric>

#include "tests/gpusim/counters.h"
#include "tests/gpusim/garbage.h"
#include "tests/gpusim/ptx/warp.h"

namespace arrayd::gpusim {
namespace {

// Visits 0 to count - 1 from a random start with a random stride.
class ScatteredOrder {
 public:
  ScatteredOrder(uint64_t count, Random& random)
      : count_(count), left_(count), next_(random.Below(count)), stride_(random.Below(count)) {
    while (std::gcd(stride_, count) != 1) ++stride_;
  }

  bool done() const { return left_ == 0; }
  uint64_t Take() {
    --left_;
    return next_ = (next_ + stride_) % count_;
  }

 private:
  uint64_t count_;
  uint64_t left_;
  uint64_t next_;
  uint64_t stride_;
};

// Kernels do not see the calling thread's rounding mode, nor it their exception flags.
class DefaultFloatEnvironment {
 public:
  DefaultFloatEnvironment() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~DefaultFloatEnvironment() { std::fesetenv(&saved_); }

 private:
  std::fenv_t saved_;
};

class GridRunner {
 public:
  GridRunner(Launch& launch, GlobalMemory& memory)
      : grid_{launch, memory, Random(launch.seed)}, launch_(launch), program_(*launch.program) {}
  ~GridRunner() {
    if (!is_sample_) Count(grid_.counters);
  }

  void Run() {
    Random& random = grid_.random;
    ScatteredOrder order(uint64_t{launch_.grid[0]} * launch_.grid[1] * launch_.grid[2], random);
    std::vector<std::unique_ptr<Block>> blocks;
    size_t resident = 0;
    while (!order.done() || resident != 0) {
      // Few blocks at a time keep the host's caches warm; a long wait lets in all that fit.
      if (!order.done() && resident < launch_.resident_blocks &&
          random.OneIn(1 + resident * resident)) {
        if (resident == blocks.size()) blocks.push_back(std::make_unique<Block>());
        Start(*blocks[resident++], order.Take());
      }
      const size_t chosen = random.Below(resident);
      if (Advance(*blocks[chosen])) {
        std::swap(blocks[chosen], blocks[--resident]);
        grid_.loop_iterations = 0;
      }
    }
  }

  GpusimCounters RunFirstBlock() {
    is_sample_ = true;
    Block block;
    Start(block, 0);
    while (!Advance(block)) {
    }
    return grid_.counters;
  }

 private:
  void Start(Block& block, uint64_t number) {
    for (int axis = 0; axis < 3; ++axis) {
      block.index[axis] = number % launch_.grid[axis];
      number /= launch_.grid[axis];
    }
    block.shared.resize(program_.shared_bytes + launch_.dynamic_shared_bytes);
    FillWithGarbage(block.shared.data(), block.shared.size());
    block.live_threads = launch_.block[0] * launch_.block[1] * launch_.block[2];
    block.barriers = {};
    block.barriers_in_use = 0;
    block.warps.clear();
    for (uint32_t first = 0; first < block.live_threads; first += kWarpSize) {
      const uint32_t left = block.live_threads - first;
      const LaneMask lanes = left >= kWarpSize ? kAllLanes : LaneBit(left) - 1;
      block.warps.push_back({.grid = &grid_,
                             .block = &block,
                             .first_thread = first,
                             .code = program_.code.data(),
                             .constants = program_.constants.data(),
                             .live = lanes,
                             .runnable = lanes});
    }
  }

  // Returns true when the block has ended, and false when another should have a turn.
  bool Advance(Block& block) {
    while (block.live_threads != 0) {
      bool ran = false;
      bool yielded = false;
      for (ScatteredOrder order(block.warps.size(), grid_.random); !order.done();) {
        Warp& warp = block.warps[order.Take()];
        if (warp.runnable == 0) continue;
        if (warp.registers == nullptr) GiveStorage(warp);
        ran = true;
        yielded |= warp.Run() == Warp::Stop::kYielded;
        if (warp.live == 0) spare_storage_.push_back(warp.registers);
      }
      if (!ran) RaiseDeadlock(block);
      if (yielded) break;
    }
    return block.live_threads == 0;
  }

  // Warps that meet no barrier run one after another in the same storage.
  void GiveStorage(Warp& warp) {
    const size_t local_bytes = size_t{program_.local_bytes} * kWarpSize;
    if (spare_storage_.empty()) {
      const size_t rows = program_.register_rows + local_bytes / sizeof(Row) + 1;
      storage_.push_back(std::make_unique_for_overwrite<Row[]>(rows));
      spare_storage_.push_back(storage_.back().get());
    }
    warp.registers = spare_storage_.back();
    spare_storage_.pop_back();
    warp.local = reinterpret_cast<std::byte*>(warp.registers + program_.register_rows);
    FillWithGarbage(warp.local, local_bytes);
  }

  [[noreturn]] static void RaiseDeadlock(const Block& block) {
    const Warp* stuck = nullptr;
    for (const Warp& warp : block.warps) {
      if (warp.at_collective != 0 || (stuck == nullptr && warp.live != 0)) stuck = &warp;
    }
    const int lane = std::countr_zero(stuck->at_collective ? stuck->at_collective : stuck->live);
    stuck->Raise(stuck->code[stuck->pc[lane]], lane,
                 {CUDA_ERROR_LAUNCH_TIMEOUT, "deadlock: the threads it waits for never arrive"});
  }

  Grid grid_;
  const Launch& launch_;
  const Program& program_;
  std::vector<std::unique_ptr<Row[]>> storage_;
  std::vector<Row*> spare_storage_;
  bool is_sample_ = false;
};

}  // namespace

void RunKernel(Launch& launch, GlobalMemory& memory) {
  const DefaultFloatEnvironment environment;
  GridRunner(launch, memory).Run();
}

GpusimCounters RunFirstBlock(Launch& launch, GlobalMemory& memory) {
  const DefaultFloatEnvironment environment;
  return GridRunner(launch, memory).RunFirstBlock();
}

}  // namespace arrayd::gpusim
