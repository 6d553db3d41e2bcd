// Modules, functions, occupancy and launches.

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <cstring>
#include <utility>

#include "tests/gpusim/counters.h"
#include "tests/gpusim/driver/driver.h"
#include "tests/gpusim/driver/module.h"
#include "tests/gpusim/ptx/launch.h"

namespace arrayd::gpusim {
namespace {

// PTX has no register allocation; this is the most that lets a multiprocessor fill up.
constexpr int kRegistersPerThread = kRegistersPerSm / kMaxThreadsPerSm;

// Assembling takes long enough that other threads should not wait for it.
class Unlocked {
 public:
  explicit Unlocked(std::mutex& mutex) : mutex_(mutex) { mutex_.unlock(); }
  ~Unlocked() { mutex_.lock(); }

 private:
  std::mutex& mutex_;
};

void WriteLog(std::string_view text, CUjit_option buffer_option, CUjit_option size_option,
              unsigned count, const CUjit_option* options, void** values) {
  const size_t buffer = std::find(options, options + count, buffer_option) - options;
  const size_t size = std::find(options, options + count, size_option) - options;
  if (buffer == count || size == count) return;
  std::snprintf(static_cast<char*>(values[buffer]), reinterpret_cast<size_t>(values[size]), "%.*s",
                static_cast<int>(text.size()), text.data());
}

int BlocksPerSm(const Program& program, int threads, uint64_t dynamic_shared_bytes) {
  Require(threads > 0, "the block size is not positive");
  if (static_cast<uint32_t>(threads) > program.max_threads ||
      dynamic_shared_bytes > kSharedPerBlockOptIn) {
    return 0;
  }
  const int warps = (threads + kWarpSize - 1) / kWarpSize;
  const int shared = program.shared_bytes + dynamic_shared_bytes + kReservedSharedPerBlock;
  return std::min({kMaxBlocksPerSm, kMaxThreadsPerSm / kWarpSize / warps, kSharedPerSm / shared});
}

void CheckLimits(const Function& function, const Launch& launch) {
  const Program& program = *function.program;
  const char* name = program.name.c_str();
  for (int axis = 0; axis < 3; ++axis) {
    const auto check = [&](const char* what, uint32_t size, uint32_t most) {
      if (size >= 1 && size <= most) return;
      Fail(CUDA_ERROR_INVALID_VALUE, "kernel %s: %s.%c is %u, outside 1 to %u", name, what,
           "xyz"[axis], size, most);
    };
    check("gridDim", launch.grid[axis], kMaxGridDim[axis]);
    check("blockDim", launch.block[axis], kMaxBlockDim[axis]);
  }
  const uint32_t threads = launch.block[0] * launch.block[1] * launch.block[2];
  if (threads > program.max_threads) {
    Fail(CUDA_ERROR_INVALID_VALUE, "kernel %s: %u threads in a block, over its limit of %u", name,
         threads, program.max_threads);
  }
  if (!program.required_block.empty() &&
      !std::ranges::equal(program.required_block, launch.block)) {
    Fail(CUDA_ERROR_INVALID_VALUE, "kernel %s: the block is not the one it requires", name);
  }
  if (std::cmp_greater(launch.dynamic_shared_bytes, function.max_dynamic_shared_bytes)) {
    Fail(CUDA_ERROR_INVALID_VALUE,
         "kernel %s: %u bytes of dynamic shared memory, over its limit of %d", name,
         launch.dynamic_shared_bytes, function.max_dynamic_shared_bytes);
  }
}

std::vector<std::byte> PackedParameters(const Program& program, void** extra) {
  const std::byte* buffer = nullptr;
  size_t size = 0;
  for (; extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
    if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER) {
      buffer = static_cast<const std::byte*>(extra[1]);
    } else {
      Require(extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE, "unknown key in `extra`");
      size = NonNull(static_cast<const size_t*>(extra[1]));
    }
  }
  if (size != program.parameter_bytes || (buffer == nullptr && size != 0)) {
    Fail(CUDA_ERROR_INVALID_VALUE, "kernel %s takes %u bytes of parameters, not %zu",
         program.name.c_str(), program.parameter_bytes, size);
  }
  return {buffer, buffer + size};
}

std::vector<std::byte> Parameters(const Program& program, void** pointers, void** extra) {
  Require(pointers == nullptr || extra == nullptr, "both kernelParams and extra are given");
  if (extra != nullptr) return PackedParameters(program, extra);
  std::vector<std::byte> bytes(program.parameter_bytes);
  for (uint32_t i = 0; i < program.parameter_count; ++i) {
    Require(pointers != nullptr && pointers[i] != nullptr, "a kernel parameter is missing");
    std::memcpy(&bytes[program.windows[i].offset], pointers[i], program.windows[i].size);
  }
  return bytes;
}

// For the trace.
std::string DetailsOf(Driver& driver, const Module& module, Launch& launch) {
  std::string details =
      Format("kernel=%s module=%" PRIu64 " blocks=%" PRIu64 " threads=%u shared=%u",
             launch.program->name.c_str(), module.number(),
             uint64_t{launch.grid[0]} * launch.grid[1] * launch.grid[2],
             launch.block[0] * launch.block[1] * launch.block[2], launch.dynamic_shared_bytes);
  if (!driver.settings.samples) return details;
  const auto [sample, is_new] = driver.samples.try_emplace({details, launch.parameters});
  if (is_new) {
    GlobalMemory memory(driver.memory, module.device(), /*copies_host_memory=*/true);
    try {
      const GpusimCounters work = RunFirstBlock(launch, memory);
      sample->second = Format(" instructions=%" PRIu64 " sectors=%" PRIu64,
                              work.thread_instructions, work.sectors_loaded + work.sectors_stored);
    } catch (const Fault&) {
      // It relies on what an earlier kernel should have written.
      sample->second = " sampled=0";
    }
    memory.DiscardStores();
  }
  return details + sample->second;
}

int Attribute(const Driver& driver, const Function& function, CUfunction_attribute attribute) {
  switch (attribute) {
    case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK:
      return function.program->max_threads;
    case CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES:
      return function.program->shared_bytes;
    case CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES:
      return function.program->stack_bytes;
    case CU_FUNC_ATTRIBUTE_NUM_REGS:
      return kRegistersPerThread;
    case CU_FUNC_ATTRIBUTE_BINARY_VERSION:
      return driver.settings.arch;
    case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES:
      return function.max_dynamic_shared_bytes;
    default:
      Require(attribute >= 0 && attribute < CU_FUNC_ATTRIBUTE_MAX, "unknown attribute");
      return 0;
  }
}

}  // namespace

