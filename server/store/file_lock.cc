#include "server/store/file_lock.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

namespace arrayd::store {
namespace {

bool StillNames(const std::filesystem::path& path, int fd) {
  struct stat named{};
  struct stat held{};
  return lstat(path.c_str(), &named) == 0 && fstat(fd, &held) == 0 && named.st_dev == held.st_dev &&
         named.st_ino == held.st_ino;
}

}  // namespace

absl::StatusOr<FileLock> FileLock::Acquire(const std::filesystem::path& path,
                                           std::string_view claimed) {
  while (true) {
    const int fd = open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    const bool locked = fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0;
    const int error = errno;
    // The last holder may have removed the file between the two calls.
    if (locked && StillNames(path, fd)) return FileLock(path, fd);
    if (fd >= 0) close(fd);
    if (locked) continue;
    if (error == EWOULDBLOCK) {
      return absl::AlreadyExistsError(fmt::format("another arrayd is using {}", claimed));
    }
    return absl::ErrnoToStatus(error, fmt::format("cannot lock {} for {}", path.string(), claimed));
  }
}

FileLock::~FileLock() {
  if (fd_ < 0) return;
  unlink(path_.c_str());
  close(fd_);
}

}  // namespace arrayd::store
