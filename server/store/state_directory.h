#pragma once

#include <filesystem>
#include <utility>

#include "absl/status/statusor.h"
#include "server/store/file_lock.h"

namespace arrayd::store {

// The folder of --state-dir, held by one daemon at a time. Its file `version` gives the format.
class StateDirectory {
 public:
  static constexpr int kVersion = 1;

  // Creates it if need be. Refuses one from a later release, and leaves it as it is.
  static absl::StatusOr<StateDirectory> Open(const std::filesystem::path& path);

  std::filesystem::path kernel_cache() const { return path_ / "kernels"; }

 private:
  StateDirectory(std::filesystem::path path, FileLock lock)
      : path_(std::move(path)), lock_(std::move(lock)) {}

  std::filesystem::path path_;
  FileLock lock_;
};

}  // namespace arrayd::store
