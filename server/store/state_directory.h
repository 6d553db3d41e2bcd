#pragma once

#include <filesystem>
#include <memory>
#include <utility>

#include "absl/status/statusor.h"
#include "server/store/archive.h"
#include "server/store/file_lock.h"

namespace arrayd::store {

// The folder of --state-dir, held by one daemon at a time. Its file `version` gives the format.
class StateDirectory {
 public:
  static constexpr int kVersion = 2;

  // Creates it if need be. Refuses one from a later release, and leaves it as it is.
  static absl::StatusOr<StateDirectory> Open(const std::filesystem::path& path);
  // Whether Open could read its format. Changes nothing, and needs no lock.
  static absl::Status Check(const std::filesystem::path& path);

  std::filesystem::path kernel_cache() const { return path_ / "kernels"; }
  Archive& archive() { return *archive_; }

 private:
  static constexpr const char* kArrays = "arrays";

  StateDirectory(std::filesystem::path path, FileLock lock)
      : path_(std::move(path)),
        lock_(std::move(lock)),
        archive_(std::make_unique<Archive>(path_ / kArrays, path_ / "damaged")) {}

  std::filesystem::path path_;
  FileLock lock_;
  std::unique_ptr<Archive> archive_;
};

}  // namespace arrayd::store
