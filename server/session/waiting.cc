// The operations on streams, events and pools, and those that only ask.
#include <fmt/core.h>

#include <utility>

#include "proto/model/error.h"
#include "server/session/interpreter.h"

namespace arrayd::session {

namespace action = model::action;

absl::Status Interpreter::Run(const Call& /*call*/, const action::Release& /*action*/) {
  return absl::OkStatus();
}

absl::Status Interpreter::Run(const Call& call, const action::Wait& /*action*/) {
  if (ReportFailedWrite(call)) return absl::OkStatus();
  absl::Status status;
  schedule::Events events;
  int stream = call.origin.stream;
  for (const plan::Source& operand : call.operands) {
    const plan::NodePtr& node = std::get<plan::View>(operand).node;
    status.Update(evaluator_.Store(node, plan::Reason::kWanted));
    if (node->mapped) {
      // The client may be about to write it.
      DetachDownloads(call.origin, node);
      for (const memory::Fence& use : node->block()->uses()) events.push_back(use.event);
    }
    if (node->block() == nullptr || node->block()->last_write().event == nullptr) continue;
    events.push_back(node->block()->last_write().event);
    // Its own stream's notifier is not stuck behind unrelated work.
    stream = node->origin.stream;
  }
  if (call.operands.empty()) {
    const absl::StatusOr<schedule::Milestone> end = FinishStream(stream, kernels::Timing::kUntimed);
    status.Update(end.status());
    if (end.ok()) events = end->events();
  }
  queues_.NoteWait(stream);
  if (status.ok()) {
    CompleteAfter(call, stream, std::move(events));
  } else {
    Complete(call, std::move(status));
  }
  return absl::OkStatus();
}

absl::Status Interpreter::Run(const Call& call, const action::OpenStream& /*action*/) {
  ARRAYD_ASSIGN_OR_RETURN(const int number, queues_.Open());
  handles_.Add(call.result, StreamNumber{number});
  return absl::OkStatus();
}

absl::Status Interpreter::Run(const Call& call, const action::RecordEvent& /*action*/) {
  ARRAYD_ASSIGN_OR_RETURN(const schedule::Milestone milestone,
                          FinishStream(call.origin.stream, kernels::Timing::kTimed));
  handles_.Add(call.result, std::make_shared<const schedule::Milestone>(milestone));
  if (call.completion != 0 && !ReportFailedWrite(call, milestone.events())) {
    CompleteAfter(call, call.origin.stream, milestone.events());
  }
  return absl::OkStatus();
}

absl::Status Interpreter::Run(const Call& call, const action::AwaitEvent& /*action*/) {
  return queues_.Await(call.origin.stream, *call.events[0]);
}

absl::Status Interpreter::Run(const Call& call, const action::Elapsed& /*action*/) {
  schedule::Events both = call.events[0]->events();
  for (auto& event : call.events[1]->events()) both.push_back(std::move(event));
  CompleteAfter(call, call.origin.stream, std::move(both),
                [events = call.events](model::Completion& completion) {
                  ARRAYD_ASSIGN_OR_RETURN(const auto elapsed, events[1]->Since(*events[0]));
                  completion.elapsed_nanoseconds = elapsed.count();
                  return absl::OkStatus();
                });
  return absl::OkStatus();
}

absl::Status Interpreter::Run(const Call& call, const action::Stats& /*action*/) {
  const memory::Pool& device = resources_.places.pool(call.origin.place);
  if (const memory::Account* pool = call.origin.pool) {
    CompleteAfter(call, call.origin.stream, {}, [&](model::Completion& completion) {
      const memory::Account::Usage usage = pool->usage();
      completion.stats = {
          {"buffers_allocated", usage.allocations},
          {"bytes_allocated", usage.allocated},
          {"bytes_in_use", usage.in_use},
          {"peak_bytes", usage.peak},
          {"bytes_limit", pool->limit().value_or(device.limit())},
      };
      return absl::OkStatus();
    });
    return absl::OkStatus();
  }
  device.device().SettleShares();
  const memory::Account::Usage own = account_.usage();
  const memory::Pool::Usage all = device.usage();
  const memory::Room::Spilled spilled = resources_.places.spilled(call.origin.place);
  CompleteAfter(call, call.origin.stream, {}, [&](model::Completion& completion) {
    completion.stats = {
        {"operations", operations_},
        {"kernels_launched", launcher_.kernels_launched()},
        {"device_nanoseconds", tenant_.share(call.origin.place)->device_time().count()},
        {"buffers_allocated", own.allocations},
        {"bytes_allocated", own.allocated},
        {"bytes_uploaded", bytes_uploaded_},
        {"bytes_downloaded", bytes_downloaded_},
        {"device_copies", copies_.moves()},
        {"bytes_copied_between_devices", copies_.bytes_moved()},
        {"handles", handles_.size()},
        {"session_bytes_in_use", own.in_use},
        {"session_peak_bytes", own.peak},
        {"bytes_in_use", all.in_use},
        {"bytes_cached", all.cached},
        {"bytes_limit", device.limit()},
        {"bytes_spilled", spilled.ever},
        {"bytes_spilled_now", spilled.now},
        {"tenant_bytes_in_use", tenant_.memory().usage(call.origin.place).in_use},
        {"tenant_host_bytes_in_use", tenant_.memory().host_in_use()},
        {"sessions", resources_.sessions.load()},
    };
    transfers_.AddStats(completion.stats);
    return absl::OkStatus();
  });
  return absl::OkStatus();
}

absl::Status Interpreter::Run(const Call& call, const action::OpenPool& action) {
  // A pool's account lasts as long as its session.
  constexpr int64_t kMaxPools = 65536;
  if (pools_opened_ == kMaxPools) {
    return absl::ResourceExhaustedError(fmt::format("a session may open {} pools", kMaxPools));
  }
  ++pools_opened_;
  handles_.Add(call.result, &account_.OpenShare(action.name, action.limit_bytes));
  return absl::OkStatus();
}

absl::Status Interpreter::Run(const Call& call, const action::Address& /*action*/) {
  const plan::View& view = call.array();
  CompleteAfter(call, call.origin.stream, {}, [&](model::Completion& completion) {
    ARRAYD_RETURN_IF_ERROR(evaluator_.Store(view.node, plan::Reason::kWanted));
    if (const auto& block = view.node->block()) {
      ARRAYD_ASSIGN_OR_RETURN(const memory::Pins pins, launcher_.Pin(*block, call.origin));
      completion.address = reinterpret_cast<uintptr_t>(block->data()) + view.layout.offset;
    }
    return absl::OkStatus();
  });
  return absl::OkStatus();
}

absl::StatusOr<schedule::Milestone> Interpreter::FinishStream(int stream, kernels::Timing timing) {
  evaluator_.StartStream(stream, plan::Reason::kWanted);
  return queues_.Record(stream, timing);
}

}  // namespace arrayd::session
