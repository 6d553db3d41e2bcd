#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "proto/ir/verifier.h"
#include "server/engine/engine.h"

namespace arrayd::session {

// The users' kernels that a session has called lately, by their bytes on the wire.
class KnownKernels {
 public:
  struct Kernel {
    std::shared_ptr<const ir::Verified> verified;
    std::optional<ir::Function> straight;
  };

  // Checks a new one. If that leaves no room, it first waits for the calls of the others, which
  // keep them alive, and forgets them all. The result is good until the next call.
  absl::StatusOr<const Kernel*> Get(std::string_view bytes);
  void NoteCall(int stream, schedule::Events ends) { last_calls_[stream] = std::move(ends); }

 private:
  absl::flat_hash_map<std::string, Kernel> kernels_;
  size_t bytes_ = 0;
  absl::flat_hash_map<int, schedule::Events> last_calls_;
};

}  // namespace arrayd::session