extern "C" {

CUresult cuModuleLoadDataEx(CUmodule* handle, const void* image, unsigned count,
                            CUjit_option* options, void** values) {
  return Call([&](Driver& driver) {
    CUmodule& result = NonNull(handle);
    Require(image != nullptr, "the image is null");
    Require(count == 0 || (options != nullptr && values != nullptr), "the options are null");
    auto module =
        std::make_shared<Module>(driver.memory, driver.Current().ordinal, ++driver.modules_asked);
    WriteLog("", CU_JIT_INFO_LOG_BUFFER, CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES, count, options, values);
    const auto log_error = [&](std::string_view text) {
      WriteLog(text, CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, count, options,
               values);
    };
    log_error("");
    try {
      const Unlocked unlocked(driver.mutex);
      module->Load(image, driver.settings);
    } catch (const Fault& fault) {
      log_error(fault.message);
      throw;
    }
    result = driver.modules.Add(std::move(module));
  });
}

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  return cuModuleLoadDataEx(module, image, 0, nullptr, nullptr);
}

CUresult cuModuleUnload(CUmodule handle) {
  return Call([&](Driver& driver) {
    driver.Current();
    const std::shared_ptr<Module> module = driver.modules.Get(handle);
    driver.functions.RemoveIf([&](const Function& function) { return function.module == module; });
    driver.modules.Remove(handle);
    // Only launches can still hold it, and cuda.h does not promise to wait for them.
    if (module.use_count() > 1) {
      Fail(CUDA_ERROR_ILLEGAL_STATE, "a module is unloaded before its launches have ended");
    }
  });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule handle, const char* name) {
  return Call([&](Driver& driver) {
    driver.Current();
    CUfunction& result = NonNull(function);
    const std::shared_ptr<Module> module = driver.modules.Get(handle);
    const auto kernel = std::ranges::find(module->kernels(), &NonNull(name), &Program::name);
    if (kernel == module->kernels().end()) throw Fault{CUDA_ERROR_NOT_FOUND};
    for (const auto& [known_handle, known] : driver.functions.all()) {
      if (known->program != &*kernel) continue;
      result = known_handle;
      return;
    }
    result = driver.functions.Add(std::make_shared<Function>(
        Function{module, &*kernel, kSharedPerBlock - static_cast<int>(kernel->shared_bytes)}));
  });
}

