#include "server/session/transferring.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "proto/model/error.h"
#include "proto/model/protocol.h"
#include "server/plan/effort.h"
#include "server/session/computing.h"

namespace arrayd::session {
namespace {

namespace action = model::action;
using engine::BufferPtr;

// Each costs the daemon a descriptor, and whole pages.
constexpr size_t kMaxMappedBuffers = 1024;
// An inline transfer up to this size takes no more than any queued operation.
constexpr int64_t kMostUncountedBytes = 512;

// Its bytes wait in the stream's queue if that is busy.
absl::Status UploadInline(Call& call, memory::Block& block, std::string_view data) {
  const plan::Origin origin = call.step.origin;
  schedule::Queues& queues = call.session.engine.queues();
  ARRAYD_RETURN_IF_ERROR(queues.at(origin.stream, origin.place)
                             .CopyToDevice(block, 0, std::as_bytes(std::span(data))));
  if (std::ssize(data) <= kMostUncountedBytes || block.room().spills()) return absl::OkStatus();
  call.session.tenant.memory().overhead().uploads.Add(
      std::ssize(data), block.last_write().event, queues.RequesterFor(origin.stream, origin.place));
  return absl::OkStatus();
}

absl::Status StartDownload(Call& call, const action::Download& action) {
  const int stream = call.step.origin.stream;
  const int64_t bytes = call.array().layout.bytes();
  Answers::Later later{.stream = stream};
  if (action.transfer == 0) {
    std::shared_ptr<tenant::Holding> charged;
    if (bytes > kMostUncountedBytes) {
      charged = std::make_shared<tenant::Holding>(call.session.tenant.memory().overhead().unread);
      ARRAYD_RETURN_IF_ERROR(charged->Reach(bytes));
    }
    ARRAYD_ASSIGN_OR_RETURN(auto fetched, call.step.Fetch(call.array(), action.order));
    later.outcome = std::move(fetched.second);
    later.fill = [data = std::move(fetched.first), bytes, charged](model::Completion& completion) {
      completion.data.assign(reinterpret_cast<const char*>(data.get()), bytes);
      return absl::OkStatus();
    };
    later.held_bytes = bytes;
  } else {
    ARRAYD_ASSIGN_OR_RETURN(Elements elements,
                            ReadElements(call.step, call.session.tenant, call.array(), action.order,
                                         engine::Step::Pace::kClient));
    Transfers& transfers = call.session.transfers;
    transfers.OfferDownload(action.transfer, elements, bytes);
    later.outcome = std::move(elements.reading.outcome);
    later.fill = [&transfers, id = action.transfer](model::Completion& /*completion*/) {
      transfers.Approve(id);
      return absl::OkStatus();
    };
    later.if_failed = [&transfers, id = action.transfer] { transfers.Forget(id); };
  }
  call.session.bytes_downloaded += bytes;
  call.session.counts.devices[call.step.origin.place].downloads.Note(bytes);
  call.CompleteAfter(std::move(later));
  return absl::OkStatus();
}

// No device lets memory be mapped for reading alone. The client maps a handle only once, so a
// later Map brings the same copy up to date.
BufferPtr CopyToMap(Call& call) {
  const model::Layout bytes = *model::DenseLayout(model::DType::kUInt8, {call.first->bytes});
  plan::NodePtr copy = plan::Copy(call.step.temporary(), {call.array().node, bytes}, bytes);
  const BufferPtr* kept = call.session.handles.MappedCopy(call.handle());
  if (kept == nullptr || *kept == nullptr) return call.step.Adopt(std::move(copy));
  call.step.Write({*kept, bytes}, std::move(copy), engine::Step::Author::kUser);
  return *kept;
}

// Nothing can stop a kernel that writes mapped memory, so a long one runs before the move.
absl::Status ComputeIfCostly(Call& call, const plan::NodePtr& value) {
  if (!plan::IsCostly(*value)) return absl::OkStatus();
  const absl::StatusOr<engine::Outcome> computed = call.step.Await({&value, 1});
  return computed.ok() ? call.session.cancelling.Await(computed->events) : computed.status();
}

absl::Status StartMapping(Call& call, uint64_t transfer) {
  State& session = call.session;
  const BufferPtr buffer = call.read_only ? CopyToMap(call) : call.first;
  std::erase_if(session.mapped,
                [&](const auto& other) { return other.expired() || other.lock() == buffer; });
  if (buffer->bytes > 0 && session.mapped.size() >= kMaxMappedBuffers) {
    return model::Error(
        model::ErrorKind::kMemory,
        fmt::format("map: a session can have {} mapped buffers at once", kMaxMappedBuffers));
  }
  if (!call.read_only) ARRAYD_RETURN_IF_ERROR(ComputeIfCostly(call, buffer->value));
  ARRAYD_ASSIGN_OR_RETURN(engine::Outcome outcome, call.step.Map(*buffer));
  int64_t bytes = 0;
  if (const auto& block = buffer->value->block()) {
    bytes = block->shared()->bytes();
    session.mapped.push_back(buffer);
    session.transfers.OfferDescriptor(transfer, block);
  }
  if (BufferPtr* kept = session.handles.MappedCopy(call.handle())) *kept = buffer;
  call.CompleteAfter(
      {call.step.origin.stream, std::move(outcome), [bytes](model::Completion& completion) {
         completion.shared_bytes = bytes;
         return absl::OkStatus();
       }});
  return absl::OkStatus();
}

}  // namespace

absl::Status Run(Call& call, const action::Upload& action) {
  State& session = call.session;
  const plan::Origin origin = call.step.origin;
  const model::ArraySpec& spec = action.array;
  ARRAYD_ASSIGN_OR_RETURN(model::Layout layout,
                          model::DenseLayout(spec.dtype, spec.shape, spec.order));
  if (action.transfer != 0) ARRAYD_RETURN_IF_ERROR(session.transfers.Claim(action.transfer));
  const int64_t bytes = layout.bytes();
  const plan::NodePtr node =
      call.step.Upload(std::move(layout), [&](const auto& block, plan::Node& target) {
        if (action.transfer != 0) {
          target.arrival = session.transfers.ExpectUpload(action.transfer, block, bytes);
        } else if (block.ok() && bytes > 0) {
          return UploadInline(call, **block, action.data);
        }
        return absl::OkStatus();
      });
  if (node->error().ok()) {
    session.bytes_uploaded += bytes;
    session.counts.devices[origin.place].uploads.Note(bytes);
  }
  return Yield(call, node);
}

absl::Status Run(Call& call, const action::Download& action) {
  const int64_t bytes = call.array().layout.bytes();
  if (action.transfer != 0) {
    ARRAYD_RETURN_IF_ERROR(call.session.transfers.Claim(action.transfer));
  } else if (bytes > model::kMaxInlineBytes) {
    return model::Error(model::ErrorKind::kValue,
                        fmt::format("{} bytes do not fit in a completion, which holds {}: give the "
                                    "operation a transfer id",
                                    bytes, model::kMaxInlineBytes));
  }
  if (action.peek && !call.step.CanPeek(call.array())) {
    call.Complete({});
  } else if (absl::Status status = StartDownload(call, action); !status.ok()) {
    call.Complete({std::move(status)});
  }
  return absl::OkStatus();
}

absl::Status Run(Call& call, const action::Map& action) {
  ARRAYD_RETURN_IF_ERROR(call.session.transfers.Claim(action.transfer));
  if (absl::Status status = StartMapping(call, action.transfer); !status.ok())
    call.Complete({std::move(status)});
  return absl::OkStatus();
}

}  // namespace arrayd::session
