#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "client/src/transport/fork.h"
#include "client/src/transport/patience.h"
#include "proto/model/address.h"
#include "proto/model/descriptor.h"

namespace arrayd::client {

// A socket that never blocks, and that no child process keeps open.
struct OwnSocket {
  model::Descriptor descriptor;
  std::unique_ptr<ClosedInChildren> guard;
};

// The way to an address. Thread-safe, and copies share what they have learned of it.
class Route {
 public:
  explicit Route(model::Address address);

  // A socket's path still leads there after a change of directory.
  const model::Address& address() const { return address_; }

  // Has the system look the host up, and connects to whichever of its numbers answers first. If the
  // lookup fails, the numbers of an earlier time serve.
  absl::StatusOr<OwnSocket> Connect(const Patience& patience) const;

 private:
  struct Known;

  model::Address address_;
  std::shared_ptr<Known> known_;
};

// Whether connecting has failed because no program has the socket or the port.
bool NothingListens(const absl::Status& failure);

}  // namespace arrayd::client
