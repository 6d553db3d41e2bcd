#include "tests/kernels/device_fixture.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <stdexcept>
#include <string>

#include "kernels/cpu/cpu_device.h"
#include "kernels/cuda/cuda_device.h"

namespace arrayd::kernels {
namespace {

std::string Setting(const char* name, const char* fallback) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : fallback;
}

// Closes the device before exit, while the libraries that it loaded still work.
struct SharedDevice : testing::Environment {
  void TearDown() override { device.reset(); }

  std::unique_ptr<Device> device;
};

auto* const kShared =
    static_cast<SharedDevice*>(testing::AddGlobalTestEnvironment(new SharedDevice));

}  // namespace

void Must(const absl::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.ToString());
}

std::unique_ptr<Device> OpenTestDevice() {
  const std::string name = Setting("ARRAYD_TEST_DEVICE", "cpu");
  if (name == "cpu") return Must(cpu::Open({}));
  if (!name.starts_with("cuda:")) {
    throw std::runtime_error("ARRAYD_TEST_DEVICE must be cpu or cuda:N, not " + name);
  }
  return Must(cuda::Open({.ordinal = std::stoi(name.substr(name.find(':') + 1)),
                          .cache_directory = Setting("ARRAYD_TEST_KERNEL_CACHE", "")}));
}

Device& TestDevice() {
  if (!kShared->device) kShared->device = OpenTestDevice();
  return *kShared->device;
}

void Finish(Stream& stream) { Must(Must(stream.Record(Timing::kUntimed))->Wait()); }

DeviceBuffer::DeviceBuffer(Device& device, int64_t bytes)
    : device_(device), data_(Must(device.Allocate(bytes))), bytes_(bytes) {}

std::vector<std::byte> DeviceBuffer::Read(Stream& stream) const {
  constexpr int64_t kPiece = 2 << 20;
  std::vector<std::byte> bytes;
  bytes.reserve(bytes_);
  for (int64_t at = 0; at < bytes_; at += kPiece) {
    const int64_t size = std::min(kPiece, bytes_ - at);
    const std::shared_ptr<const std::byte> piece = Must(stream.CopyToHost(data_ + at, size));
    Finish(stream);
    bytes.insert(bytes.end(), piece.get(), piece.get() + size);
  }
  return bytes;
}

}  // namespace arrayd::kernels
