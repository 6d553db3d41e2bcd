#include "server/session/waiting.h"

#include <fmt/core.h>

#include <utility>

#include "proto/model/error.h"

namespace arrayd::session {

namespace action = model::action;

absl::Status Run(Call& /*call*/, const action::Release& /*action*/) { return absl::OkStatus(); }

absl::Status Run(Call& call, const action::Wait& action) {
  engine::Engine& engine = call.session.engine;
  int stream = call.step.origin.stream;
  const auto start = [&]() -> absl::StatusOr<engine::Outcome> {
    if (action.writes_only) return engine.OutcomeOfWrites(std::nullopt);
    if (call.operands.empty()) {
      ARRAYD_ASSIGN_OR_RETURN(const schedule::Milestone end,
                              engine.Finish(stream, kernels::Timing::kUntimed));
      engine::Outcome outcome = engine.OutcomeOfWrites(stream);
      for (auto& event : end.events()) outcome.events.push_back(std::move(event));
      return outcome;
    }
    engine::Step::Nodes values;
    for (const plan::Source& operand : call.operands)
      values.push_back(std::get<plan::View>(operand).node);
    // Its own stream's notifier is not stuck behind unrelated work.
    stream = values.back()->origin.stream;
    return call.step.Await(values);
  };
  absl::StatusOr<engine::Outcome> outcome = start();
  if (!outcome.ok()) {
    call.Complete({outcome.status()});
    return absl::OkStatus();
  }
  engine.queues().NoteWait(stream);
  // The last wait of a session must not queue up behind the answer to one that was given up.
  if (action.writes_only) {
    ARRAYD_ASSIGN_OR_RETURN(stream, engine.queues().Uncancelled());
  }
  call.CompleteAfter({stream, *std::move(outcome)});
  return absl::OkStatus();
}

absl::Status Run(Call& call, const action::OpenStream& /*action*/) {
  ARRAYD_ASSIGN_OR_RETURN(const int number, call.session.engine.queues().Open());
  if (absl::Status status = call.session.streams.Reach(number); !status.ok()) {
    call.session.engine.queues().Close(number);
    return status;
  }
  call.session.handles.Add(call.operation.results[0], StreamNumber{number});
  return absl::OkStatus();
}

absl::Status Run(Call& call, const action::RecordEvent& /*action*/) {
  ARRAYD_ASSIGN_OR_RETURN(
      const schedule::Milestone milestone,
      call.session.engine.Finish(call.step.origin.stream, kernels::Timing::kTimed));
  const auto event = std::make_shared<const schedule::Milestone>(milestone);
  call.session.engine.errands().KeepStream(call.step.origin.stream, event);
  call.session.handles.Add(call.operation.results[0], event);
  if (call.operation.completion != 0)
    call.CompleteAfter({call.step.origin.stream, {milestone.events()}});
  return absl::OkStatus();
}

absl::Status Run(Call& call, const action::AwaitEvent& /*action*/) {
  return call.session.engine.queues().Await(call.step.origin.stream, *call.events[0]);
}

absl::Status Run(Call& call, const action::Elapsed& /*action*/) {
  schedule::Events both = call.events[0]->events();
  for (auto& event : call.events[1]->events()) both.push_back(std::move(event));
  call.CompleteAfter({call.step.origin.stream,
                      {std::move(both)},
                      [events = call.events](model::Completion& completion) {
                        ARRAYD_ASSIGN_OR_RETURN(const auto elapsed, events[1]->Since(*events[0]));
                        completion.elapsed_nanoseconds = elapsed.count();
                        return absl::OkStatus();
                      }});
  return absl::OkStatus();
}

absl::Status Run(Call& call, const action::Stats& /*action*/) {
  call.session.engine.short_path().DropKept();
  const memory::Pool& device = call.session.resources.places.pool(call.step.origin.place);
  if (const memory::Account* pool = call.step.origin.pool) {
    call.Answer([&](model::Completion& completion) {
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
  const memory::Account::Usage own = call.session.account.usage();
  const memory::Pool::Usage all = device.usage();
  const memory::Room::Spilled spilled =
      call.session.resources.places.spilled(call.step.origin.place);
  const kernels::PlanCounts plans = device.device().plans();
  call.Answer([&](model::Completion& completion) {
    completion.stats = {
        {"operations", call.session.operations},
        {"device_nanoseconds",
         call.session.tenant.share(call.step.origin.place)->device_time().count()},
        {"buffers_allocated", own.allocations},
        {"bytes_allocated", own.allocated},
        {"bytes_uploaded", call.session.bytes_uploaded},
        {"bytes_downloaded", call.session.bytes_downloaded},
        {"handles", call.session.handles.size()},
        {"session_bytes_in_use", own.in_use},
        {"session_peak_bytes", own.peak},
        {"bytes_in_use", all.in_use},
        {"bytes_cached", all.cached},
        {"bytes_limit", device.limit()},
        {"bytes_spilled", spilled.ever},
        {"bytes_spilled_now", spilled.now},
        {"tenant_bytes_in_use", call.session.tenant.memory().usage(call.step.origin.place).in_use},
        {"tenant_host_bytes_in_use", call.session.tenant.memory().host_in_use()},
        {"tenant_overhead_bytes", call.session.tenant.memory().overhead_bytes()},
        {"fft_plans_made", plans.made},
        {"fft_plans_kept", plans.kept},
        {"fft_plan_bytes", plans.kept_bytes},
        {"sessions", call.session.resources.sessions.load()},
    };
    call.session.engine.AddStats(completion.stats);
    call.session.transfers.AddStats(completion.stats);
    return absl::OkStatus();
  });
  return absl::OkStatus();
}

absl::Status Run(Call& call, const action::OpenPool& action) {
  // A pool's account lasts as long as its session.
  constexpr int64_t kMaxPools = 65536;
  if (call.session.pools.amount() == kMaxPools) {
    return absl::ResourceExhaustedError(fmt::format("a session may open {} pools", kMaxPools));
  }
  ARRAYD_RETURN_IF_ERROR(call.session.pools.Reach(call.session.pools.amount() + 1));
  if (call.session.resources.injects_faults && action.name == "fail allocation") {
    call.session.engine.InjectFault(action.limit_bytes.value_or(0));
  }
  call.session.handles.Add(call.operation.results[0],
                           &call.session.account.OpenShare(action.name, action.limit_bytes));
  return absl::OkStatus();
}

absl::Status Run(Call& call, const action::Address& /*action*/) {
  const absl::StatusOr<uint64_t> address = call.step.AddressOf(call.array());
  call.Answer([&](model::Completion& completion) {
    completion.address = address.value_or(0);
    return address.status();
  });
  return absl::OkStatus();
}

}  // namespace arrayd::session
