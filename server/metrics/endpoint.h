#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "proto/model/address.h"

namespace prometheus {
class Collectable;
class Exposer;
}  // namespace prometheus

namespace arrayd::metrics {

// Serves /metrics over HTTP, on threads of its own, until it is destroyed.
class Endpoint {
 public:
  // Logs where it listens. `address` has a host and a port.
  static absl::StatusOr<std::unique_ptr<Endpoint>> Open(
      model::Address address, std::shared_ptr<prometheus::Collectable> collector);
  ~Endpoint();

 private:
  Endpoint();

  std::shared_ptr<prometheus::Collectable> collector_;
  std::unique_ptr<prometheus::Exposer> exposer_;
};

}  // namespace arrayd::metrics
