#include "kernels/cpu/program/run_bands.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <vector>

#include "kernels/cpu/runtime/allowance.h"
#include "kernels/cpu/runtime/scratch.h"
#include "kernels/cpu/runtime/tiling.h"

namespace arrayd::kernels::cpu {
namespace {

// What a band touches should fit the second-level cache, with room to spare.
constexpr int64_t kBandBytes = 512 << 10;
// This much work hides the cost of starting a band, and more would only enlarge its temporaries.
constexpr double kTasksPerBand = 0.5;
// A row that is more work than this many tasks is itself spread over the threads.
constexpr double kMaxTasksPerRow = 8;

class BandRun {
 public:
  BandRun(const Bands& bands, std::span<const std::shared_ptr<const Schedule>> schedules)
      : bands_(bands),
        schedules_(schedules),
        rows_(bands.stages[0].arguments.shape),
        axes_{0, bands.rank} {
    rows_.resize(bands.rank);
    band_.assign(bands.rank, 1);
    for (size_t i = 0; i < schedules.size(); ++i) {
      tasks_per_row_ += static_cast<double>(PointsPerRow(bands.stages[i].arguments)) /
                        static_cast<double>(PointsPerTask(*schedules[i]));
    }
    const int64_t capacity =
        std::min(kBandBytes / BytesPerRow(), static_cast<int64_t>(kTasksPerBand / tasks_per_row_));
    FitTile(rows_, axes_, std::max<int64_t>(capacity, 1), PointsPerRow(bands.stages[0].arguments),
            band_);
  }

  void Run(const Crew& crew) const {
    const int64_t count = Grid(rows_, band_, axes_).count();
    if (tasks_per_row_ > kMaxTasksPerRow) return RunRange(0, count, crew);
    const double tasks_per_band = tasks_per_row_ * static_cast<double>(Product(band_, axes_));
    const Crew alone{
        .pool = nullptr, .share = crew.share, .cancelled = crew.cancelled, .bands = count};
    crew.RunRanges(count, std::max<int64_t>(static_cast<int64_t>(1 / tasks_per_band), 1),
                   [&](int64_t begin, int64_t end) { RunRange(begin, end, alone); });
  }

 private:
  int64_t PointsPerRow(const Arguments& arguments) const {
    return Product(arguments.shape, {bands_.rank, static_cast<int>(arguments.shape.size())});
  }

  // An estimate, which takes the stages to read the same arrays.
  int64_t BytesPerRow() const {
    int64_t widest = 1;
    for (const Bands::Stage& stage : bands_.stages) {
      int64_t bytes = 0;
      for (const Operand& operand : stage.arguments.operands) {
        if (operand.data == nullptr) continue;
        bytes += std::min(std::abs(operand.strides[bands_.rank - 1]),
                          std::min(PointsPerRow(stage.arguments), kBandBytes) * kLineBytes);
      }
      widest = std::max(widest, bytes);
    }
    return std::accumulate(bands_.temporaries.begin(), bands_.temporaries.end(), widest);
  }

  void RunRange(int64_t begin, int64_t end, const Crew& crew) const {
    const int64_t row_bytes = std::reduce(bands_.temporaries.begin(), bands_.temporaries.end());
    const Allowance allowance(crew, row_bytes * Product(band_, axes_));
    Scratch scratch;
    auto** temporaries = scratch.TakeArray<std::byte*>(std::ssize(bands_.temporaries));
    for (size_t i = 0; i < bands_.temporaries.size(); ++i) {
      temporaries[i] = scratch.Take(bands_.temporaries[i] * Product(band_, axes_));
    }
    const Grid grid(rows_, band_, axes_);
    Box box(bands_.rank);
    Arguments arguments;
    for (int64_t band = begin; band < end && !crew.cancelled; ++band) {
      grid.Seek(band, box);
      for (size_t i = 0; i < schedules_.size(); ++i) {
        const Bands::Stage& stage = bands_.stages[i];
        arguments = stage.arguments;
        std::ranges::copy(box.extent, arguments.shape.begin());
        for (Operand& operand : arguments.operands) {
          if (operand.data != nullptr) operand.data += box.Offset(operand.strides);
        }
        for (const Bands::Use& use : stage.uses) {
          arguments.operands[use.operand].data = temporaries[use.temporary] + use.offset;
        }
        // What the others store is about to be loaded.
        Crew for_stage = crew;
        if (i + 1 < schedules_.size()) for_stage.bands = 1;
        RunKernel(*schedules_[i], arguments, for_stage);
      }
    }
  }

  const Bands& bands_;
  std::span<const std::shared_ptr<const Schedule>> schedules_;
  model::Dims rows_;
  AxisRange axes_;
  model::Dims band_;
  double tasks_per_row_ = 0;
};

}  // namespace

void RunBands(const Bands& bands, std::span<const std::shared_ptr<const Schedule>> schedules,
              const Crew& crew) {
  BandRun(bands, schedules).Run(crew);
}

}  // namespace arrayd::kernels::cpu
