#pragma once

#include <prometheus/collectable.h>

#include <memory>

namespace arrayd::auth {
class Authenticator;
}
namespace arrayd::session {
struct Resources;
}

namespace arrayd::transport {
class Upkeep;
}

namespace arrayd::metrics {

// Reads the daemon's own counts when it is scraped, and does nothing in between. It waits for no
// device and no session.
std::shared_ptr<prometheus::Collectable> MakeCollector(session::Resources& resources,
                                                       const auth::Authenticator& authenticator,
                                                       const transport::Upkeep& upkeep);

}  // namespace arrayd::metrics
