#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "client/cli/reports.h"

// The doctor's checks of this machine. They describe this process's user and environment, which
// need not be the daemon's.
namespace arrayd::cli {

// The driver and, if that works, NVRTC.
std::vector<Finding> CheckCuda(std::chrono::milliseconds patience);

Finding CheckSocket(const std::string& path);

}  // namespace arrayd::cli
