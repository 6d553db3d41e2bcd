#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

// What this process may use of the machine. `root` is where /proc and /sys are found.
namespace arrayd::kernels::cpu {

// The cores of its affinity mask, or fewer if a control group rations processor time.
int UsableCores(const std::filesystem::path& root = "/");

// Physical memory, or less if a control group limits it.
int64_t UsableMemoryBytes(const std::filesystem::path& root = "/");

std::string ProcessorName();

// A UUID that every process and container sees until the machine restarts; zeros if it is hidden.
std::string BootId(const std::filesystem::path& root = "/");

}  // namespace arrayd::kernels::cpu
