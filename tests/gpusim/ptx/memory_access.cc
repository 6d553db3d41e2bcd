#include "tests/gpusim/ptx/memory_access.h"

#include <algorithm>
#include <cinttypes>
#include <string>

#include "tests/gpusim/address_space.h"

namespace arrayd::gpusim {
namespace {

// An allocation or a variable. The lanes of a request mostly share one.
struct Target {
  uint64_t address = 0;
  // How many addresses an access of the size at hand can start at.
  uint64_t starts = 0;
  std::byte* data = nullptr;
  uint32_t lane_stride = 0;
  bool is_global = false;
};

Target FindVariable(const Warp& warp, Space space, uint64_t address, uint32_t bytes,
                    Direction direction) {
  Launch& launch = warp.grid->launch;
  const Program& program = *launch.program;
  const uint64_t base = space == Space::kGeneric ? kGenericWindows : 0;
  const uint64_t index = ((address - base) >> kWindowShift) - 1;
  const Window* window = index < program.windows.size() ? &program.windows[index] : nullptr;
  if (window == nullptr || (space != Space::kGeneric && space != window->space &&
                            (space != Space::kParam || window->space != Space::kLocal))) {
    Fail(CUDA_ERROR_ILLEGAL_ADDRESS,
         "%u bytes at 0x%" PRIx64 " are out of bounds of every variable in the state space", bytes,
         address);
  }
  const Extent extent{base + window->address,
                      window->is_dynamic ? launch.dynamic_shared_bytes : window->size};
  if (!extent.Holds(address, bytes)) {
    Fail(CUDA_ERROR_ILLEGAL_ADDRESS,
         "%u bytes at 0x%" PRIx64 " are out of bounds, at offset %" PRId64 " of the %" PRIu64
         "-byte variable %s",
         bytes, address, static_cast<int64_t>(address - extent.address), extent.size,
         std::string(window->name).c_str());
  }
  Target target{extent.address, extent.size - bytes + 1};
  if (window->space == Space::kShared) {
    target.data =
        warp.block->shared.data() + (window->is_dynamic ? program.shared_bytes : window->offset);
  } else if (window->space == Space::kLocal && direction != Direction::kBoth) {
    target.data = warp.local + window->offset;
    target.lane_stride = program.local_bytes;
  } else if (direction == Direction::kLoad) {
    target.data = launch.parameters.data() + window->offset;
  } else {
    Fail(CUDA_ERROR_INVALID_ADDRESS_SPACE, "%s cannot be written this way",
         std::string(window->name).c_str());
  }
  return target;
}

[[gnu::noinline]] Target FindTarget(const Warp& warp, const Instruction& in, int lane,
                                    uint64_t address, uint32_t bytes, Direction direction) {
  try {
    if (address % bytes != 0) {
      Fail(CUDA_ERROR_MISALIGNED_ADDRESS, "%u bytes at 0x%" PRIx64 " are misaligned", bytes,
           address);
    }
    const bool is_allocated = in.space == Space::kGlobal || in.space == Space::kConst ||
                              (in.space == Space::kGeneric && address < kGenericWindows);
    if (!is_allocated) return FindVariable(warp, in.space, address, bytes, direction);
    const Allocation& allocation = warp.grid->memory.Access(address, bytes);
    return {allocation.address, allocation.size - bytes + 1, allocation.data.get(), 0,
            in.space != Space::kConst};
  } catch (const Fault& fault) {
    warp.Raise(in, lane, fault);
  }
}

int CountDistinct(uint64_t* begin, uint64_t* end) {
  if (!std::is_sorted(begin, end)) std::sort(begin, end);
  return std::unique(begin, end) - begin;
}

}  // namespace

LanePointers Locate(Warp& warp, const Instruction& in, LaneMask lanes, uint32_t bytes,
                    Direction direction) {
  const uint64_t* bases = warp.Read(in.src[0]);
  LanePointers pointers;
  Target target;
  // An aligned access of at most 32 bytes lies in one sector.
  uint64_t sectors[kWarpSize];
  int global_lanes = 0;
  for (; lanes != 0; lanes &= lanes - 1) {
    const int lane = std::countr_zero(lanes);
    const uint64_t address = (bases[lane] + in.offset) & in.address_mask;
    if (address - target.address >= target.starts || (address & (bytes - 1)) != 0) [[unlikely]] {
      target = FindTarget(warp, in, lane, address, bytes, direction);
    }
    pointers[lane] = target.data + (address - target.address) + size_t{target.lane_stride} * lane;
    if (target.is_global) sectors[global_lanes++] = address / kSectorBytes;
  }
  if (global_lanes == 0) return pointers;

  const int distinct = CountDistinct(sectors, sectors + global_lanes);
  GpusimCounters& counters = warp.grid->counters;
  if (direction != Direction::kStore) {
    counters.bytes_loaded += global_lanes * bytes;
    counters.sectors_loaded += distinct;
  }
  if (direction != Direction::kLoad) {
    counters.bytes_stored += global_lanes * bytes;
    counters.sectors_stored += distinct;
  }
  return pointers;
}

}  // namespace arrayd::gpusim
