#include "tests/gpusim/counters.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <bit>
#include <cerrno>
#include <cstring>
#include <mutex>

#include "tests/gpusim/fault.h"

namespace arrayd::gpusim {
namespace {

using Words = std::array<uint64_t, sizeof(GpusimCounters) / sizeof(uint64_t)>;

std::mutex mutex;
GpusimCounters private_counters;
GpusimCounters* counters = &private_counters;

GpusimCounters* MapFile(const char* path) {
  const int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0644);
  void* mapping = MAP_FAILED;
  if (file >= 0 && ftruncate(file, sizeof(GpusimCounters)) == 0) {
    mapping = mmap(nullptr, sizeof(GpusimCounters), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  }
  const int error = errno;
  if (file >= 0) close(file);
  if (mapping == MAP_FAILED) {
    Fail(CUDA_ERROR_OPERATING_SYSTEM, "GPUSIM_COUNTERS=%s: %s", path, std::strerror(error));
  }
  return static_cast<GpusimCounters*>(mapping);
}

}  // namespace

void Count(uint64_t GpusimCounters::* counter, int64_t change) {
  const std::lock_guard lock(mutex);
  counters->*counter += change;
}

void Count(const GpusimCounters& changes) {
  const std::lock_guard lock(mutex);
  auto sums = std::bit_cast<Words>(*counters);
  const auto terms = std::bit_cast<Words>(changes);
  for (size_t i = 0; i < sums.size(); ++i) sums[i] += terms[i];
  *counters = std::bit_cast<GpusimCounters>(sums);
}

GpusimCounters ReadCounters() {
  const std::lock_guard lock(mutex);
  return *counters;
}

void RestartCounters(const char* path) {
  GpusimCounters* next = path != nullptr ? MapFile(path) : &private_counters;
  const std::lock_guard lock(mutex);
  if (counters != &private_counters) munmap(counters, sizeof(GpusimCounters));
  counters = next;
  *counters = {};
}

}  // namespace arrayd::gpusim
