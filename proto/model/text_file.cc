#include "proto/model/text_file.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <system_error>

#include "absl/strings/str_replace.h"
#include "proto/model/descriptor.h"
#include "proto/model/error.h"

namespace arrayd::model {
namespace {

constexpr size_t kMaxFileBytes = 4 << 20;

absl::Status CannotRead() {
  const int error = errno;
  return Error(error == EACCES ? ErrorKind::kPermission : ErrorKind::kValue,
               "cannot read it: " + std::generic_category().message(error));
}

absl::StatusOr<std::string> ReadBytes(const std::string& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file.valid()) return CannotRead();
  std::string bytes;
  std::array<char, 4096> piece{};
  while (bytes.size() <= kMaxFileBytes) {
    const ssize_t size = read(file.get(), piece.data(), piece.size());
    if (size == 0) return bytes;
    if (size < 0 && errno != EINTR) return CannotRead();
    if (size > 0) bytes.append(piece.data(), size);
  }
  return Error(ErrorKind::kValue, fmt::format("it has more than {} bytes", kMaxFileBytes));
}

}  // namespace

absl::StatusOr<std::string> ExpandHome(std::string_view path) {
  if (!path.starts_with('~')) return std::string(path);
  if (path.size() > 1 && path[1] != '/') {
    return Error(ErrorKind::kValue, "~ stands only for your own home folder: give the whole path");
  }
  const char* home = std::getenv("HOME");
  if (home == nullptr || *home == '\0') {
    return Error(ErrorKind::kValue, "~ means nothing without $HOME: give the whole path");
  }
  return home + std::string(path.substr(1));
}

absl::StatusOr<std::string> ReadTextFile(std::string_view path) {
  ARRAYD_ASSIGN_OR_RETURN(const std::string whole_path, ExpandHome(path));
  ARRAYD_ASSIGN_OR_RETURN(const std::string bytes, ReadBytes(whole_path));
  if (bytes.find('\0') != std::string::npos) {
    return Error(ErrorKind::kValue, "it is not plain text; save it as UTF-8");
  }
  return absl::StrReplaceAll(bytes, {{"\xEF\xBB\xBF", ""}, {"\r\n", "\n"}, {"\r", "\n"}});
}

}  // namespace arrayd::model
