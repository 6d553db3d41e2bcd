#include "kernels/cpu/runtime/machine.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <thread>
#include <vector>

namespace arrayd::kernels::cpu {
namespace {

namespace fs = std::filesystem;

// The folders of this process's control group and its ancestors, in both versions of the hierarchy.
// Some may not exist: a container sees its own group at the top.
std::vector<fs::path> ControlGroups(const fs::path& root, const std::string& controller) {
  std::vector<fs::path> folders;
  std::ifstream memberships(root / "proc/self/cgroup");
  std::string id;
  std::string controllers;
  std::string group;
  while (std::getline(memberships, id, ':') && std::getline(memberships, controllers, ':') &&
         std::getline(memberships, group)) {
    fs::path folder = root / "sys/fs/cgroup";
    if (!controllers.empty()) {
      if (("," + controllers + ",").find("," + controller + ",") == std::string::npos) continue;
      folder /= controller;
    }
    folders.push_back(folder);
    for (const fs::path& part : fs::path(group).relative_path()) folders.push_back(folder /= part);
  }
  return folders;
}

// The number at `index` in a file, or 0 if there is none, as where a limit reads "max".
int64_t NumberIn(const fs::path& path, int index = 0) {
  std::ifstream file(path);
  int64_t number = 0;
  for (int i = 0; i <= index; ++i) file >> number;
  return file ? number : 0;
}

}  // namespace

int UsableCores(const fs::path& root) {
  cpu_set_t allowed;
  int64_t cores = sched_getaffinity(0, sizeof(allowed), &allowed) == 0
                      ? CPU_COUNT(&allowed)
                      : std::max(1U, std::thread::hardware_concurrency());
  const auto ration = [&](int64_t quota, int64_t period) {
    if (quota > 0 && period > 0) cores = std::min(cores, (quota + period - 1) / period);
  };
  for (const fs::path& group : ControlGroups(root, "cpu")) {
    ration(NumberIn(group / "cpu.max", 0), NumberIn(group / "cpu.max", 1));
    ration(NumberIn(group / "cpu.cfs_quota_us"), NumberIn(group / "cpu.cfs_period_us"));
  }
  return static_cast<int>(cores);
}

int64_t UsableMemoryBytes(const fs::path& root) {
  int64_t bytes = int64_t{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE);
  for (const fs::path& group : ControlGroups(root, "memory")) {
    // Beyond memory.high the kernel throttles the process until it all but stops.
    for (const char* file : {"memory.max", "memory.high", "memory.limit_in_bytes"}) {
      if (const int64_t limit = NumberIn(group / file); limit > 0) bytes = std::min(bytes, limit);
    }
  }
  return bytes;
}

std::string ProcessorName() {
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line);) {
    const size_t colon = line.find(": ");
    if (line.starts_with("model name") && colon != std::string::npos) return line.substr(colon + 2);
  }
  return "unnamed processor";
}

std::string BootId(const fs::path& root) {
  std::string id;
  std::ifstream(root / "proc/sys/kernel/random/boot_id") >> id;
  return id.empty() ? "00000000-0000-0000-0000-000000000000" : id;
}

}  // namespace arrayd::kernels::cpu
