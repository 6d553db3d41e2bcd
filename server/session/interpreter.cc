#include "server/session/interpreter.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "proto/model/error.h"
#include "server/engine/recorder.h"
#include "server/session/actions.h"
#include "server/session/computing.h"
#include "server/session/naming.h"
#include "server/session/short_steps.h"
#include "server/session/transferring.h"
#include "server/session/waiting.h"

namespace arrayd::session {
namespace {

bool IsResult(const model::Operation& operation, model::Handle handle) {
  return std::ranges::find(operation.results, handle) != operation.results.end();
}

const model::Layout& LayoutOf(const model::ArrayOperand& operand, const engine::Array& held) {
  return operand.layout ? *operand.layout : held.layout;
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

}  // namespace

absl::Status Interpreter::Apply(const model::Operation& operation) {
  if (engine::Recorder* recorder = session_.engine.recorder()) {
    return ApplyRecorded(operation, *recorder);
  }
  return ApplyShort(operation) ? absl::OkStatus() : ApplyInFull(operation);
}

absl::Status Interpreter::ApplyRecorded(const model::Operation& operation,
                                        engine::Recorder& recorder) {
  namespace action = model::action;
  if (operation.site != 0) recorder.MoveTo(operation.site);
  const bool computes =
      !IsOneOf<action::Release, action::Upload, action::Download, action::Profile>(
          operation.action);
  if (computes && ApplyShort(operation)) {
    recorder.NoteStep(operation.action, session_.engine.short_path().picoseconds());
    return absl::OkStatus();
  }
  if (!IsOneOf<action::Release>(operation.action)) recorder.EndSteps();
  const engine::Copies& copies = session_.engine.copies();
  const int64_t uploaded = session_.bytes_uploaded;
  const int64_t downloaded = session_.bytes_downloaded;
  const model::Traffic copied{copies.moves(), copies.bytes_moved()};
  absl::Status status =
      !computes && ApplyShort(operation) ? absl::OkStatus() : ApplyInFull(operation);
  // That may have been the end of the recorder.
  if (IsOneOf<action::Profile>(operation.action)) return status;
  model::SiteFigures& site = recorder.site();
  if (session_.bytes_uploaded > uploaded) site.uploads.Note(session_.bytes_uploaded - uploaded);
  if (session_.bytes_downloaded > downloaded)
    site.downloads.Note(session_.bytes_downloaded - downloaded);
  site.copies.count += copies.moves() - copied.count;
  site.copies.bytes += copies.bytes_moved() - copied.bytes;
  return status;
}

[[gnu::always_inline]] inline bool Interpreter::ApplyShort(const model::Operation& operation) {
  const bool only_releases = std::holds_alternative<model::action::Release>(operation.action);
  if (session_.resources.plans_everything || !TryShortPath(session_, handles_charged_, operation)) {
    if (!only_releases) session_.engine.short_path().EndRun();
    return false;
  }
  if (!only_releases) ++session_.operations;
  return true;
}

absl::Status Interpreter::ApplyInFull(const model::Operation& operation) {
  Handles& handles = session_.handles;
  const Cancelling::Scope scope(session_.cancelling, &operation);
  if (scope.is_forsaken()) {
    Reject(operation, engine::Cancelled());
    return absl::OkStatus();
  }
  // Like exhausted memory, a limit that is met lies in the result or the target, and is no
  // rejection. Nor is a cancellation.
  bool has_met_limit = false;
  const auto run = [&] {
    Call call(session_, operation);
    absl::Status status = AwaitPrivateWork(operation);
    if (status.ok()) status = Resolve(call);
    if (status.ok()) {
      status = handles_charged_.Reach(handles.size() + std::ssize(operation.results) -
                                      std::ssize(operation.release));
    }
    has_met_limit = absl::IsResourceExhausted(status);
    if (has_met_limit) return status;
    if (status.ok()) status = Place(call);
    if (status.ok()) {
      status = Open(call);
      has_met_limit = absl::IsResourceExhausted(status);
    }
    if (status.ok()) {
      // Before running, so that the planner knows a temporary for what it is.
      for (const model::Handle handle : operation.release) {
        engine::BufferPtr buffer = Release(handle);
        if (std::ranges::count(call.buffers, buffer.get()) > 0)
          call.released.push_back(std::move(buffer));
      }
      handles_charged_.Force(handles.size() + std::ssize(operation.results));
      status = std::visit([&](const auto& action) { return Run(call, action); }, operation.action);
    }
    return status.ok() || Handles::IsHeldError(status)
               ? status
               : model::InContext(call.step.origin.name, status);
  };
  if (absl::Status status = run(); !status.ok()) {
    const bool passes_on =
        (has_met_limit || absl::IsCancelled(status)) &&
        (FailWrite(operation, status) || !operation.results.empty() || operation.completion != 0);
    Reject(operation, status);
    return passes_on ? absl::OkStatus() : status;
  }
  for (const model::Handle handle : operation.release) {
    if (IsResult(operation, handle)) Release(handle);
  }
  handles_charged_.Force(handles.size());
  if (!std::holds_alternative<model::action::Release>(operation.action)) ++session_.operations;
  return absl::OkStatus();
}

void Interpreter::Reject(const model::Operation& operation, const absl::Status& error) {
  Handles& handles = session_.handles;
  if (operation.fills) FailWrite(operation, error);
  for (const model::Handle handle : operation.results) {
    if (!handles.CheckUnused(handle).ok()) continue;
    if (absl::Status room = handles_charged_.Reach(handles.size() + 1); room.ok()) {
      handles.AddError(handle, error);
    } else {
      handles.AddRefused(handle, std::move(room));
    }
  }
  for (const model::Handle handle : operation.release) Release(handle);
  handles_charged_.Force(handles.size());
  const auto* upload = std::get_if<model::action::Upload>(&operation.action);
  if (upload != nullptr && session_.transfers.Claim(upload->transfer).ok()) {
    session_.transfers.ExpectUpload(upload->transfer, error, 0);
  }
  if (operation.completion != 0) session_.answers.Send({operation.completion, error});
}

// A write to a named array and a move into mapped memory cannot be stopped, so they begin only
// after the stream's earlier work. The releases that would stop that work wait behind them, and are
// therefore applied ahead of their turn.
absl::Status Interpreter::AwaitPrivateWork(const model::Operation& operation) {
  engine::Errands& errands = session_.engine.errands();
  if (!errands.any()) return absl::OkStatus();
  Handles& handles = session_.handles;
  const engine::Array* target = operation.out ? handles.FindArray(operation.out->handle) : nullptr;
  const bool writes_named = target != nullptr && target->buffer->named != nullptr;
  if (!writes_named && !IsOneOf<model::action::Map>(operation.action)) return absl::OkStatus();
  const absl::StatusOr<int> stream = handles.Stream(operation.stream);
  auto end = stream.ok() ? errands.EndOfPrivateWork(*stream) : nullptr;
  if (end == nullptr) return absl::OkStatus();
  return session_.cancelling.Await({std::move(end)}, [&] {
    for (const model::Handle handle : session_.cancelling.ForsakenHandles()) {
      if (handles.FindArray(handle) == nullptr) continue;
      Release(handle);
      released_early_.insert(handle);
    }
  });
}

absl::Status Interpreter::Resolve(Call& call) const {
  const model::Operation& operation = call.operation;
  const Handles& handles = session_.handles;
  plan::Origin& origin = call.step.origin;
  model::Handle earlier = 0;
  for (const model::Handle handle : operation.results) {
    ARRAYD_RETURN_IF_ERROR(handles.CheckUnused(handle, std::exchange(earlier, handle)));
  }
  for (const model::Handle handle : operation.release) {
    if (!IsResult(operation, handle) && !released_early_.contains(handle))
      ARRAYD_RETURN_IF_ERROR(handles.CheckLive(handle));
  }
  ARRAYD_ASSIGN_OR_RETURN(origin.stream, handles.Stream(operation.stream));
  ARRAYD_ASSIGN_OR_RETURN(origin.pool, handles.Pool(operation.pool));
  for (const model::Operand& operand : operation.operands) {
    if (const auto* array = std::get_if<model::ArrayOperand>(&operand)) {
      if (released_early_.contains(array->handle)) return engine::Cancelled();
      ARRAYD_ASSIGN_OR_RETURN(const engine::Array* held, handles.Array(*array));
      if (origin.pool == nullptr && held->buffer->value != nullptr)
        origin.pool = held->buffer->value->origin.pool;
      if (call.operands.empty() && !IsOneOf<model::action::Elementwise>(operation.action)) {
        call.first = held->buffer;
        call.read_only = handles.IsReadOnly(array->handle);
      }
      call.buffers.push_back(held->buffer.get());
      call.operands.emplace_back(std::in_place_type<plan::View>, nullptr, LayoutOf(*array, *held));
    } else {
      call.operands.emplace_back(std::get<model::Scalar>(operand));
    }
  }
  if (operation.out) {
    if (released_early_.contains(operation.out->handle)) return engine::Cancelled();
    ARRAYD_RETURN_IF_ERROR(handles.CheckWritable(operation.out->handle));
    ARRAYD_ASSIGN_OR_RETURN(const engine::Array* held, handles.Array(*operation.out));
    call.out.emplace(held->buffer, LayoutOf(*operation.out, *held));
  }
  absl::InlinedVector<model::Handle, 2> events;
  if (const auto* await = std::get_if<model::action::AwaitEvent>(&operation.action)) {
    events = {await->event};
  } else if (const auto* elapsed = std::get_if<model::action::Elapsed>(&operation.action)) {
    events = {elapsed->start, elapsed->end};
  }
  for (const model::Handle handle : events) {
    ARRAYD_ASSIGN_OR_RETURN(call.events.emplace_back(), handles.Event(handle));
  }
  return absl::OkStatus();
}

// Settles where the call runs.
absl::Status Interpreter::Place(Call& call) const {
  const model::Operation& operation = call.operation;
  const auto places = static_cast<uint32_t>(session_.resources.places.size());
  if (operation.device >= places) {
    return model::Error(model::ErrorKind::kValue,
                        fmt::format("unknown device {}: this daemon has {}, numbered from 0",
                                    operation.device.value_or(0), places));
  }
  int& place = call.step.origin.place;
  if (call.out) {
    place = call.out->buffer->place;
  } else if (operation.device && !StaysWithOperand(operation)) {
    place = static_cast<int>(*operation.device);
  } else if (!call.buffers.empty()) {
    place = call.buffers[0]->place;
  } else {
    place = session_.home;
  }
  return session_.engine.queues().Reach(call.step.origin.stream, place);
}

// Gives the operands their values, on the call's place.
absl::Status Interpreter::Open(Call& call) {
  engine::Buffer* written = call.out ? call.out->buffer.get() : nullptr;
  if (IsOneOf<model::action::Map>(call.operation.action) && !call.read_only)
    written = call.first.get();
  ARRAYD_RETURN_IF_ERROR(call.step.Open(call.buffers, written));
  const auto* next = call.buffers.begin();
  for (plan::Source& operand : call.operands) {
    auto* view = std::get_if<plan::View>(&operand);
    if (view == nullptr) continue;
    const engine::Buffer& buffer = **next++;
    view->node = buffer.value;
    if (buffer.place != call.step.origin.place && BringsOperands(call.operation))
      *view = call.step.Bring(*view);
  }
  return absl::OkStatus();
}

// Leaves the error with the operation's target, if it has one that it may write.
bool Interpreter::FailWrite(const model::Operation& operation, const absl::Status& error) {
  if (!operation.out || session_.handles.IsReadOnly(operation.out->handle)) return false;
  const absl::StatusOr<const engine::Array*> target =
      session_.handles.Array({operation.out->handle});
  // One that holds an error says so at every read.
  if (!target.ok()) return Handles::IsHeldError(target.status());
  engine::Step step(session_.engine, model::Name(operation.action));
  step.Fail(error);
  step.Skip(*(*target)->buffer,
            operation.fills ? engine::Step::Author::kLibrary : engine::Step::Author::kUser);
  return true;
}

engine::BufferPtr Interpreter::Release(model::Handle handle) {
  released_early_.erase(handle);
  engine::BufferPtr buffer;
  session_.handles.Remove(handle, [&](Entry& entry) {
    if (auto* array = std::get_if<engine::Array>(&entry)) {
      buffer = std::move(array->buffer);
      session_.engine.Release(*buffer);
    } else if (const auto* stream = std::get_if<StreamNumber>(&entry)) {
      session_.engine.queues().Close(stream->number);
    }
  });
  return buffer;
}

}  // namespace arrayd::session
