#include "server/store/state_directory.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <fstream>
#include <string>

#include "absl/strings/numbers.h"
#include "proto/model/error.h"
#include "server/store/file.h"

namespace arrayd::store {
namespace {

namespace fs = std::filesystem;

// Whole or not at all, even across a power cut.
absl::Status WriteVersion(const fs::path& file) {
  const std::string text = fmt::format("{}\n", StateDirectory::kVersion);
  const std::string draft = file.string() + ".new";
  const int fd = open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
  const bool written = fd >= 0 && write(fd, text.data(), text.size()) == std::ssize(text) &&
                       fsync(fd) == 0 && std::rename(draft.c_str(), file.c_str()) == 0;
  const int error = errno;
  if (fd >= 0) close(fd);
  return written ? absl::OkStatus() : absl::ErrnoToStatus(error, "cannot write " + file.string());
}

absl::StatusOr<int> ReadVersion(const fs::path& file) {
  std::ifstream in(file);
  std::string line;
  int version = 0;
  if (!std::getline(in, line) || !absl::SimpleAtoi(line, &version) ||
      version < StateDirectory::kVersion) {
    return absl::DataLossError(
        fmt::format("cannot read a format version from {}: restore it, or use another --state-dir",
                    file.string()));
  }
  if (version == StateDirectory::kVersion) return version;
  return absl::FailedPreconditionError(
      fmt::format("{} gives format {}, and this arrayd reads format {}: upgrade it, or use another "
                  "--state-dir",
                  file.string(), version, StateDirectory::kVersion));
}

}  // namespace

absl::Status StateDirectory::Check(const fs::path& path) {
  std::error_code error;
  for (fs::path part = path; part.has_relative_path(); part = part.parent_path()) {
    if (fs::exists(part, error) && !fs::is_directory(part, error)) {
      return absl::FailedPreconditionError("--state-dir: " + part.string() + " is no folder");
    }
  }
  const fs::path file = path / "version";
  return fs::exists(file, error) ? ReadVersion(file).status() : absl::OkStatus();
}

absl::StatusOr<StateDirectory> StateDirectory::Open(const fs::path& path) {
  std::error_code error;
  fs::create_directories(path, error);
  if (error) {
    return absl::ErrnoToStatus(error.value(), "cannot create the state folder " + path.string());
  }
  ARRAYD_ASSIGN_OR_RETURN(FileLock lock,
                          FileLock::Acquire(path / "lock", "the state folder " + path.string()));
  const fs::path file = path / "version";
  int version = 0;
  if (fs::exists(file, error)) {
    ARRAYD_ASSIGN_OR_RETURN(version, ReadVersion(file));
  }

  const fs::path arrays = path / kArrays;
  if (mkdir(arrays.c_str(), 0700) != 0 && errno != EEXIST) {
    return absl::ErrnoToStatus(errno, "cannot create " + arrays.string());
  }
  if (version == 0) ARRAYD_RETURN_IF_ERROR(WriteVersion(file));
  ARRAYD_RETURN_IF_ERROR(model::InContext("cannot sync " + path.string(), SyncFolder(path)));
  // Any of these may be new. One that this user cannot read is not.
  for (fs::path above = fs::canonical(path, error); above.has_relative_path() && version == 0;) {
    above = above.parent_path();
    SyncFolder(above).IgnoreError();
  }
  return StateDirectory(path, std::move(lock));
}

}  // namespace arrayd::store
