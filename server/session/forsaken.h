#pragma once

#include <cstdint>
#include <set>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "proto/model/operation.h"

namespace arrayd::session {

// What a client has let go of, by operations that the daemon has received but not yet come to.
struct Forsaken {
  // Whether nothing would be missed if the operation were left out.
  bool Covers(const model::Operation& operation) const;

  // Handles that will be released before anything that is wanted reads them.
  absl::flat_hash_set<model::Handle> handles;
  // Completions for which the client has stopped waiting.
  std::set<uint64_t> completions;
};

// Finds the forsaken handles, given a session's coming operations from the last to the first.
class ForsakenSearch {
 public:
  // A handle that `earlier` has stays forsaken: the work for it may be gone already.
  explicit ForsakenSearch(Forsaken earlier);

  void Precede(const model::Operation& operation);
  Forsaken Finish() && { return std::move(found_); }

 private:
  void Use(model::Handle handle);

  absl::flat_hash_set<model::Handle> earlier_;
  Forsaken found_;
  absl::flat_hash_set<model::Handle> awaited_streams_;  // By an event that the client holds.
};

}  // namespace arrayd::session
