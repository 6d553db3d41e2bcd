#pragma once

#include <vector>

#include "client/src/profile/findings.h"

namespace arrayd::client {

// For each line, how long the devices did nothing between the end of its first wait and the end of
// its last. No more than that can be lost by waiting in a loop.
std::vector<Nanoseconds> IdleBetweenWaits(const Findings& findings);

}  // namespace arrayd::client
