#pragma once

#include <filesystem>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"

namespace arrayd::store {

// An exclusive claim, held through a file that goes with it. The kernel ends the claim of a process
// that dies, so a file left behind stops nobody.
class FileLock {
 public:
  // `claimed` says in an error what the lock stands for.
  static absl::StatusOr<FileLock> Acquire(const std::filesystem::path& path,
                                          std::string_view claimed);

  FileLock(FileLock&& other) noexcept
      : path_(std::move(other.path_)), fd_(std::exchange(other.fd_, -1)) {}
  FileLock& operator=(FileLock&&) = delete;
  ~FileLock();

 private:
  FileLock(std::filesystem::path path, int fd) : path_(std::move(path)), fd_(fd) {}

  std::filesystem::path path_;
  int fd_;
};

}  // namespace arrayd::store
