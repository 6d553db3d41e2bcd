#include "server/session/short_steps.h"

#include <array>
#include <utility>

namespace arrayd::session {
namespace {

namespace action = model::action;
using Operand = engine::ShortPath::Operand;

bool Resolve(Handles& handles, const model::ArrayOperand& given, Operand& operand) {
  const engine::Array* held = handles.FindArray(given.handle);
  if (held == nullptr) return false;
  operand = {held->buffer.get(), {given.layout ? &*given.layout : &held->layout}};
  return !given.layout || model::CheckLayout(*given.layout, held->buffer->bytes).ok();
}

bool Download(State& session, const model::Operation& operation, const Operand& source) {
  const auto& download = std::get<action::Download>(operation.action);
  if (download.transfer != 0) return false;
  if (download.order != model::Order::kC && source.argument.array->rank() > 1) return false;
  model::Completion completion{operation.completion};
  if (!session.engine.short_path().Read(source, completion.data)) return false;
  session.bytes_downloaded += std::ssize(completion.data);
  session.counts.devices[source.buffer->place].downloads.Note(std::ssize(completion.data));
  session.answers.Send(std::move(completion));
  return true;
}

template <model::IsRoutine Routine>
bool CallRoutine(engine::ShortPath& path, const Routine& routine, std::span<const Operand> operands,
                 engine::Array& result) {
  const auto infer = [&](const model::Layouts& layouts) { return routine.Infer(layouts); };
  const auto bind = [&](kernels::Bounds in, kernels::Bounds out) {
    std::optional<kernels::Routine> work = kernels::Bind(routine, in, out);
    if constexpr (std::is_same_v<Routine, action::ReduceSegments>) {
      const int64_t length = std::get<kernels::ReduceSegments>(*work).length;
      const std::span starts(reinterpret_cast<const int64_t*>(in[1].data), in[1].layout->size());
      const auto [least, most] = std::ranges::minmax(starts);
      if (least < 0 || most >= length) work.reset();
    }
    return work;
  };
  return path.Call(operands, infer, bind, result);
}

// Transforms and factorisations need working memory.
template <class Action>
concept IsShortRoutine =
    model::IsRoutine<Action> && Action::kArity.results == 1 &&
    !std::same_as<Action, action::Fourier> && !std::same_as<Action, action::Factorize>;

[[gnu::noinline]] bool CallIfRoutine(engine::ShortPath& path, const model::Action& any,
                                     std::span<const Operand> operands, engine::Array& result) {
  return std::visit(
      [&]<class Action>(const Action& routine) {
        if constexpr (IsShortRoutine<Action>) {
          return CallRoutine(path, routine, operands, result);
        } else {
          return false;
        }
      },
      any);
}

bool Run(State& session, const model::Operation& operation, int place,
         std::span<const Operand> operands, const Operand* out, engine::Array& result) {
  engine::ShortPath& path = session.engine.short_path();
  const model::Action& any = operation.action;
  if (!path.Enter(place)) return false;
  if (const auto* elementwise = std::get_if<action::Elementwise>(&any)) {
    return path.Elementwise(elementwise->op, operands, out, result);
  }
  if (const auto* copy = std::get_if<action::Copy>(&any)) {
    return out != nullptr ? path.Assign(*out, operands[0]) : path.Copy(operands[0], *copy, result);
  }
  if (std::holds_alternative<action::Matmul>(any) &&
      path.Multiply(operands[0], operands[1], result))
    return true;
  if (std::holds_alternative<action::Download>(any))
    return Download(session, operation, operands[0]);
  if (std::holds_alternative<action::Take>(any)) {
    return (operands.size() == 2 && path.Take(operands[0], operands[1], result)) ||
           path.Gather(operands[0], operands.subspan(1), result);
  }
  if (const auto* reduce = std::get_if<action::Reduce>(&any))
    return path.Reduce(operands[0], *reduce, result);
  if (std::holds_alternative<action::Put>(any)) {
    return (operands.size() == 2 && path.Put(*out, operands[0], operands[1])) ||
           path.Scatter(*out, operands[0], operands.subspan(1), std::nullopt);
  }
  if (const auto* combine = std::get_if<action::Combine>(&any))
    return path.Scatter(*out, operands[0], operands.subspan(1), combine->op);
  if (const auto* range = std::get_if<action::Range>(&any)) {
    return path.Range(*range, *operands[0].argument.scalar, *operands[1].argument.scalar, result);
  }
  if (const auto* fill = std::get_if<action::Fill>(&any)) {
    return path.Fill(fill->array,
                     operands.empty() ? model::Scalar{false} : *operands[0].argument.scalar,
                     result);
  }
  if (const auto* upload = std::get_if<action::Upload>(&any)) {
    if (upload->transfer != 0 || !path.Upload(upload->array, upload->data, result)) return false;
    session.bytes_uploaded += std::ssize(upload->data);
    session.counts.devices[place].uploads.Note(std::ssize(upload->data));
    return true;
  }
  return std::holds_alternative<action::Release>(any) ||
         (out == nullptr && CallIfRoutine(path, any, operands, result));
}

}  // namespace

bool TryShortPath(State& session, tenant::Holding& handles_charged,
                  const model::Operation& operation) {
  Handles& handles = session.handles;
  const size_t arity = operation.operands.size();
  if (operation.stream != 0 || operation.pool != 0 || arity > model::kMaxArity ||
      operation.results.size() > 1) {
    return false;
  }

  std::array<Operand, model::kMaxArity> operands;
  const engine::Buffer* leading = nullptr;
  for (size_t i = 0; i < arity; ++i) {
    if (const auto* array = std::get_if<model::ArrayOperand>(&operation.operands[i])) {
      if (!Resolve(handles, *array, operands[i])) return false;
      if (leading == nullptr) leading = operands[i].buffer;
    } else {
      operands[i].argument.scalar = std::get_if<model::Scalar>(&operation.operands[i]);
    }
  }
  Operand out;
  if (operation.out) {
    if (handles.IsReadOnly(operation.out->handle) || !Resolve(handles, *operation.out, out))
      return false;
    leading = out.buffer;
  }
  int place = leading != nullptr ? leading->place : session.home;
  if (operation.device) {
    if (std::cmp_greater_equal(*operation.device, session.resources.places.size())) return false;
    if (!operation.out) place = static_cast<int>(*operation.device);
  }

  const model::Handle made = operation.results.empty() ? 0 : operation.results[0];
  if (!operation.results.empty() && !handles.IsUnused(made)) return false;
  for (const model::Handle handle : operation.release) {
    if ((made == 0 || handle != made) && handles.FindArray(handle) == nullptr) return false;
  }
  if (!handles_charged
           .Reach(handles.size() + std::ssize(operation.results) - std::ssize(operation.release))
           .ok()) {
    return false;
  }

  engine::Array result;
  if (!Run(session, operation, place, std::span(operands).first(arity),
           operation.out ? &out : nullptr, result)) {
    return false;
  }
  if (made != 0) handles.AddArray(made, std::move(result));
  for (const model::Handle handle : operation.release) {
    handles.Remove(handle, [&](Entry& entry) {
      session.engine.short_path().Release(std::move(std::get<engine::Array>(entry).buffer));
    });
  }
  handles_charged.Force(handles.size());
  return true;
}

}  // namespace arrayd::session
