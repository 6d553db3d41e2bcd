// The rules that hold for every operation: handles, releases, rejections and completions.
#include "server/session/interpreter.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "proto/model/error.h"

namespace arrayd::session {
namespace {

bool IsResult(const model::Operation& operation, model::Handle handle) {
  return std::ranges::find(operation.results, handle) != operation.results.end();
}

const model::Layout& LayoutOf(const model::ArrayOperand& operand, const plan::View& held) {
  return operand.layout ? *operand.layout : held.layout;
}

template <class... Actions>
bool IsOneOf(const model::Action& action) {
  return (std::holds_alternative<Actions>(action) || ...);
}

// Whether the operation is about its operand's own buffer, wherever that is.
bool StaysWithOperand(const model::Operation& operation) {
  namespace action = model::action;
  return IsOneOf<action::Reshape, action::Transpose, action::Subscript, action::Download,
                 action::Address, action::Map, action::Publish>(operation.action);
}

bool BringsOperands(const model::Operation& operation) {
  if (IsOneOf<model::action::Wait>(operation.action)) return operation.device.has_value();
  // A clone may move its operand straight into the result.
  return operation.out || !IsOneOf<model::action::Copy>(operation.action);
}

// Whether an operand has met a limit, and the operation's result or completion will say so.
bool PassesOnRefusal(const model::Operation& operation, const absl::Status& error) {
  return absl::IsResourceExhausted(error) && Handles::IsHeldError(error) &&
         (!operation.results.empty() || operation.completion != 0);
}

}  // namespace

Interpreter::Interpreter(Resources& resources, tenant::Tenant& tenant, memory::Account& account,
                         Transfers& transfers, Completions& completions, tenant::Counts& counts,
                         uint64_t session)
    : resources_(resources),
      tenant_(tenant),
      account_(account),
      transfers_(transfers),
      completions_(completions),
      counts_(counts),
      queues_(resources.places, tenant.shares()),
      launcher_(account, tenant, resources.places, queues_, counts, session),
      evaluator_(launcher_, tenant.queued(), tenant.memory().Limit(0)),
      routines_(evaluator_, launcher_, queues_, completions),
      copies_(evaluator_, queues_, resources.places.spares(), counts),
      handles_charged_(tenant.handles()) {}

absl::Status Interpreter::Apply(const model::Operation& operation) {
  Call call;
  call.origin.name = model::Name(operation.action);
  call.origin.pending = evaluator_.pending_count();
  absl::Status status = Resolve(operation, call);
  if (status.ok()) {
    status = handles_charged_.Reach(handles_.size() + std::ssize(operation.results) -
                                    std::ssize(operation.release));
    if (!status.ok()) {
      // Like exhausted memory, this lies in the result and is no rejection.
      Reject(operation, status);
      return absl::OkStatus();
    }
  }
  if (status.ok()) status = Place(operation, call);
  if (status.ok()) {
    // Before running, so that the planner knows a temporary for what it is.
    for (const model::Handle handle : operation.release) Release(handle);
    handles_charged_.Force(handles_.size() + std::ssize(operation.results));
    status = std::visit([&](const auto& action) { return Run(call, action); }, operation.action);
  }
  if (!status.ok()) {
    if (!Handles::IsHeldError(status)) status = model::InContext(call.origin.name, status);
    Reject(operation, status);
    return PassesOnRefusal(operation, status) ? absl::OkStatus() : status;
  }

  for (const plan::Source& operand : call.operands) {
    const auto* view = std::get_if<plan::View>(&operand);
    if (view == nullptr) continue;
    // No operation will announce its next write.
    if (view->node->changes_unseen()) evaluator_.StoreDependents(view->node, plan::Reason::kMapped);
    evaluator_.Review(view->node);
  }
  if (std::ranges::find(operation.release, call.result) != operation.release.end()) {
    Release(call.result);
  }
  handles_charged_.Force(handles_.size());
  evaluator_.SettleBacklog();
  if (!std::holds_alternative<model::action::Release>(operation.action)) ++operations_;
  return status;
}

void Interpreter::Reject(const model::Operation& operation, const absl::Status& error) {
  for (const model::Handle handle : operation.results) {
    if (!handles_.CheckUnused(handle).ok()) continue;
    if (absl::Status room = handles_charged_.Reach(handles_.size() + 1); room.ok()) {
      handles_.AddError(handle, error);
    } else {
      handles_.AddRefused(handle, std::move(room));
    }
  }
  for (const model::Handle handle : operation.release) Release(handle);
  handles_charged_.Force(handles_.size());
  const auto* upload = std::get_if<model::action::Upload>(&operation.action);
  if (upload != nullptr && transfers_.Claim(upload->transfer).ok()) {
    transfers_.ExpectUpload(upload->transfer, error, 0);
  }
  if (operation.completion != 0) Complete({.completion = operation.completion}, error);
}

absl::Status Interpreter::Resolve(const model::Operation& operation, Call& call) const {
  call.completion = operation.completion;
  for (const model::Handle handle : operation.results) {
    ARRAYD_RETURN_IF_ERROR(handles_.CheckUnused(handle));
    call.result = handle;
  }
  for (const model::Handle handle : operation.release) {
    if (!IsResult(operation, handle)) ARRAYD_RETURN_IF_ERROR(handles_.CheckLive(handle));
  }
  ARRAYD_ASSIGN_OR_RETURN(call.origin.stream, handles_.Stream(operation.stream));
  ARRAYD_ASSIGN_OR_RETURN(call.origin.pool, handles_.Pool(operation.pool));
  for (const model::Operand& operand : operation.operands) {
    if (const auto* array = std::get_if<model::ArrayOperand>(&operand)) {
      ARRAYD_ASSIGN_OR_RETURN(const plan::View* held, handles_.Array(*array));
      if (call.origin.pool == nullptr) call.origin.pool = held->node->origin.pool;
      if (call.operands.empty()) {
        call.handle = array->handle;
        call.read_only = handles_.IsReadOnly(array->handle);
      }
      call.operands.emplace_back(std::in_place_type<plan::View>, held->node,
                                 LayoutOf(*array, *held));
    } else {
      call.operands.emplace_back(std::get<model::Scalar>(operand));
    }
  }
  if (operation.out) {
    ARRAYD_RETURN_IF_ERROR(handles_.CheckWritable(operation.out->handle));
    ARRAYD_ASSIGN_OR_RETURN(const plan::View* held, handles_.Array(*operation.out));
    call.out.emplace(held->node, LayoutOf(*operation.out, *held));
  }

  absl::InlinedVector<model::Handle, 2> events;
  if (const auto* await = std::get_if<model::action::AwaitEvent>(&operation.action)) {
    events = {await->event};
  } else if (const auto* elapsed = std::get_if<model::action::Elapsed>(&operation.action)) {
    events = {elapsed->start, elapsed->end};
  }
  for (const model::Handle handle : events) {
    ARRAYD_ASSIGN_OR_RETURN(call.events.emplace_back(), handles_.Event(handle));
  }
  return absl::OkStatus();
}

// Settles where the call runs, and brings its operands there.
absl::Status Interpreter::Place(const model::Operation& operation, Call& call) {
  const auto places = static_cast<uint32_t>(resources_.places.size());
  if (operation.device >= places) {
    return model::Error(model::ErrorKind::kValue,
                        fmt::format("unknown device {}: this daemon has {}, numbered from 0",
                                    operation.device.value_or(0), places));
  }
  const auto* first = std::ranges::find_if(call.operands, [](const plan::Source& operand) {
    return std::holds_alternative<plan::View>(operand);
  });
  int& place = call.origin.place;
  if (call.out) {
    place = call.out->node->origin.place;
    copies_.Forget(*call.out->node);
    if (call.out->node->changes_unseen()) DetachDownloads(call.origin, call.out->node);
  } else if (operation.device && !StaysWithOperand(operation)) {
    place = static_cast<int>(*operation.device);
  } else if (first != call.operands.end()) {
    place = std::get<plan::View>(*first).node->origin.place;
  }
  ARRAYD_RETURN_IF_ERROR(queues_.Reach(call.origin.stream, place));

  for (plan::Source& operand : call.operands) {
    auto* view = std::get_if<plan::View>(&operand);
    if (view != nullptr && view->node->origin.place != place && BringsOperands(operation)) {
      *view = copies_.Bring(call.origin, *view);
    }
  }
  return absl::OkStatus();
}

void Interpreter::Release(model::Handle handle) {
  const std::optional<Entry> entry = handles_.Remove(handle);
  if (!entry) return;
  if (const auto* view = std::get_if<plan::View>(&*entry)) {
    if (--view->node->handles == 0) copies_.Forget(*view->node);
    evaluator_.Review(view->node);
  } else if (const auto* stream = std::get_if<StreamNumber>(&*entry)) {
    queues_.Close(stream->number);
  }
}

absl::Status Interpreter::Yield(const Call& call, plan::View view) {
  ++view.node->handles;
  // A view has the rights of the handle from which it is made.
  if (call.read_only && view.node == call.array().node) handles_.MakeReadOnly(call.result);
  handles_.AddArray(call.result, std::move(view));
  return absl::OkStatus();
}

absl::Status Interpreter::Yield(const Call& call, absl::StatusOr<plan::NodePtr> node) {
  ARRAYD_RETURN_IF_ERROR(node.status());
  if (call.out) {
    write_error_.Update(evaluator_.Write(*call.out, *std::move(node)));
    return absl::OkStatus();
  }
  ARRAYD_RETURN_IF_ERROR(Yield(call, plan::Whole(*node)));
  evaluator_.Adopt(*node);
  return absl::OkStatus();
}

void Interpreter::Complete(const Call& call, absl::Status error) {
  completions_.Promise();
  counts_.NoteAnswer(std::chrono::steady_clock::now() - batch_began_, error);
  completions_.Send({call.completion, std::move(error)});
}

void Interpreter::CompleteAfter(const Call& call, int stream, schedule::Events events,
                                Answer answer, int64_t held_bytes) {
  completions_.Promise();
  queues_.notifier(stream).After(
      std::move(events),
      [&completions = completions_, &counts = counts_, began = batch_began_, id = call.completion,
       answer = std::move(answer)](absl::Status status) {
        model::Completion completion{id, std::move(status)};
        if (completion.status.ok() && answer) completion.status = answer(completion);
        counts.NoteAnswer(std::chrono::steady_clock::now() - began, completion.status);
        completions.Send(std::move(completion));
      },
      held_bytes);
}

bool Interpreter::ReportFailedWrite(const Call& call, schedule::Events events) {
  if (write_error_.ok()) return false;
  CompleteAfter(
      call, call.origin.stream, std::move(events),
      [error = std::exchange(write_error_, absl::OkStatus())](model::Completion& completion) {
        completion.write_failed = true;
        return error;
      });
  return true;
}

}  // namespace arrayd::session
