#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "server/engine/buffer.h"
#include "server/engine/copies.h"
#include "server/engine/doubts.h"
#include "server/engine/evaluator.h"
#include "server/engine/launcher.h"
#include "server/engine/short_path.h"
#include "server/engine/versions.h"
#include "server/engine/writer.h"

namespace arrayd::engine {

// What an answer waits for, and how it then learns whether all went well.
struct Outcome {
  schedule::Events events;
  std::function<Verdict()> judge;  // Empty if nothing is in doubt. For any thread.

  // While this lives, the work behind `events` is wanted, even if its values are not.
  std::shared_ptr<const void> hold;

  // Waits here.
  Verdict Await() const;
};

// One session's values, and the streams that compute them. Operations use it through a Step. One
// thread at a time, except for StopUnwanted and what its queues and errands allow.
class Engine {
 public:
  // `allocator` draws on the tenant's memory. `session` is its number, or zero for the daemon's
  // own.
  Engine(memory::Places& places, tenant::Tenant& tenant, memory::Allocator& allocator,
         tenant::Counts& counts, uint64_t session);

  schedule::Queues& queues() { return queues_; }
  Errands& errands() { return launcher_.errands(); }
  ShortPath& short_path() { return short_path_; }

  // The session's own buffer over a named one. That is null if it has no bytes.
  static BufferPtr Attach(std::shared_ptr<memory::NamedBuffer> named, int64_t bytes, int place);

  // The client has gained or lost a handle.
  static void Retain(Buffer& buffer);
  void Release(Buffer& buffer);

  // Starts the values on a stream that nothing pending consumes, and marks the end of its work.
  absl::StatusOr<schedule::Milestone> Finish(int stream, kernels::Timing timing);
  // Of the writes on one stream; or of those on any that others can see or that may yet fail.
  Outcome OutcomeOfWrites(std::optional<int> stream);

  // Whether there is anything to do when the session falls idle.
  bool has_backlog() const {
    return evaluator_.has_backlog() || doubts_.has_words() || writer_.keeps_any() ||
           short_path_.keeps_any();
  }
  void StartBacklog();

  // As Errands::StopUnwanted.
  bool StopUnwanted();
  // Leaves an error wherever a stopped launch has left its work undone.
  void FailStopped();
  // The same for the values that have not been started.
  void FailUnstarted() { evaluator_.FailUnstarted(Cancelled()); }

  // A new profile takes the place of one that is running. Neither call starts any work.
  void StartRecording(memory::Places& places);
  std::shared_ptr<Recorder> StopRecording();
  // Null unless the session is being profiled.
  Recorder* recorder() const { return launcher_.recorder(); }
  const Copies& copies() const { return copies_; }

  void AddStats(std::map<std::string, int64_t>& stats) const;
  void InjectFault(int64_t allocations) { launcher_.InjectFault(allocations); }

 private:
  friend class ShortPath;
  friend class Step;

  // A user's write, which fails if `operands` spoils.
  void NoteWrite(Buffer& target, DoubtPtr operands, int stream);

  // The streams' notifiers judge doubts until the streams are gone.
  Doubts doubts_;
  schedule::Queues queues_;
  Launcher launcher_;
  Evaluator evaluator_;
  Copies copies_;
  Versions versions_;
  Writer writer_;
  tenant::Counts& counts_;
  ShortPath short_path_;
  uint64_t last_buffer_number_ = 0;
  uint32_t profiles_ = 0;
};

}  // namespace arrayd::engine
