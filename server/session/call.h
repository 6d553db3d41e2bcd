#pragma once

#include <optional>
#include <vector>

#include "server/engine/step.h"
#include "server/memory/account.h"
#include "server/plan/recipes.h"
#include "server/session/answers.h"
#include "server/session/cancelling.h"
#include "server/session/handles.h"
#include "server/session/known_kernels.h"
#include "server/session/named_buffers.h"
#include "server/session/resources.h"
#include "server/session/transfers.h"

namespace arrayd::session {

class ProfilePages;

// What a session's operations act on.
struct State {
  Resources& resources;
  tenant::Tenant& tenant;
  memory::Account& account;
  Transfers& transfers;
  Completions& completions;
  tenant::Counts& counts;
  uint64_t number = 0;
  int home = 0;  // The place of an operation that names no device and has no array.

  engine::Engine engine{resources.places, tenant, account, counts, number};
  Answers answers{completions, counts, engine};
  Cancelling cancelling{engine, answers};
  Handles handles;
  NamedBuffers named;
  KnownKernels kernels;
  std::shared_ptr<ProfilePages> profile;  // What the client has yet to fetch of its last report.
  // The buffers that the client has mapped, some of them since released.
  std::vector<std::weak_ptr<engine::Buffer>> mapped;

  // Those ever opened: each lasts as long as the session.
  tenant::Holding streams{tenant.memory().overhead().streams};
  tenant::Holding pools{tenant.memory().overhead().pools};

  int64_t operations = 0;
  int64_t bytes_uploaded = 0;
  int64_t bytes_downloaded = 0;
};

// An operation with its handles looked up.
struct Call {
  Call(State& session, const model::Operation& operation)
      : session(session),
        operation(operation),
        step(session.engine, model::Name(operation.action)) {}

  const plan::View& array(int i = 0) const { return std::get<plan::View>(operands[i]); }
  const model::Scalar& scalar(int i = 0) const { return std::get<model::Scalar>(operands[i]); }
  // Of the first operand, which is an array. The call may have released it.
  model::Handle handle() const {
    return std::get<model::ArrayOperand>(operation.operands[0]).handle;
  }
  engine::Step::Author author() const {
    return operation.fills ? engine::Step::Author::kLibrary : engine::Step::Author::kUser;
  }

  // These first close the step: a client that is slow to read must hold up no other session.
  void Complete(engine::Verdict verdict) {
    step.Close();
    session.answers.Send({operation.completion, std::move(verdict.status), verdict.write_failed});
  }
  void CompleteAfter(Answers::Later later) {
    step.Close();
    session.answers.SendLater(operation.completion, std::move(later));
  }
  void Answer(Answers::Filler fill) { CompleteAfter({.fill = std::move(fill)}); }

  State& session;
  const model::Operation& operation;
  // Of the array operands. Their handles keep them alive, or else `released` does.
  absl::InlinedVector<engine::Buffer*, model::kMaxArity> buffers;
  absl::InlinedVector<engine::BufferPtr, model::kMaxArity> released;
  engine::BufferPtr first;  // Of the first operand, except in an elementwise operation.
  absl::InlinedVector<plan::Source, model::kMaxArity> operands;
  std::optional<engine::Array> out;
  absl::InlinedVector<EventPtr, 2> events;
  bool read_only = false;  // Of the first operand's handle.
  engine::Step step;
};

}  // namespace arrayd::session
