#include "tests/gpusim/address_space.h"

#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "tests/gpusim/fault.h"
#include "tests/gpusim/garbage.h"

namespace arrayd::gpusim {
namespace {

constexpr uint64_t kAlignment = 256;
constexpr uint64_t kLeastGap = 64 << 10;
constexpr uint64_t kLeastMapped = 256 << 20;
constexpr size_t kFreesRemembered = 4096;

void RequireHostMemory(bool granted, uint64_t size) {
  if (!granted) Fail(CUDA_ERROR_OUT_OF_MEMORY, "the host cannot back %" PRIu64 " bytes", size);
}

// Maps one piece of garbage over and over, so that only the pages that are written take memory.
std::shared_ptr<std::byte> MapGarbage(uint64_t size) {
  constexpr int64_t kPiece = 4 << 20;
  static const int kFile = [] {
    std::vector<std::byte> piece(kPiece);
    FillWithGarbage(piece.data(), kPiece);
    const int file = memfd_create("gpusim garbage", MFD_CLOEXEC);
    RequireHostMemory(file >= 0 && write(file, piece.data(), kPiece) == kPiece, kPiece);
    return file;
  }();
  const uint64_t whole = (size + kPiece - 1) / kPiece * kPiece;
  void* range = mmap(nullptr, whole, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  RequireHostMemory(range != MAP_FAILED, size);
  std::shared_ptr<std::byte> data(static_cast<std::byte*>(range),
                                  [whole](std::byte* bytes) { munmap(bytes, whole); });
  for (uint64_t at = 0; at < whole; at += kPiece) {
    const void* piece =
        mmap(data.get() + at, kPiece, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_FIXED, kFile, 0);
    RequireHostMemory(piece != MAP_FAILED, size);
  }
  return data;
}

std::shared_ptr<std::byte> NewGarbage(uint64_t size) {
  if (size >= kLeastMapped) return MapGarbage(size);
  void* memory = nullptr;
  RequireHostMemory(posix_memalign(&memory, kAlignment, size) == 0, size);
  auto* data = static_cast<std::byte*>(memory);
  FillWithGarbage(data, size);
  return {data, [](std::byte* bytes) { std::free(bytes); }};
}

std::shared_ptr<std::byte> MapZeros(uint64_t size) {
  void* data = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  RequireHostMemory(data != MAP_FAILED, size);
  return {static_cast<std::byte*>(data), [size](std::byte* bytes) { munmap(bytes, size); }};
}

std::string Describe(const Extent& extent) {
  return Format("the %" PRIu64 "-byte allocation at 0x%" PRIx64, extent.size, extent.address);
}

struct sigaction previous_action;

void OnSegmentationFault(int signal, siginfo_t* info, void* /*context*/) {
  const bool was_sent = info->si_code <= 0;
  if (!was_sent && IsDeviceAddress(reinterpret_cast<uint64_t>(info->si_addr))) {
    char text[96];
    const int length = std::snprintf(
        text, sizeof text, "gpusim: the host accessed device memory at %p\n", info->si_addr);
    [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, text, length);
  }
  // On return the access is tried again, under the previous handler.
  sigaction(signal, &previous_action, nullptr);
  if (was_sent) raise(signal);
}

}  // namespace

std::shared_ptr<std::byte> AddressSpace::NewMemory(uint64_t size) const {
  return is_hollow_ ? MapZeros(size) : NewGarbage(size);
}

uint64_t AddressSpace::Reserve(int device, uint64_t size) {
  const std::lock_guard lock(mutex_);
  // Aligned as far as cuda.h's callers may assume, and no further.
  const uint64_t address = next_address_ + kLeastGap + kAlignment;
  const uint64_t end = (address + 2 * size) / kLeastGap * kLeastGap + kLeastGap;
  if (end > kDeviceAddressEnd) Fail(CUDA_ERROR_OUT_OF_MEMORY, "device addresses have run out");
  next_address_ = end;
  allocations_[address] = {{address, size}, device, nullptr};
  return address;
}

std::byte* AddressSpace::Commit(uint64_t address) {
  std::shared_ptr<std::byte> data = NewMemory(Find(address, 1).size);
  const std::lock_guard lock(mutex_);
  const auto found = allocations_.find(address);
  if (found == allocations_.end()) return nullptr;
  found->second.data = data;
  return data.get();
}

uint64_t AddressSpace::AllocatePinned(uint64_t size) {
  std::shared_ptr<std::byte> data = NewMemory(size);
  const auto address = reinterpret_cast<uint64_t>(data.get());
  const std::lock_guard lock(mutex_);
  allocations_[address] = {{address, size}, kHost, std::move(data)};
  return address;
}

bool AddressSpace::Register(std::byte* data, uint64_t size) {
  const auto address = reinterpret_cast<uint64_t>(data);
  const std::lock_guard lock(mutex_);
  if (const auto above = allocations_.lower_bound(address + size); above != allocations_.begin()) {
    const Allocation& below = std::prev(above)->second;
    if (below.address + below.size > address) return false;
  }
  allocations_[address] = {{address, size}, kHost, {std::shared_ptr<void>(), data}};
  return true;
}

uint64_t AddressSpace::ReserveRange(uint64_t size, uint64_t alignment) {
  const std::lock_guard lock(mutex_);
  const uint64_t address = (next_address_ / alignment + 1) * alignment;
  if (address >= kDeviceAddressEnd || size >= kDeviceAddressEnd - address) {
    throw Fault{CUDA_ERROR_OUT_OF_MEMORY};
  }
  next_address_ = (address + size) / kLeastGap * kLeastGap + 2 * kLeastGap;
  return address;
}

void AddressSpace::Map(uint64_t address, uint64_t size, int device) {
  const std::lock_guard lock(mutex_);
  allocations_[address] = {{address, size}, device, nullptr, /*is_mapping=*/true};
}

void AddressSpace::Back(uint64_t address, std::shared_ptr<std::byte> data) {
  const std::lock_guard lock(mutex_);
  allocations_.at(address).data = std::move(data);
}

void AddressSpace::Release(uint64_t address) {
  const std::lock_guard lock(mutex_);
  const auto found = allocations_.find(address);
  if (found == allocations_.end()) return;
  recently_freed_.push_front({address, found->second.size});
  if (recently_freed_.size() > kFreesRemembered) recently_freed_.pop_back();
  allocations_.erase(found);
}

Allocation AddressSpace::Find(uint64_t address, uint64_t bytes) const {
  const std::lock_guard lock(mutex_);
  const auto above = allocations_.upper_bound(address);
  if (above == allocations_.begin()) return {};
  const Allocation& below = std::prev(above)->second;
  return below.Holds(address, bytes) ? below : Allocation();
}

Allocation AddressSpace::Access(uint64_t address, uint64_t bytes) const {
  Allocation allocation = Find(address, bytes);
  if (!allocation.data) throw Fault{CUDA_ERROR_ILLEGAL_ADDRESS, Explain(address, bytes)};
  return allocation;
}

std::string AddressSpace::Explain(uint64_t address, uint64_t bytes) const {
  const std::string range = Format("%" PRIu64 " bytes at 0x%" PRIx64 " are ", bytes, address);
  const std::lock_guard lock(mutex_);
  const auto above = allocations_.upper_bound(address);
  const Allocation* below = above != allocations_.begin() ? &std::prev(above)->second : nullptr;
  if (below != nullptr && below->Holds(address, bytes)) {
    return range + "in " + Describe(*below) +
           (below->is_mapping ? ", to which cuMemSetAccess has given no access"
                              : ", which its stream has not yet allocated");
  }
  for (const Extent& freed : recently_freed_) {
    if (freed.Holds(address, 1)) return range + "in " + Describe(freed) + ", which was freed";
  }
  if (above != allocations_.end() && above->first - address < kLeastGap / 2) {
    return range + "out of bounds, before " + Describe(above->second);
  }
  if (below != nullptr && address - below->address < 2 * below->size + kLeastGap) {
    return range + Format("out of bounds, at offset %" PRIu64 " of ", address - below->address) +
           Describe(*below);
  }
  return range + "in no device or pinned allocation";
}

const Allocation& GlobalMemory::Access(uint64_t address, uint64_t bytes) {
  for (const Allocation& allocation : seen_) {
    if (allocation.Holds(address, bytes)) return allocation;
  }
  Allocation allocation = space_.Access(address, bytes);
  if (allocation.device != device_ && allocation.device != kHost) {
    Fail(CUDA_ERROR_ILLEGAL_ADDRESS, "0x%" PRIx64 " is memory of device %d, not of device %d",
         address, allocation.device, device_);
  }
  if (allocation.device == kHost && copies_host_memory_) {
    const std::byte* const data = allocation.data.get();
    const auto copy = std::make_shared<std::vector<std::byte>>(data, data + allocation.size);
    allocation.data = {copy, copy->data()};
  }
  return seen_.emplace_back(std::move(allocation));
}

void GlobalMemory::DiscardStores() {
  for (const Allocation& allocation : seen_) {
    if (allocation.device != kHost) madvise(allocation.data.get(), allocation.size, MADV_DONTNEED);
  }
}

void ExplainHostAccessesToDeviceMemory() {
  [[maybe_unused]] static const int installed = [] {
    struct sigaction action = {};
    action.sa_sigaction = OnSegmentationFault;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK;
    return sigaction(SIGSEGV, &action, &previous_action);
  }();
}

}  // namespace arrayd::gpusim
