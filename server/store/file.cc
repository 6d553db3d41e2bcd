#include "server/store/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "proto/model/error.h"

namespace arrayd::store {

absl::Status DiskError(int error) {
  absl::StatusCode code = absl::StatusCode::kInternal;
  if (error == ENOENT) code = absl::StatusCode::kNotFound;
  if (error == ENOSPC || error == EDQUOT || error == EFBIG) {
    code = absl::StatusCode::kResourceExhausted;
  }
  return model::Error(model::ErrorKind::kStorage, code, std::generic_category().message(error));
}

absl::Status Damage(std::string_view cause) {
  return model::Error(model::ErrorKind::kStorage, absl::StatusCode::kDataLoss, cause);
}

absl::Status SyncFolder(const std::filesystem::path& folder) {
  const model::Descriptor opened(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  return opened.valid() && fsync(opened.get()) == 0 ? absl::OkStatus() : DiskError(errno);
}

absl::StatusOr<File> File::Create(const std::filesystem::path& path) {
  model::Descriptor opened(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!opened.valid()) return DiskError(errno);
  return File(std::move(opened), 0);
}

absl::StatusOr<File> File::Open(const std::filesystem::path& path) {
  // Without O_NONBLOCK a pipe in the file's place would hang the daemon.
  model::Descriptor opened(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  struct stat status{};
  if (!opened.valid() || fstat(opened.get(), &status) != 0) return DiskError(errno);
  if (!S_ISREG(status.st_mode)) return Damage("something else is in the place of a file");
  return File(std::move(opened), status.st_size);
}

absl::Status File::Read(std::span<char> bytes) {
  while (!bytes.empty()) {
    const ssize_t count = read(descriptor_.get(), bytes.data(), bytes.size());
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return DiskError(errno);
    if (count == 0) return Damage("a file ends early");
    bytes = bytes.subspan(count);
  }
  return absl::OkStatus();
}

absl::Status File::Reserve(int64_t bytes) {
  if (fallocate(descriptor_.get(), 0, 0, bytes) == 0) return absl::OkStatus();
  absl::Status refusal = DiskError(errno);
  return absl::IsResourceExhausted(refusal) ? refusal : absl::OkStatus();
}

absl::Status File::Write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(descriptor_.get(), bytes.data(), bytes.size());
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return DiskError(errno);
    bytes.remove_prefix(count);
  }
  return absl::OkStatus();
}

absl::Status File::Sync() {
  return fsync(descriptor_.get()) == 0 ? absl::OkStatus() : DiskError(errno);
}

}  // namespace arrayd::store
