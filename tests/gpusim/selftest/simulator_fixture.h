#pragma once

#include <cuda.h>
#include <gtest/gtest.h>

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "tests/gpusim/gpusim.h"

namespace arrayd::gpusim {

// Throws, which fails the test, unless the call succeeded.
void Ok(CUresult result);

// Compiles with NVRTC, once for each source. KERNEL(parameters) starts a kernel named `kernel`.
std::string CompilePtx(const std::string& source);
std::string CompileCubin(const std::string& source, int arch);

GpusimCounters Counters();
std::string LastFault();
// Whether `result` is `expected` and the last fault's message has all of `parts`.
testing::AssertionResult Faulted(CUresult result, CUresult expected,
                                 const std::vector<std::string>& parts);

struct Shape {
  unsigned blocks = 1;
  unsigned threads = 1;
  unsigned shared_bytes = 0;
  CUstream stream = nullptr;
};

// Gives each test a fresh driver with a current context on device 0.
class SimulatorTest : public testing::Test {
 protected:
  using Environment = std::vector<std::pair<std::string, std::string>>;

  void SetUp() override { Restart({}); }
  void TearDown() override { gpusimReset(); }

  // Resets the driver and calls cuInit with these variables set.
  static CUresult Initialize(const Environment& environment);
  static void Restart(const Environment& environment);
  static CUcontext UseDevice(int ordinal);

  static CUfunction Load(const std::string& image, const std::string& name = "kernel");
  static CUfunction Kernel(const std::string& source) { return Load(CompilePtx(source)); }
  static CUstream NewStream(unsigned flags = CU_STREAM_NON_BLOCKING);
  static CUevent Record(CUstream stream, unsigned flags = CU_EVENT_DISABLE_TIMING);
  static CUdeviceptr Allocate(size_t bytes);

  template <class T>
  static CUdeviceptr Upload(const std::vector<T>& values) {
    const CUdeviceptr address = Allocate(values.size() * sizeof(T));
    Ok(cuMemcpyHtoD(address, values.data(), values.size() * sizeof(T)));
    Ok(cuStreamSynchronize(nullptr));
    return address;
  }

  template <class T>
  static std::vector<T> Download(CUdeviceptr address, size_t count) {
    std::vector<T> values(count);
    Ok(cuMemcpyDtoH(values.data(), address, count * sizeof(T)));
    return values;
  }

  template <class... Arguments>
  static CUresult Launch(CUfunction kernel, Shape shape, Arguments... arguments) {
    void* pointers[] = {static_cast<void*>(&arguments)..., nullptr};
    return cuLaunchKernel(kernel, shape.blocks, 1, 1, shape.threads, 1, 1, shape.shared_bytes,
                          shape.stream, pointers, nullptr);
  }

  // Launches and gives the result of waiting.
  template <class... Arguments>
  static CUresult Execute(CUfunction kernel, Shape shape, Arguments... arguments) {
    Ok(Launch(kernel, shape, arguments...));
    return cuCtxSynchronize();
  }

  // Runs a kernel whose first parameter is an int for each thread, zeroed, and gives those.
  template <class... Arguments>
  static std::vector<int> Outputs(const std::string& source, Shape shape, Arguments... arguments) {
    const size_t count = size_t{shape.blocks} * shape.threads;
    const CUdeviceptr out = Upload(std::vector<int>(count));
    Ok(Execute(Kernel(source), shape, out, arguments...));
    return Download<int>(out, count);
  }
};

}  // namespace arrayd::gpusim
