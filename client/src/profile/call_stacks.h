#pragma once

#include <memory>

#include "client/src/profile/findings.h"

namespace arrayd::client {

// For C++ programs. A site is a list of return addresses, which are looked up only afterwards.
std::unique_ptr<SourceLocator> LocateByCallStacks();

}  // namespace arrayd::client
