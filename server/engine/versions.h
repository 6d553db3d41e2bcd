#pragma once

#include <memory>
#include <vector>

#include "absl/functional/function_ref.h"
#include "server/engine/buffer.h"
#include "server/engine/copies.h"
#include "server/engine/evaluator.h"

namespace arrayd::engine {

// Whatever reads a buffer later holds the version that it was issued against. This gives out those
// holds, and decides for each write whether it goes in place or makes a new version.
class Versions {
 public:
  // How much of the buffer a write sets.
  enum class Extent : uint8_t { kPart, kWhole };
  // Queues a write to `version`, and leaves it stored. After kWhole it may have no memory yet.
  using Write = absl::FunctionRef<absl::Status(const plan::NodePtr& version)>;

  Versions(Evaluator& evaluator, Launcher& launcher, Copies& copies, schedule::Queues& queues,
           tenant::Memory& memory, uint64_t session)
      : evaluator_(evaluator),
        launcher_(launcher),
        copies_(copies),
        queues_(queues),
        memory_(memory),
        session_(session) {}

  // Sets the value of a named buffer, on which the caller has a turn, to its current version.
  void See(Buffer& buffer, plan::Origin origin);
  // Fails if the session keeps more old versions than its tenant has room for.
  absl::Status CheckRoomToKeep(int place);
  // For a reader outside the session's order.
  std::shared_ptr<const memory::Lease> LeaseOut(std::shared_ptr<memory::Block> block,
                                                bool ends_soon);

  // The one way in which a buffer changes. On failure it is as it was.
  absl::Status Change(Buffer& buffer, plan::Origin origin, Extent extent, Write write);

  // Moves a buffer with elements, for good, into memory that the client can map.
  absl::Status Map(Buffer& buffer, plan::Origin origin);
  // Makes a stored buffer one that other sessions can have.
  void Name(Buffer& buffer);

  // The ends of the session's writes that others can see.
  schedule::Events VisibleWrites() const;

 private:
  std::shared_ptr<const memory::Lease> Lease(std::shared_ptr<memory::Block> block,
                                             memory::Reader reader);
  bool StoreDependentsIfCheaper(const plan::NodePtr& old, Extent extent);
  absl::StatusOr<plan::NodePtr> NewVersion(Buffer& buffer, plan::Origin origin, Extent extent,
                                           bool mapped);
  absl::StatusOr<plan::NodePtr> NewNamedVersion(Buffer& buffer, plan::Origin origin, bool mapped);
  bool AwaitReaders(memory::Block& block);
  absl::Status Commit(Buffer& buffer, const plan::NodePtr& version, absl::Status written);

  Evaluator& evaluator_;
  Launcher& launcher_;
  Copies& copies_;
  schedule::Queues& queues_;
  tenant::Memory& memory_;
  const uint64_t session_;
  std::vector<std::weak_ptr<const memory::Lease>> leases_;
  size_t leases_after_pruning_ = 0;
  memory::Fences visible_writes_;  // The latest on each stream.
};

}  // namespace arrayd::engine
