#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

namespace arrayd::gpusim {

// Device addresses lie where Linux and the sanitizers map nothing, so a host access crashes.
inline constexpr uint64_t kDeviceAddressBegin = 0x4400'0000'0000;
inline constexpr uint64_t kDeviceAddressEnd = 0x4F00'0000'0000;

inline bool IsDeviceAddress(uint64_t address) {
  return address >= kDeviceAddressBegin && address < kDeviceAddressEnd;
}

// The owner of pinned memory, which every device can reach.
inline constexpr int kHost = -1;

struct Extent {
  uint64_t address = 0;
  uint64_t size = 0;

  bool Holds(uint64_t first, uint64_t bytes) const {
    return first - address < size && bytes <= size - (first - address);
  }
};

struct Allocation : Extent {
  int device = kHost;
  // Null until the allocation is committed, or the mapping is backed.
  std::shared_ptr<std::byte> data;
  bool is_mapping = false;

  std::byte* At(uint64_t where) const { return data.get() + (where - address); }
};

// Every allocation of the process. Device addresses are never reused and are kept far apart, so a
// stale or overrun pointer hits nothing. Thread-safe.
class AddressSpace {
 public:
  // If `is_hollow`, fresh memory holds zeros and takes no room until it is written.
  explicit AddressSpace(bool is_hollow) : is_hollow_(is_hollow) {}

  bool is_hollow() const { return is_hollow_; }

  // Hands out addresses that may not be accessed before Commit.
  uint64_t Reserve(int device, uint64_t size);
  // Backs a reservation with garbage. Returns null if it was released first.
  std::byte* Commit(uint64_t address);
  uint64_t AllocatePinned(uint64_t size);
  // Pins the caller's own memory, unless some of it is pinned already.
  bool Register(std::byte* data, uint64_t size);
  void Release(uint64_t address);

  // Addresses for mappings, which may be accessed while they are backed, and end with Release.
  uint64_t ReserveRange(uint64_t size, uint64_t alignment);
  void Map(uint64_t address, uint64_t size, int device);
  void Back(uint64_t address, std::shared_ptr<std::byte> data);

  // The allocation, committed or not, that holds the whole range. Its size is 0 if there is none.
  Allocation Find(uint64_t address, uint64_t bytes) const;
  // The same for an access that happens now: fails, saying why, unless the range is committed.
  Allocation Access(uint64_t address, uint64_t bytes) const;
  // Says where a range that cannot be accessed lies.
  std::string Explain(uint64_t address, uint64_t bytes) const;

 private:
  std::shared_ptr<std::byte> NewMemory(uint64_t size) const;

  const bool is_hollow_;
  mutable std::mutex mutex_;
  std::map<uint64_t, Allocation> allocations_;
  std::deque<Extent> recently_freed_;
  uint64_t next_address_ = kDeviceAddressBegin;
};

// What one kernel sees of the address space. It takes the lock once for each allocation.
class GlobalMemory {
 public:
  // With `copies_host_memory`, what it stores there does not reach the host.
  GlobalMemory(const AddressSpace& space, int device, bool copies_host_memory = false)
      : space_(space), device_(device), copies_host_memory_(copies_host_memory) {}

  // The result is valid until the next call.
  const Allocation& Access(uint64_t address, uint64_t bytes);

  // Puts zeros back into the hollow device memory that has been accessed.
  void DiscardStores();

 private:
  const AddressSpace& space_;
  int device_;
  bool copies_host_memory_;
  std::vector<Allocation> seen_;
};

// Makes a crash on a device address say so before the previous handler takes over.
void ExplainHostAccessesToDeviceMemory();

}  // namespace arrayd::gpusim
