#pragma once

#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

// Files that are read or written once, from start to end. Failures throw filesystem_error.
namespace arrayd::client {

// A descriptor, and the names in which its failures are reported.
class File {
 public:
  File(const File&) = delete;
  File& operator=(const File&) = delete;

 protected:
  File(std::string_view caller, std::filesystem::path path)
      : caller_(caller), path_(std::move(path)) {}
  ~File();

  [[noreturn]] void ThrowErrno() const;
  // Passes on the result of a system call, unless it is a failure.
  template <class Result>
  Result Checked(Result result) const {
    if (result < 0) ThrowErrno();
    return result;
  }

  std::string caller_;
  std::filesystem::path path_;
  int fd_ = -1;
};

class InputFile : File {
 public:
  InputFile(std::string_view caller, const std::filesystem::path& path);

  // Absent where that cannot be known beforehand, as for a pipe.
  std::optional<int64_t> size() const;

  // Returns how much it filled, which is less than all only at the end of the file.
  int64_t Read(std::span<std::byte> destination);
};

// Writes beside `path`, and takes its place only in Commit. Symbolic links are followed, and a file
// that is replaced passes on its permissions. A pipe or a device is written directly.
class AtomicFile : File {
 public:
  AtomicFile(std::string_view caller, const std::filesystem::path& path);
  ~AtomicFile();

  void Write(std::span<const std::byte> bytes);
  void Commit();

 private:
  std::filesystem::path target_;
  std::filesystem::path temporary_;  // Empty if there is none to remove.
  std::optional<mode_t> old_mode_;
};

}  // namespace arrayd::client
