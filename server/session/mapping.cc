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
  absl::Status status = StartMapping(call, action.transfer);
  if (!status.ok()) Complete(call, std::move(status));
  return absl::OkStatus();
}

absl::Status Interpreter::StartMapping(const Call& call, uint64_t transfer) {
  const plan::NodePtr& node = call.array().node;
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
