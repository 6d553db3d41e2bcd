#include "proto/local/ring.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <cerrno>
#include <system_error>
#include <utility>

#include "proto/model/error.h"

namespace arrayd::local {
namespace {

absl::Status Refusal(std::string_view rule) { return model::Error(model::ErrorKind::kValue, rule); }

absl::Status SystemFailure(std::string_view what) {
  const std::string reason = std::generic_category().message(errno);
  return Refusal(fmt::format("cannot {} the ring: {}", what, reason));
}

}  // namespace

absl::Status CheckSafeToMap(std::string_view what, const model::Descriptor& memory,
                            uint64_t bytes) {
  // The size means something only once the seal is known to be there.
  const int seals = fcntl(memory.get(), F_GET_SEALS);
  if (seals < 0 || (seals & F_SEAL_SHRINK) == 0) {
    return Refusal(fmt::format("{} must be a memfd that is sealed against shrinking", what));
  }
  // A hole among huge pages faults when none is free.
  if (struct statfs system{}; fstatfs(memory.get(), &system) != 0 || system.f_type != TMPFS_MAGIC) {
    return Refusal(fmt::format("{} must be a memfd of ordinary pages", what));
  }
  if (struct stat file{}; fstat(memory.get(), &file) != 0 || std::cmp_less(file.st_size, bytes)) {
    return Refusal(fmt::format("{} is short: {} bytes of {}", what, file.st_size, bytes));
  }
  return absl::OkStatus();
}

absl::StatusOr<model::Descriptor> Ring::Create(int64_t bytes) {
  // Going beyond the limit would end the program with a signal.
  if (rlimit limit{};
      getrlimit(RLIMIT_FSIZE, &limit) == 0 && std::cmp_less(limit.rlim_cur, bytes)) {
    return Refusal("the ring is above this process's limit on the size of a file");
  }
  model::Descriptor memory(memfd_create("arrayd-ring", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!memory.valid() || ftruncate(memory.get(), bytes) != 0 ||
      fcntl(memory.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0) {
    return SystemFailure("create");
  }
  return memory;
}

absl::StatusOr<std::shared_ptr<const Ring>> Ring::Map(const model::Descriptor& memory,
                                                      uint64_t bytes) {
  if (bytes == 0 || std::cmp_greater(bytes, kMaxRingBytes)) {
    return Refusal(fmt::format("a ring has 1 to {} bytes, not {}", kMaxRingBytes, bytes));
  }
  ARRAYD_RETURN_IF_ERROR(CheckSafeToMap("the ring", memory, bytes));
  void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, memory.get(), 0);
  if (start == MAP_FAILED) return SystemFailure("map");
  madvise(start, bytes, MADV_DONTFORK);
  return std::shared_ptr<const Ring>(new Ring({static_cast<std::byte*>(start), bytes}));
}

Ring::~Ring() { munmap(bytes_.data(), bytes_.size()); }

absl::StatusOr<std::span<std::byte>> Ring::Piece(int64_t position, int64_t size) const {
  if (position < 0 || size <= 0 || size > std::ssize(bytes_) - position) {
    return Refusal(fmt::format("a piece of {} bytes at {} is empty or outside the ring, of {}",
                               size, position, bytes_.size()));
  }
  return bytes_.subspan(position, size);
}

}  // namespace arrayd::local
