#include "kernels/cpu/runtime/shared_memory.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <string_view>
#include <utility>

#include "proto/model/error.h"

namespace arrayd::kernels::cpu {
namespace {

// Each allocation is also one of the 65,530 mappings that Linux allows a process by default.
constexpr rlim_t kMostDescriptors = 32768;

rlim_t LimitOn(decltype(RLIMIT_NOFILE) resource) {
  rlimit limit{};
  return getrlimit(resource, &limit) == 0 ? limit.rlim_cur : 0;
}

absl::Status Refusal(int64_t bytes, std::string_view reason) {
  return model::Error(model::ErrorKind::kMemory,
                      fmt::format("cpu: cannot share {} bytes: {}", bytes, reason));
}

absl::Status SystemRefusal(int64_t bytes) { return Refusal(bytes, std::strerror(errno)); }

class SealedFile final : public SharedMemory {
 public:
  SealedFile(model::Descriptor file, std::byte* data, int64_t bytes)
      : file_(std::move(file)), data_(data), bytes_(bytes) {}
  ~SealedFile() override { munmap(data_, bytes_); }

  std::byte* data() const override { return data_; }
  int64_t bytes() const override { return bytes_; }

  absl::StatusOr<model::Descriptor> Export() const override {
    model::Descriptor copy(fcntl(file_.get(), F_DUPFD_CLOEXEC, 0));
    if (!copy.valid()) return SystemRefusal(bytes_);
    return copy;
  }

 private:
  const model::Descriptor file_;
  std::byte* const data_;
  const int64_t bytes_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<SharedMemory>> AllocateSealedFile(int64_t bytes) {
  const int64_t page = sysconf(_SC_PAGESIZE);
  const int64_t length = (bytes + page - 1) / page * page;
  // Going beyond this limit raises SIGXFSZ.
  if (std::cmp_greater(length, LimitOn(RLIMIT_FSIZE))) {
    return Refusal(bytes, "that is beyond the daemon's limit on the size of a file");
  }
  model::Descriptor file(memfd_create("arrayd array", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!file.valid()) return SystemRefusal(bytes);
  // A new descriptor has the lowest free number, so this leaves the higher ones to sockets.
  if (std::cmp_greater_equal(file.get(), std::min(LimitOn(RLIMIT_NOFILE) / 2, kMostDescriptors))) {
    return Refusal(bytes,
                   "the daemon is short of file descriptors: free some shared or mapped arrays, "
                   "or raise its limit on open files");
  }
  // A page that could not be had when first touched would raise SIGBUS.
  while (fallocate(file.get(), 0, 0, length) != 0) {
    if (errno != EINTR) return SystemRefusal(bytes);
  }
  if (fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0) {
    return SystemRefusal(bytes);
  }
  void* data = mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  if (data == MAP_FAILED) return SystemRefusal(bytes);
  return std::make_unique<SealedFile>(std::move(file), static_cast<std::byte*>(data), length);
}

}  // namespace arrayd::kernels::cpu
