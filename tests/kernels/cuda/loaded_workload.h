#pragma once

#include <deque>
#include <vector>

#include "tests/kernels/cuda/workloads.h"
#include "tests/kernels/device_fixture.h"

namespace arrayd::kernels::cuda {

// A workload with random inputs on a device.
class LoadedWorkload {
 public:
  LoadedWorkload(const Workload& workload, Device& device) : workload_(workload) {
    const std::unique_ptr<Stream> stream = Must(device.OpenStream());
    for (const Workload::Buffer& buffer : workload.buffers) {
      addresses_.push_back(memory_.emplace_back(device, buffer.bytes).data());
      Must(stream->CopyToDevice(addresses_.back(), RandomContents(buffer, std::ssize(addresses_))));
    }
  }

  absl::Status Launch(Stream& stream) const {
    return stream.Launch(workload_.program, workload_.At(addresses_));
  }

  std::vector<std::byte> Result(Stream& stream) const { return memory_.back().Read(stream); }

 private:
  Workload workload_;
  std::deque<DeviceBuffer> memory_;
  std::vector<std::byte*> addresses_;
};

}  // namespace arrayd::kernels::cuda
