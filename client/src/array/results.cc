#include "client/src/array/results.h"

#include <memory>
#include <utility>

#include "client/src/array/pending.h"
#include "client/src/transport/connection.h"

namespace arrayd::client {

void MakeArrays(const Placement& placement, model::Operation& operation,
                std::span<model::Layout> layouts, std::span<Array> results) {
  Connection& connection = *placement.connection();
  FreeOrphans(connection, layouts[0].bytes());
  const uint32_t device = placement.Apply(operation);
  operation.stream = CurrentStream(connection);
  // The states come first, so that no exception can leak a handle.
  absl::InlinedVector<std::shared_ptr<ArrayState>, 3> states;
  for (model::Layout& layout : layouts) {
    states.push_back(std::make_shared<ArrayState>(placement.connection(), std::move(layout)));
  }
  connection.MakeSeveral(operation, states.size());
  for (size_t i = 0; i < states.size(); ++i) {
    states[i]->device = device;
    states[i]->handle.store(operation.results[i], std::memory_order_relaxed);
    results[i] = Access::Wrap<Array>(std::move(states[i]));
  }
}

}  // namespace arrayd::client
