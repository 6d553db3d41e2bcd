#include "kernels/cpu/runtime/heap.h"

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <new>

#include "kernels/cpu/loops/loops.h"
#include "kernels/cpu/runtime/machine.h"

namespace arrayd::kernels::cpu {
namespace {

constexpr std::align_val_t kAlignment{kLineBytes};
constexpr int64_t kLeastReturnedBytes = 64 << 10;
constexpr int kLeastArenas = 4;

}  // namespace

void LimitHeapArenas() { mallopt(M_ARENA_MAX, std::max(kLeastArenas, UsableCores())); }

std::byte* AllocateOnHeap(int64_t bytes) {
  return static_cast<std::byte*>(::operator new(bytes, kAlignment, std::nothrow));
}

void FreeOnHeap(std::byte* data, int64_t bytes) {
  if (bytes >= kLeastReturnedBytes) {
    const int64_t page = sysconf(_SC_PAGESIZE);
    const auto skipped = static_cast<int64_t>(-reinterpret_cast<uintptr_t>(data) % page);
    madvise(data + skipped, (bytes - skipped) / page * page, MADV_DONTNEED);
  }
  ::operator delete(data, kAlignment);
}

}  // namespace arrayd::kernels::cpu
