#pragma once

#include <vector>

#include "arrayd/connect_options.h"
#include "client/cli/reports.h"

namespace arrayd::v1 {
class Upkeep;
}

// The doctor's checks of what works today and needs an operator all the same.
namespace arrayd::cli {

std::vector<Finding> CheckUpkeep(const v1::Upkeep& upkeep);

// The client's own TLS files, where it has any.
std::vector<Finding> CheckOwnCertificates(const ConnectOptions& options);

}  // namespace arrayd::cli
