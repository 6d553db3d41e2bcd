#pragma once

#include <string>

#include "arrayd/session.h"

// The processes that the benchmarks talk to, over Unix sockets. Each starts when first asked for.
namespace arrayd::bench {

const Session& DaemonSession();
const std::string& BareServerAddress();

}  // namespace arrayd::bench
