#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "kernels/device.h"

namespace arrayd::kernels {

// For steps that a test relies on. The exception fails the test.
void Must(const absl::Status& status);

template <class T>
T Must(absl::StatusOr<T> result) {
  Must(result.status());
  return *std::move(result);
}

// Opens the device that ARRAYD_TEST_DEVICE names, by default the CPU. CUDA keeps its kernels in
// ARRAYD_TEST_KERNEL_CACHE.
std::unique_ptr<Device> OpenTestDevice();

// One such device for all the tests of a program.
Device& TestDevice();

// Waits for all of the stream's work.
void Finish(Stream& stream);

// Device memory. Whatever uses it must have ended before it is destroyed.
class DeviceBuffer {
 public:
  DeviceBuffer(Device& device, int64_t bytes);
  DeviceBuffer(const DeviceBuffer&) = delete;
  DeviceBuffer& operator=(const DeviceBuffer&) = delete;
  ~DeviceBuffer() { device_.Free(data_, bytes_); }

  std::byte* data() const { return data_; }

  // Waits for the stream.
  std::vector<std::byte> Read(Stream& stream) const;

 private:
  Device& device_;
  std::byte* data_;
  int64_t bytes_;
};

}  // namespace arrayd::kernels
