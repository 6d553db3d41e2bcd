#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <optional>
#include <string>

#include "absl/status/status.h"

namespace arrayd::transport {

// Who may connect to the Unix sockets. What is absent is left to the umask and the folder.
struct SocketAccess {
  std::optional<mode_t> mode;
  std::optional<gid_t> group;

  // Comes between bind and listen, so that nobody slips in earlier.
  absl::Status Apply(const std::string& path) const {
    if (group && lchown(path.c_str(), static_cast<uid_t>(-1), *group) != 0) {
      return absl::ErrnoToStatus(errno, "cannot apply --socket-group");
    }
    if (mode && fchmodat(AT_FDCWD, path.c_str(), *mode, AT_SYMLINK_NOFOLLOW) != 0) {
      return absl::ErrnoToStatus(errno, "cannot apply --socket-mode");
    }
    return absl::OkStatus();
  }
};

}  // namespace arrayd::transport
