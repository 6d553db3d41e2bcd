#pragma once

#include <cstdint>
#include <filesystem>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "absl/base/thread_annotations.h"

namespace arrayd::kernels::cuda {

// Keeps images in a folder, which several threads and processes may share. Whatever goes wrong
// there only costs a compilation. An image runs with every tenant's memory in reach, so one that
// another user could have written is ignored.
class DiskCache {
 public:
  // An empty `directory` keeps nothing.
  DiskCache(std::filesystem::path directory, int64_t limit_bytes);

  std::optional<std::string> Find(std::string_view key) const;
  void Store(std::string_view key, std::string_view image);

 private:
  std::filesystem::path PathOf(const std::string& name) const;

  // If the folder is over the limit, removes the entries used least recently. Returns what is left.
  int64_t Trim() const;

  const std::filesystem::path directory_;
  const int64_t limit_bytes_;
  std::once_flag warned_;
  std::mutex mutex_;
  // Unknown until the first store. Misses what others have added since the last Trim.
  std::optional<int64_t> bytes_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace arrayd::kernels::cuda
