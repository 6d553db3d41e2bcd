#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "proto/model/descriptor.h"

// Every error here is ErrorKind::kStorage, and names no path.
namespace arrayd::store {

// `error` is an errno value.
absl::Status DiskError(int error);
// DATA_LOSS, which no failure of the disk itself is given: that may pass.
absl::Status Damage(std::string_view cause);

// Makes the folder's entries outlast a power cut.
absl::Status SyncFolder(const std::filesystem::path& folder);

// A regular file that is read or written from start to end.
class File {
 public:
  // A new one, private to this user.
  static absl::StatusOr<File> Create(const std::filesystem::path& path);
  // NOT_FOUND if there is none.
  static absl::StatusOr<File> Open(const std::filesystem::path& path);

  // When it was opened.
  int64_t size() const { return size_; }

  // Fills all of `bytes`.
  absl::Status Read(std::span<char> bytes);
  // Finds out early, where the file system can tell, that there is no room.
  absl::Status Reserve(int64_t bytes);
  absl::Status Write(std::string_view bytes);
  absl::Status Sync();

 private:
  File(model::Descriptor descriptor, int64_t size)
      : descriptor_(std::move(descriptor)), size_(size) {}

  model::Descriptor descriptor_;
  int64_t size_;
};

}  // namespace arrayd::store
