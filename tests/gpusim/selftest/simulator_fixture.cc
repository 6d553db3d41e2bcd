#include "tests/gpusim/selftest/simulator_fixture.h"

#include <nvrtc.h>

#include <cstdlib>
#include <map>
#include <stdexcept>

namespace arrayd::gpusim {
namespace {

std::string Compile(const std::string& source, const std::string& target) {
  const std::string text = "#define KERNEL extern \"C\" __global__ void kernel\n" + source;
  const std::string arch = "-arch=" + target;
  const char* options[] = {arch.c_str(), "--fmad=false"};
  nvrtcProgram program = nullptr;
  nvrtcCreateProgram(&program, text.c_str(), "test.cu", 0, nullptr, nullptr);
  const bool compiled = nvrtcCompileProgram(program, std::size(options), options) == NVRTC_SUCCESS;
  const bool is_cubin = target.starts_with("sm_");
  const auto get_size =
      compiled ? (is_cubin ? nvrtcGetCUBINSize : nvrtcGetPTXSize) : nvrtcGetProgramLogSize;
  const auto get = compiled ? (is_cubin ? nvrtcGetCUBIN : nvrtcGetPTX) : nvrtcGetProgramLog;
  size_t size = 0;
  get_size(program, &size);
  std::string output(size, '\0');
  get(program, output.data());
  nvrtcDestroyProgram(&program);
  if (!compiled) throw std::runtime_error(output);
  return output;
}

}  // namespace

void Ok(CUresult result) {
  if (result == CUDA_SUCCESS) return;
  throw std::runtime_error("CUDA error " + std::to_string(result) + "; last fault: " + LastFault());
}

std::string CompilePtx(const std::string& source) {
  static std::map<std::string, std::string> compiled;
  std::string& ptx = compiled[source];
  if (ptx.empty()) ptx = Compile(source, "compute_75");
  return ptx;
}

std::string CompileCubin(const std::string& source, int arch) {
  return Compile(source, "sm_" + std::to_string(arch));
}

GpusimCounters Counters() {
  GpusimCounters counters;
  gpusimGetCounters(&counters);
  return counters;
}

std::string LastFault() {
  std::string message(gpusimGetLastFault(nullptr, 0), '\0');
  gpusimGetLastFault(message.data(), message.size() + 1);
  return message;
}

testing::AssertionResult Faulted(CUresult result, CUresult expected,
                                 const std::vector<std::string>& parts) {
  const std::string message = LastFault();
  if (result != expected) {
    return testing::AssertionFailure()
           << "got " << result << ", not " << expected << ": " << message;
  }
  for (const std::string& part : parts) {
    if (message.find(part) == std::string::npos) {
      return testing::AssertionFailure() << '"' << part << "\" is not in: " << message;
    }
  }
  return testing::AssertionSuccess();
}

CUresult SimulatorTest::Initialize(const Environment& environment) {
  gpusimReset();
  unsetenv("CUDA_VISIBLE_DEVICES");
  for (const auto& [name, value] : environment) setenv(name.c_str(), value.c_str(), 1);
  const CUresult result = cuInit(0);
  for (const auto& [name, value] : environment) unsetenv(name.c_str());
  return result;
}

void SimulatorTest::Restart(const Environment& environment) {
  Ok(Initialize(environment));
  UseDevice(0);
}

CUcontext SimulatorTest::UseDevice(int ordinal) {
  CUcontext context = nullptr;
  Ok(cuDevicePrimaryCtxRetain(&context, ordinal));
  Ok(cuCtxSetCurrent(context));
  return context;
}

CUfunction SimulatorTest::Load(const std::string& image, const std::string& name) {
  CUmodule module = nullptr;
  CUfunction function = nullptr;
  Ok(cuModuleLoadData(&module, image.data()));
  Ok(cuModuleGetFunction(&function, module, name.c_str()));
  return function;
}

CUstream SimulatorTest::NewStream(unsigned flags) {
  CUstream stream = nullptr;
  Ok(cuStreamCreate(&stream, flags));
  return stream;
}

CUevent SimulatorTest::Record(CUstream stream, unsigned flags) {
  CUevent event = nullptr;
  Ok(cuEventCreate(&event, flags));
  Ok(cuEventRecord(event, stream));
  return event;
}

CUdeviceptr SimulatorTest::Allocate(size_t bytes) {
  CUdeviceptr address = 0;
  Ok(cuMemAlloc(&address, bytes));
  return address;
}

}  // namespace arrayd::gpusim
