#pragma once

#include <spdlog/spdlog.h>

#include <chrono>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "kernels/cpu/cpu_device.h"
#include "server/session/resources.h"
#include "tests/fuzz/target.h"

namespace arrayd::fuzz {

// The CPU under a GPU's name, so that arrays move and spill.
class MockGpu final : public kernels::Device {
 public:
  MockGpu() { info_.name = "cuda:0"; }

  const kernels::DeviceInfo& info() const override { return info_; }
  absl::StatusOr<std::byte*> Allocate(int64_t bytes) override { return cpu_->Allocate(bytes); }
  void Free(std::byte* data, int64_t bytes) override { cpu_->Free(data, bytes); }
  absl::StatusOr<std::unique_ptr<kernels::SharedMemory>> AllocateShared(int64_t bytes) override {
    return cpu_->AllocateShared(bytes);
  }
  absl::StatusOr<std::unique_ptr<kernels::Stream>> OpenStreamFor(
      std::shared_ptr<kernels::Share> share) override {
    return cpu_->OpenStreamFor(std::move(share));
  }
  absl::Status Health() const override { return cpu_->Health(); }

 private:
  std::unique_ptr<kernels::Device> cpu_ = Must(kernels::cpu::Open({.threads = 1}));
  kernels::DeviceInfo info_ = cpu_->info();
};

// What a daemon's sessions share, small enough to run out.
struct Engine {
  static constexpr int64_t kDeviceBytes = 256 << 10;
  static constexpr int64_t kMappedBuffers = 8;

  static std::vector<memory::Places::Candidate> Devices() {
    spdlog::set_level(spdlog::level::off);
    std::vector<memory::Places::Candidate> devices(2);
    devices[0].device = Must(kernels::cpu::Open({.threads = 2}));
    devices[1].device = std::make_unique<MockGpu>();
    for (memory::Places::Candidate& candidate : devices) candidate.info = candidate.device->info();
    return devices;
  }

  // Once its sessions and names are gone.
  void RequireUnused() {
    for (tenant::Tenant* tenant : tenants.All()) {
      for (const tenant::Quota* quota : {&tenant->sessions(), &tenant->handles(), &tenant->queued(),
                                         &tenant->names(), &tenant->persisted()}) {
        Require(quota->used() == 0, "the use of each quota returns to zero");
      }
      for (int place = 0; place < places.size(); ++place) {
        Require(tenant->memory().usage(place).in_use == 0, "the use of memory returns to zero");
      }
    }
  }

  memory::Places places{Devices(), kDeviceBytes, kMappedBuffers};
  tenant::Tenants tenants{{.overrides = {{"bob",
                                          {.device_memory = kDeviceBytes / 2,
                                           .persisted = 1024,
                                           .handles = 12,
                                           .queued = 12,
                                           .names = 2}}}},
                          places};
  session::Resources resources{.places = places,
                               .tenants = tenants,
                               .idle_delay = std::chrono::hours(1),
                               .timeout = std::chrono::hours(1)};
};

}  // namespace arrayd::fuzz
