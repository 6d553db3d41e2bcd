// The operation that gives the client a buffer's own memory.
#include <fmt/core.h>

#include <utility>

#include "proto/model/error.h"
#include "server/session/interpreter.h"

namespace arrayd::session {
namespace {

// Each costs the daemon a descriptor, and whole pages.
constexpr size_t kMaxMappedBuffers = 1024;

void AddUses(const plan::Node& node, schedule::Events& events) {
  if (node.block() == nullptr) return;
  for (const memory::Fence& use : node.block()->uses()) events.push_back(use.event);
}

}  // namespace

absl::Status Interpreter::Run(const Call& call, const model::action::Map& action) {
  ARRAYD_RETURN_IF_ERROR(transfers_.Claim(action.transfer));
  if (ReportFailedWrite(call)) return absl::OkStatus();
  absl::Status status = call.read_only && call.array().node->layout().size() > 0
                            ? StartMappingCopy(call, action.transfer)
                            : StartMapping(call, call.array().node, action.transfer);
  if (!status.ok()) Complete(call, std::move(status));
  return absl::OkStatus();
}

// No device lets memory be mapped for reading alone. The client maps a handle only once, so a
// later Map brings the same copy up to date.
absl::Status Interpreter::StartMappingCopy(const Call& call, uint64_t transfer) {
  const plan::NodePtr& original = call.array().node;
  plan::Origin origin = call.origin;
  origin.pool = nullptr;
  ARRAYD_ASSIGN_OR_RETURN(const model::Layout bytes,
                          model::DenseLayout(model::DType::kUInt8, {original->layout().bytes()}));
  plan::NodePtr copy = plan::Copy(origin, {original, bytes}, bytes);
  plan::NodePtr* const kept = handles_.MappedCopy(call.handle);
  if (kept != nullptr && *kept != nullptr) {
    ARRAYD_RETURN_IF_ERROR(evaluator_.Write(plan::Whole(*kept), std::move(copy)));
    return StartMapping(call, *kept, transfer);
  }
  ARRAYD_RETURN_IF_ERROR(StartMapping(call, copy, transfer));
  if (kept != nullptr) *kept = std::move(copy);
  return absl::OkStatus();
}

absl::Status Interpreter::StartMapping(const Call& call, const plan::NodePtr& node,
                                       uint64_t transfer) {
  if (node->layout().size() == 0) {
    ARRAYD_RETURN_IF_ERROR(AwaitArrival(*node));
    CompleteAfter(call, call.origin.stream, {});
    return absl::OkStatus();
  }

  schedule::Events earlier;
  if (!node->mapped) {
    std::erase_if(mapped_, [](const auto& buffer) { return buffer.expired(); });
    if (mapped_.size() >= kMaxMappedBuffers) {
      return model::Error(
          model::ErrorKind::kMemory,
          fmt::format("map: a session can have {} mapped buffers at once", kMaxMappedBuffers));
    }
    AddUses(*node, earlier);
    copies_.Forget(*node);
    ARRAYD_RETURN_IF_ERROR(evaluator_.Share(node, call.origin));
    mapped_.push_back(node);
  }
  DetachDownloads(call.origin, node);
  AddUses(*node, earlier);

  transfers_.OfferDescriptor(transfer, node->block());
  CompleteAfter(call, call.origin.stream, std::move(earlier),
                [bytes = node->block()->shared()->bytes()](model::Completion& completion) {
                  completion.shared_bytes = bytes;
                  return absl::OkStatus();
                });
  return absl::OkStatus();
}

}  // namespace arrayd::session
