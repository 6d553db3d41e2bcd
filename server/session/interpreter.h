#pragma once

#include "absl/container/flat_hash_set.h"
#include "server/session/call.h"

namespace arrayd::session {

// Carries out one session's operations, in order, by the rules that hold for all of them: handles,
// places, releases and rejections. One thread at a time.
class Interpreter {
 public:
  explicit Interpreter(State& session)
      : session_(session), handles_charged_(session.tenant.handles()) {}

  // An error means that the operation has been rejected.
  absl::Status Apply(const model::Operation& operation);
  // Does all that is due for an operation which cannot be carried out.
  void Reject(const model::Operation& operation, const absl::Status& error);

 private:
  absl::Status ApplyRecorded(const model::Operation& operation, engine::Recorder& recorder);
  bool ApplyShort(const model::Operation& operation);
  absl::Status ApplyInFull(const model::Operation& operation);
  absl::Status AwaitPrivateWork(const model::Operation& operation);
  absl::Status Resolve(Call& call) const;
  absl::Status Place(Call& call) const;
  static absl::Status Open(Call& call);
  bool FailWrite(const model::Operation& operation, const absl::Status& error);
  // Gives the handle's buffer, if it has one.
  engine::BufferPtr Release(model::Handle handle);

  State& session_;
  tenant::Holding handles_charged_;
  // Gone already, though the operations that release them are still to come.
  absl::flat_hash_set<model::Handle> released_early_;
};

}  // namespace arrayd::session
