#pragma once

#include <memory>

#include "server/engine/step.h"
#include "server/store/catalog.h"

// How a named buffer's elements pass to the disk and back.
namespace arrayd::session {

// The array's elements as they are now. `step` is closed, and so it is afterwards. The snapshot
// must not outlive `engine`.
absl::StatusOr<store::Catalog::Snapshot> SnapshotOf(engine::Engine& engine, engine::Step& step,
                                                    tenant::Tenant& reader,
                                                    const engine::Array& array);

// A store::Catalog::Loader, which gives up if `attacher` is cancelled.
absl::StatusOr<std::shared_ptr<memory::NamedBuffer>> Load(memory::Places& places,
                                                          tenant::Tenant& owner,
                                                          const model::NamedArray& array,
                                                          store::Catalog::Reader read,
                                                          const memory::Requester& attacher);

}  // namespace arrayd::session