CUresult cuModuleGetGlobal(CUdeviceptr* address, size_t* size, CUmodule module, const char* name) {
  return Call([&](Driver& driver) {
    driver.Current();
    const auto& variables = driver.modules.Get(module)->variables();
    const auto found = variables.find(&NonNull(name));
    if (found == variables.end()) throw Fault{CUDA_ERROR_NOT_FOUND};
    if (address != nullptr) *address = found->second;
    if (size != nullptr) *size = driver.memory.Find(found->second, 1).size;
  });
}

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute attribute, CUfunction function) {
  return Call([&](Driver& driver) {
    driver.Current();
    NonNull(value) = Attribute(driver, *driver.functions.Get(function), attribute);
  });
}

CUresult cuFuncSetAttribute(CUfunction handle, CUfunction_attribute attribute, int value) {
  return Call([&](Driver& driver) {
    driver.Current();
    Function& function = *driver.functions.Get(handle);
    if (attribute == CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT) return;  // A hint.
    Require(attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, "cannot be set");
    Require(value >= 0 && value + function.program->shared_bytes <= kSharedPerBlockOptIn,
            "more shared memory than a block can have");
    function.max_dynamic_shared_bytes = value;
  });
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, CUfunction function, int threads,
                                                     size_t dynamic_shared_bytes) {
  return Call([&](Driver& driver) {
    driver.Current();
    NonNull(blocks) =
        BlocksPerSm(*driver.functions.Get(function)->program, threads, dynamic_shared_bytes);
  });
}

CUresult cuOccupancyMaxPotentialBlockSize(int* grid_size, int* block_size, CUfunction function,
                                          CUoccupancyB2DSize shared_bytes_for, size_t shared_bytes,
                                          int limit) {
  return Call([&](Driver& driver) {
    driver.Current();
    Require(limit >= 0, "the block size limit is negative");
    const Program& program = *driver.functions.Get(function)->program;
    const int most = std::min<int>(limit == 0 ? kMaxThreadsPerBlock : limit, program.max_threads);
    NonNull(grid_size) = NonNull(block_size) = 0;
    for (int threads = most; threads > 0; threads = (threads - 1) / kWarpSize * kWarpSize) {
      const size_t shared = shared_bytes_for != nullptr ? shared_bytes_for(threads) : shared_bytes;
      const int blocks = BlocksPerSm(program, threads, shared) * driver.settings.sm_count;
      if (blocks * threads <= *grid_size * *block_size) continue;
      *grid_size = blocks;
      *block_size = threads;
    }
  });
}

CUresult cuLaunchKernel(CUfunction handle, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream_handle, void** parameters, void** extra) {
  return Call([&](Driver& driver) {
    const Settings& settings = driver.settings;
    const std::shared_ptr<Stream> stream = driver.StreamOf(stream_handle);
    const Function& function = *driver.functions.Get(handle);
    const Program& program = *function.program;
    if (function.module->device() != stream->device || driver.Current().ordinal != stream->device) {
      Fail(CUDA_ERROR_INVALID_HANDLE, "kernel %s or the stream is not of the current context",
           program.name.c_str());
    }
    if (function.module->is_cubin() && (!settings.records || settings.samples)) {
      Fail(CUDA_ERROR_NOT_SUPPORTED, "kernel %s is machine code, and the simulator runs only PTX",
           program.name.c_str());
    }
    Launch launch{&program, {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared_bytes};
    CheckLimits(function, launch);
    if (!function.module->is_cubin()) launch.parameters = Parameters(program, parameters, extra);
    launch.resident_blocks =
        settings.sm_count * BlocksPerSm(program, block_x * block_y * block_z, shared_bytes);
    launch.watchdog = settings.watchdog;
    launch.seed = Random(settings.seed).Next() + Random(++driver.launches_asked).Next();
    driver.calls.Describe(DetailsOf(driver, *function.module, launch));

    auto run = [&driver, module = function.module, launch = std::move(launch)]() mutable {
      Count(&GpusimCounters::launches);
      // Counted here, as another stream's later launch may overtake one that is queued.
      const uint64_t number = ++driver.launches_run;
      if (number == driver.settings.sticky_at_launch) {
        Fail(CUDA_ERROR_ILLEGAL_ADDRESS, "kernel %s: injected by GPUSIM_STICKY_AT_LAUNCH=%" PRIu64,
             launch.program->name.c_str(), number);
      }
      if (driver.settings.records) return;
      GlobalMemory memory(driver.memory, module->device());
      RunKernel(launch, memory);
    };
    driver.Enqueue(stream, {std::move(run)});
  });
}

}  // extern "C"
}  // namespace arrayd::gpusim
