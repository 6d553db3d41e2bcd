#include "client/src/array/files.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

namespace arrayd::client {

namespace fs = std::filesystem;

File::~File() {
  if (fd_ >= 0) close(fd_);
}

void File::ThrowErrno() const {
  const std::error_code code(errno, std::generic_category());
  throw fs::filesystem_error(caller_, path_, code);
}

InputFile::InputFile(std::string_view caller, const fs::path& path) : File(caller, path) {
  fd_ = Checked(open(path.c_str(), O_RDONLY | O_CLOEXEC));
}

std::optional<int64_t> InputFile::size() const {
  struct stat status{};
  Checked(fstat(fd_, &status));
  if (!S_ISREG(status.st_mode)) return std::nullopt;
  return status.st_size;
}

int64_t InputFile::Read(std::span<std::byte> destination) {
  std::span<std::byte> rest = destination;
  while (!rest.empty()) {
    const ssize_t count = Checked(TEMP_FAILURE_RETRY(read(fd_, rest.data(), rest.size())));
    if (count == 0) break;
    rest = rest.subspan(count);
  }
  return std::ssize(destination) - std::ssize(rest);
}

AtomicFile::AtomicFile(std::string_view caller, const fs::path& path)
    : File(caller, path), target_(path) {
  struct stat status{};
  if (stat(path.c_str(), &status) == 0) {
    if (!S_ISREG(status.st_mode)) {
      fd_ = Checked(open(path.c_str(), O_WRONLY | O_CLOEXEC));
      return;
    }
    // Renaming would replace even a file that may not be written.
    Checked(faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS));
    old_mode_ = status.st_mode & ACCESSPERMS;
  } else if (errno != ENOENT) {
    ThrowErrno();
  }

  // This ends, because stat has refused any loop of links.
  while (fs::is_symlink(target_)) target_ = target_.parent_path() / fs::read_symlink(target_);

  uint64_t unique = 0;
  Checked(getrandom(&unique, sizeof unique, 0));
  temporary_ = target_.parent_path() / fmt::format(".arrayd-{:016x}.tmp", unique);
  fd_ = Checked(open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                     old_mode_.value_or(DEFFILEMODE)));
}

AtomicFile::~AtomicFile() {
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void AtomicFile::Write(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    bytes = bytes.subspan(Checked(TEMP_FAILURE_RETRY(write(fd_, bytes.data(), bytes.size()))));
  }
}

void AtomicFile::Commit() {
  if (temporary_.empty()) return;
  // Restores what the umask took. Some file systems have no permissions to set.
  if (old_mode_) fchmod(fd_, *old_mode_);
  Checked(fsync(fd_));
  Checked(std::rename(temporary_.c_str(), target_.c_str()));
  temporary_.clear();

  // Makes the new name last through a crash. It is too late to fail: the old file is gone.
  const int folder = open((target_.parent_path() / ".").c_str(), O_RDONLY | O_CLOEXEC);
  if (folder < 0) return;
  fsync(folder);
  close(folder);
}

}  // namespace arrayd::client
