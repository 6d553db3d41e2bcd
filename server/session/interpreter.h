#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "proto/model/operation.h"
#include "server/memory/account.h"
#include "server/plan/recipes.h"
#include "server/session/completions.h"
#include "server/session/copies.h"
#include "server/session/evaluator.h"
#include "server/session/handles.h"
#include "server/session/named_buffers.h"
#include "server/session/resources.h"
#include "server/session/routines.h"
#include "server/session/transfers.h"

namespace arrayd::session {

// Carries out one session's operations, in order. One thread at a time, except for Cancel.
class Interpreter {
 public:
  Interpreter(Resources& resources, tenant::Tenant& tenant, memory::Account& account,
              Transfers& transfers, Completions& completions, tenant::Counts& counts,
              uint64_t session);

  // Opens the session's own stream. Comes before anything else.
  absl::Status Start() { return queues_.Open().status(); }

  // The latency of answers counts from here.
  void BeginBatch() { batch_began_ = std::chrono::steady_clock::now(); }

  // An error means that the operation has been rejected.
  absl::Status Apply(const model::Operation& operation);
  // Does all that is due for an operation which cannot be carried out.
  void Reject(const model::Operation& operation, const absl::Status& error);

  bool has_backlog() const { return evaluator_.has_backlog(); }
  void StartBacklog() { evaluator_.StartAll(); }

  void Cancel() { queues_.Cancel(); }

 private:
  // An operation with its handles looked up.
  struct Call {
    plan::Origin origin;
    absl::InlinedVector<plan::Source, model::kMaxArity> operands;
    std::optional<plan::View> out;
    absl::InlinedVector<EventPtr, 2> events;
    model::Handle result = 0;
    uint64_t completion = 0;
    // Of the first operand, if that is an array. The call may have released it.
    model::Handle handle = 0;
    bool read_only = false;

    const plan::View& array(int i = 0) const { return std::get<plan::View>(operands[i]); }
    const model::Scalar& scalar(int i = 0) const { return std::get<model::Scalar>(operands[i]); }
  };

  // Fills in what a successful completion carries.
  using Answer = std::function<absl::Status(model::Completion&)>;

  // interpreter.cc
  absl::Status Resolve(const model::Operation& operation, Call& call) const;
  absl::Status Place(const model::Operation& operation, Call& call);
  void Release(model::Handle handle);
  absl::Status Yield(const Call& call, plan::View view);
  absl::Status Yield(const Call& call, absl::StatusOr<plan::NodePtr> node);
  void Complete(const Call& call, absl::Status error);
  void CompleteAfter(const Call& call, int stream, schedule::Events events, Answer answer = {},
                     int64_t held_bytes = 0);
  // If a write has failed unreported, completes the call with that once `events` have happened.
  bool ReportFailedWrite(const Call& call, schedule::Events events = {});

  // computing.cc
  absl::Status Run(const Call& call, const model::action::Elementwise& action);
  absl::Status Run(const Call& call, const model::action::Copy& action);
  absl::Status Run(const Call& call, const model::action::Reduce& action);
  absl::Status Run(const Call& call, const model::action::Fill& action);
  absl::Status Run(const Call& call, const model::action::Range& action);
  absl::Status Run(const Call& call, const model::action::Reshape& action);
  absl::Status Run(const Call& call, const model::action::Transpose& action);
  absl::Status Run(const Call& call, const model::action::Subscript& action);
  absl::Status Run(const Call& call, const model::action::Take& action);
  absl::Status Run(const Call& call, const model::action::Put& action);
  absl::Status Run(const Call& call, const model::action::Accumulate& action);
  absl::Status Run(const Call& call, const model::action::Nonzero& action);
  absl::Status Run(const Call& call, const model::action::Compress& action);
  absl::Status Run(const Call& call, const model::action::Matmul& action);
  absl::Status Run(const Call& call, const model::action::Sort& action);
  absl::Status Run(const Call& call, const model::action::Search& action);
  absl::Status Run(const Call& call, const model::action::Bincount& action);
  absl::Status RunElementwise(const Call& call, const model::action::Elementwise& action);
  absl::Status CheckExponents(const Call& call);

  // mapping.cc
  absl::Status Run(const Call& call, const model::action::Map& action);
  absl::Status StartMapping(const Call& call, const plan::NodePtr& node, uint64_t transfer);
  absl::Status StartMappingCopy(const Call& call, uint64_t transfer);

  // naming.cc
  absl::Status Run(const Call& call, const model::action::Publish& action);
  absl::Status Run(const Call& call, const model::action::Attach& action);
  absl::Status Run(const Call& call, const model::action::Unpublish& action);
  absl::Status Run(const Call& call, const model::action::ListNames& action);
  absl::Status Publish(const Call& call, const model::action::Publish& action);
  absl::StatusOr<plan::View> ViewToPublish(plan::Origin origin, const plan::View& view,
                                           const model::Sharing& sharing);

  // transferring.cc
  absl::Status Run(const Call& call, const model::action::Upload& action);
  absl::Status Run(const Call& call, const model::action::Download& action);
  absl::Status StartDownload(const Call& call, const plan::View& packed, uint64_t transfer);
  // Comes before anything that writes a mapped or named buffer, or tells the client that it may.
  void DetachDownloads(plan::Origin origin, const plan::NodePtr& mapped);

  // waiting.cc
  absl::Status Run(const Call& call, const model::action::Release& action);
  absl::Status Run(const Call& call, const model::action::Wait& action);
  absl::Status Run(const Call& call, const model::action::OpenStream& action);
  absl::Status Run(const Call& call, const model::action::RecordEvent& action);
  absl::Status Run(const Call& call, const model::action::AwaitEvent& action);
  absl::Status Run(const Call& call, const model::action::Elapsed& action);
  absl::Status Run(const Call& call, const model::action::Stats& action);
  absl::Status Run(const Call& call, const model::action::OpenPool& action);
  absl::Status Run(const Call& call, const model::action::Address& action);
  absl::StatusOr<schedule::Milestone> FinishStream(int stream, kernels::Timing timing);

  Resources& resources_;
  tenant::Tenant& tenant_;
  memory::Account& account_;
  Transfers& transfers_;
  Completions& completions_;
  tenant::Counts& counts_;
  schedule::Queues queues_;
  Launcher launcher_;
  Evaluator evaluator_;
  Routines routines_;
  Copies copies_;
  Handles handles_;
  tenant::Holding handles_charged_;
  NamedBuffers named_;
  // The buffers that the client has mapped, some of them since released.
  std::vector<std::weak_ptr<plan::Node>> mapped_;

  // The first failed write that the client has not heard of.
  absl::Status write_error_;
  std::chrono::steady_clock::time_point batch_began_;
  int64_t operations_ = 0;
  int64_t pools_opened_ = 0;
  int64_t bytes_uploaded_ = 0;
  int64_t bytes_downloaded_ = 0;
};

}  // namespace arrayd::session
