#include "server/transport/batches.h"

#include <fmt/core.h>
#include <grpcpp/server_context.h>

#include "proto/codec/codec.h"
#include "proto/codec/direct.h"
#include "proto/codec/envelope.h"
#include "proto/model/error.h"
#include "server/transport/link.h"
#include "server/transport/lookahead.h"

namespace arrayd::transport {
namespace {

constexpr int kMaxOperations = 65536;
constexpr int kMaxRejections = 64;
constexpr std::chrono::milliseconds kCancellationPoll{100};

}  // namespace

absl::Status DecodeOperation(const v1::Batch& batch, std::span<const std::string_view> serialized,
                             int index, v1::Operation& wire, model::Operation& operation) {
  const int parsed = batch.operations_size();
  if (index < parsed) return codec::Decode(batch.operations(index), operation);
  const std::string_view bytes = serialized[index - parsed];
  if (codec::DecodeDirectly(bytes, operation)) return absl::OkStatus();
  if (wire.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
    return codec::Decode(wire, operation);
  }
  operation = {};
  return model::Error(model::ErrorKind::kValue, "the operation's bytes are not a valid message");
}

absl::Status ApplyBatch(session::Session& session, const v1::Batch& batch, v1::Progress& progress,
                        absl::FunctionRef<void()> if_new,
                        std::span<const std::string_view> serialized) {
  const int count = CountOperations(batch, serialized);
  if (count > kMaxOperations) {
    return absl::InvalidArgumentError(
        fmt::format("the batch has {} operations, and may have {}", count, kMaxOperations));
  }
  session::Session::Turn turn(session);
  ARRAYD_ASSIGN_OR_RETURN(const bool is_new, turn.Admit(batch.sequence(), count));
  progress.set_acknowledged(turn.acknowledged());
  if (!is_new) return absl::OkStatus();
  if_new();
  for (const uint64_t transfer : batch.finished_transfers()) session.transfers().Forget(transfer);

  model::Operation operation;
  v1::Operation wire;
  for (int i = 0; i < count; ++i) {
    absl::Status status = DecodeOperation(batch, serialized, i, wire, operation);
    if (status.ok() && operation.completion != 0) status = session.completions().CheckRoom();
    if (status.ok()) {
      status = turn.interpreter().Apply(operation);
    } else {
      turn.interpreter().Reject(operation, status);
    }
    if (session.completions().cancelled()) return session::SessionEnded();
    // One that has a completion is counted there.
    if (!status.ok() && operation.completion == 0) session.counts().NoteError(status);
    if (status.ok() || progress.rejections_size() == kMaxRejections) continue;
    v1::Rejection& rejection = *progress.add_rejections();
    rejection.set_sequence(turn.acknowledged());
    rejection.set_operation(i);
    codec::Encode(status, *rejection.mutable_error());
  }
  return absl::OkStatus();
}

absl::StatusOr<Ending> ServeBatches(session::Session& session, Link& link, Carrier& carrier,
                                    absl::FunctionRef<void()> on_batch) {
  v1::SessionRequest request;
  std::vector<std::string_view> operations;
  v1::Progress progress;
  uint64_t confirmed = 0;
  Lookahead messages(session, carrier);
  while (true) {
    ARRAYD_ASSIGN_OR_RETURN(const Carrier::Message* message, messages.Next());
    if (message == nullptr || !codec::ParseRequest(message->bytes, request, operations))
      return Ending::kNoMoreMessages;
    if (request.has_goodbye()) return Ending::kGoodbye;
    if (!request.has_batch()) {
      return absl::InvalidArgumentError(
          "after the Hello, every message must hold a batch or a Goodbye");
    }
    on_batch();
    if (message->came_by_ring) session.transfers().NoteSharedBatch();
    const v1::Batch& batch = request.batch();
    if (batch.received() != std::exchange(confirmed, batch.received())) link.Confirm(confirmed);
    ARRAYD_RETURN_IF_ERROR(ApplyBatch(session, batch, progress, [] {}, operations));
    link.acknowledged.store(progress.acknowledged(), std::memory_order_release);
    if (batch.acknowledge() || !progress.rejections().empty()) {
      link.Send(std::exchange(progress, {}));
    }
    // Whatever protobuf has parsed would keep its memory.
    if (batch.operations_size() > 0) request.clear_batch();
  }
}

absl::Status AwaitCompletions(session::Session& session, const grpc::ServerContext& context) {
  do {
    if (context.IsCancelled()) return absl::CancelledError("the call was cancelled");
  } while (!session.completions().Settle(kCancellationPoll));
  return absl::OkStatus();
}

}  // namespace arrayd::transport
