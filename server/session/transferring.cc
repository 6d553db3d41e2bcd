// The operations that move bytes between the client and the device.
#include <fmt/core.h>

#include <utility>

#include "proto/model/error.h"
#include "proto/model/infer.h"
#include "proto/model/protocol.h"
#include "server/session/interpreter.h"

namespace arrayd::session {

namespace action = model::action;
using plan::View;

absl::Status Interpreter::Run(const Call& call, const action::Upload& action) {
  const model::ArraySpec& spec = action.array;
  ARRAYD_ASSIGN_OR_RETURN(model::Layout layout,
                          model::DenseLayout(spec.dtype, spec.shape, spec.order));
  if (action.transfer != 0) ARRAYD_RETURN_IF_ERROR(transfers_.Claim(action.transfer));
  const int64_t bytes = layout.bytes();
  const auto node = std::make_shared<plan::Node>(call.origin, std::move(layout));

  absl::StatusOr<Transfers::BlockPtr> block = nullptr;
  if (bytes > 0) block = evaluator_.Allocate(*node);
  absl::Status status = block.status();
  if (action.transfer != 0) {
    node->arrival = transfers_.ExpectUpload(action.transfer, block, bytes);
  } else if (status.ok() && bytes > 0) {
    status = queues_.at(call.origin.stream, call.origin.place)
                 .CopyToDevice(**block, 0, std::as_bytes(std::span(action.data)));
  }
  if (status.ok()) {
    node->Store(*std::move(block));
    bytes_uploaded_ += bytes;
    counts_.devices[call.origin.place].uploads.Note(bytes);
  } else {
    node->Fail(std::move(status));
  }
  return Yield(call, node);
}

absl::Status Interpreter::Run(const Call& call, const action::Download& action) {
  View view = call.array();
  if (action.transfer != 0) {
    ARRAYD_RETURN_IF_ERROR(transfers_.Claim(action.transfer));
  } else if (view.layout.bytes() > model::kMaxInlineBytes) {
    return model::Error(model::ErrorKind::kValue,
                        fmt::format("{} bytes do not fit in a completion, which holds {}: give the "
                                    "operation a transfer id",
                                    view.layout.bytes(), model::kMaxInlineBytes));
  }
  const bool packed = action.order == model::Order::kFortran
                          ? model::IsFortranContiguous(view.layout)
                          : model::IsCContiguous(view.layout);
  // Another session's write cannot move a slow reader out of its way, so that reads a copy.
  const bool wants_snapshot = view.node->common && action.transfer != 0;
  if (!packed || wants_snapshot) {
    ARRAYD_ASSIGN_OR_RETURN(model::Layout layout,
                            model::InferCopy(view.layout, {.order = action.order}));
    // In no pool: one that is nearly full must still be readable.
    plan::Origin origin = call.origin;
    origin.pool = nullptr;
    const plan::NodePtr copy = plan::Copy(origin, view, std::move(layout));
    if (!packed || evaluator_.Store(copy, plan::Reason::kWanted).ok()) view = plan::Whole(copy);
  }
  if (ReportFailedWrite(call)) return absl::OkStatus();
  absl::Status status = StartDownload(call, view, action.transfer);
  if (!status.ok()) Complete(call, std::move(status));
  return absl::OkStatus();
}

absl::Status Interpreter::StartDownload(const Call& call, const View& packed, uint64_t transfer) {
  ARRAYD_RETURN_IF_ERROR(evaluator_.Store(packed.node, plan::Reason::kWanted));
  const int stream = call.origin.stream;
  if (transfer == 0) queues_.NoteWait(stream);
  const int64_t bytes = packed.layout.bytes();
  const Transfers::BlockPtr block = bytes > 0 ? packed.node->block() : nullptr;
  bytes_downloaded_ += bytes;
  counts_.devices[call.origin.place].downloads.Note(bytes);

  if (transfer != 0 || block == nullptr) {
    if (transfer != 0) transfers_.OfferDownload(transfer, block, packed.layout.offset, bytes);
    schedule::Events written;
    if (block != nullptr && block->last_write().event) written = {block->last_write().event};
    CompleteAfter(call, stream, std::move(written));
    return absl::OkStatus();
  }
  ARRAYD_ASSIGN_OR_RETURN(
      schedule::Queue::Readback readback,
      queues_.at(stream, call.origin.place).CopyToHost(*block, packed.layout.offset, bytes));
  CompleteAfter(
      call, stream, {std::move(readback.filled)},
      [data = std::move(readback.bytes), bytes](model::Completion& completion) {
        completion.data.assign(reinterpret_cast<const char*>(data.get()), bytes);
        return absl::OkStatus();
      },
      bytes);
  return absl::OkStatus();
}

void Interpreter::DetachDownloads(plan::Origin origin, const plan::NodePtr& mapped) {
  origin.pool = nullptr;
  origin.place = mapped->origin.place;
  transfers_.DetachDownloads(
      *mapped->block(), [&](int64_t offset, int64_t bytes) -> absl::StatusOr<Transfers::BlockPtr> {
        ARRAYD_RETURN_IF_ERROR(queues_.Reach(origin.stream, origin.place));
        ARRAYD_ASSIGN_OR_RETURN(const model::Layout dense,
                                model::DenseLayout(model::DType::kUInt8, {bytes}));
        View part{mapped, dense};
        part.layout.offset = offset;
        const plan::NodePtr copy = plan::Copy(origin, part, dense);
        ARRAYD_RETURN_IF_ERROR(evaluator_.Store(copy, plan::Reason::kInputOverwritten));
        return copy->block();
      });
}

}  // namespace arrayd::session
