#include "client/cli/checks.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <grp.h>
#include <poll.h>
#include <pwd.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <optional>
#include <sstream>
#include <system_error>
#include <utility>

#include "client/src/transport/side_socket.h"
#include "proto/model/descriptor.h"

namespace arrayd::cli {
namespace {

namespace fs = std::filesystem;

// What `arrayd --probe-cuda` prints before it ends or falls silent. Absent if there is no arrayd.
// The daemon's program looks, so that the answer follows its rules for finding the libraries.
std::optional<std::string> Probe(std::chrono::milliseconds patience) {
  std::error_code unknown;
  std::string program = fs::read_symlink("/proc/self/exe", unknown).replace_filename("arrayd");
  if (access(program.c_str(), X_OK) != 0) program = "arrayd";
  std::string flag = "--probe-cuda";
  const std::array<char*, 3> words = {program.data(), flag.data(), nullptr};

  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw std::system_error(errno, std::generic_category());
  const model::Descriptor output(ends[0]);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  pid_t child = 0;
  const int error = posix_spawnp(&child, program.c_str(), &actions, nullptr, words.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  if (error != 0) return std::nullopt;

  std::string text;
  std::array<char, 4096> piece{};
  for (pollfd readable{output.get(), POLLIN, 0}; poll(&readable, 1, patience.count()) > 0;) {
    const ssize_t size = read(output.get(), piece.data(), piece.size());
    if (size <= 0) break;
    text.append(piece.data(), size);
  }
  kill(child, SIGKILL);
  // One that is stuck in the driver may never end.
  waitpid(child, nullptr, WNOHANG);
  return text;
}

bool HasNvidiaCard() {
  std::error_code none;
  for (const auto& device : fs::directory_iterator("/sys/bus/pci/devices", none)) {
    std::string vendor;
    std::string kind;
    std::ifstream(device.path() / "vendor") >> vendor;
    std::ifstream(device.path() / "class") >> kind;
    if (vendor == "0x10de" && kind.starts_with("0x03")) return true;
  }
  return false;
}

constexpr std::array<std::pair<const char*, const char*>, 2> kCudaChecksAndCures = {{
    {"driver",
     "check that nvidia-smi lists a GPU. If it does not, or the driver is too old, install version "
     "530 or newer; to do without, start the daemon with `--device cpu`"},
    {"NVRTC",
     "install the CUDA Toolkit that matches the driver, and see that no other copy is on "
     "LD_LIBRARY_PATH; if the GPU is too old, start the daemon with `--device cpu`"},
}};

std::string UserName(uid_t uid) {
  const passwd* user = getpwuid(uid);
  return user != nullptr ? user->pw_name : std::to_string(uid);
}

std::string GroupName(gid_t gid) {
  const group* named = getgrgid(gid);
  return named != nullptr ? named->gr_name : std::to_string(gid);
}

std::string Rights(const struct stat& file) {
  return fmt::format("{}:{}, mode {:03o}", UserName(file.st_uid), GroupName(file.st_gid),
                     file.st_mode & ACCESSPERMS);
}

// `right` is the bit by which the file's group would have it.
Finding Denied(const fs::path& path, const struct stat& file, mode_t right) {
  const std::string user = UserName(geteuid());
  Finding finding{
      "socket", Finding::kFailed,
      fmt::format("{} may not {} {} ({})", user, right == S_IWGRP ? "write to" : "enter",
                  path.string(), Rights(file))};
  if ((file.st_mode & right) != 0 && file.st_gid != 0) {
    finding.cure =
        fmt::format("run `sudo usermod -aG {} {}`, and log in again", GroupName(file.st_gid), user);
  } else if (right == S_IWGRP) {
    finding.cure =
        "start the daemon with `--socket-group GROUP --socket-mode 660`, for a group "
        "that you are in";
  } else {
    finding.cure = "have its owner let you enter it, or move the socket with the daemon's --listen";
  }
  return finding;
}

bool May(const fs::path& path, int right) {
  return faccessat(AT_FDCWD, path.c_str(), right, AT_EACCESS) == 0;
}

}  // namespace

std::vector<Finding> CheckCuda(std::chrono::milliseconds patience) {
  const std::optional<std::string> report = Probe(patience);
  if (!report) {
    return {{"driver", Finding::kNote, "not checked: arrayd is not beside arrayctl or on PATH"}};
  }
  std::vector<Finding> findings;
  std::istringstream lines(*report);
  for (const auto& [check, cure] : kCudaChecksAndCures) {
    std::string state;
    std::string text;
    lines >> state >> std::ws;
    std::getline(lines, text);
    if (state == "ok") {
      findings.push_back({check, Finding::kOk, text});
      continue;
    }
    if (state == "absent" && !HasNvidiaCard()) {
      findings.push_back({check, Finding::kNote, "no NVIDIA GPU here, so arrayd uses the CPU"});
    } else {
      findings.push_back(
          {check, Finding::kFailed, state.empty() ? "loading it crashed or hung" : text, cure});
    }
    break;
  }
  return findings;
}

Finding CheckSocket(const std::string& path) {
  struct stat file{};
  fs::path folder;
  for (const fs::path& part : fs::path(path).parent_path()) {
    folder /= part;
    if (stat(folder.c_str(), &file) == 0 && S_ISDIR(file.st_mode) && !May(folder, X_OK)) {
      return Denied(folder, file, S_IXGRP);
    }
  }
  if (stat(path.c_str(), &file) != 0) {
    return {"socket", Finding::kFailed,
            fmt::format("{}: {}", path, std::generic_category().message(errno)),
            "start the daemon (`sudo systemctl start arrayd`), or set ARRAYD_ADDRESS to where it "
            "listens. A container needs the socket's folder mounted"};
  }
  if (!S_ISSOCK(file.st_mode)) {
    return {"socket", Finding::kFailed, path + " is not a socket",
            "set ARRAYD_ADDRESS to the daemon's --listen address"};
  }
  if (!May(path, W_OK)) return Denied(path, file, S_IWGRP);
  if (const std::string side = client::FindSideSocket(path); !May(side, W_OK)) {
    return {"socket", Finding::kNote,
            side +
                " is out of reach, so your uid proves nothing, transfers are slower and arrays "
                "cannot be mapped",
            "mount the socket's whole folder, and give both sockets the same permissions"};
  }
  return {"socket", Finding::kOk, fmt::format("{} ({})", path, Rights(file))};
}

}  // namespace arrayd::cli
