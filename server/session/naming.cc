#include "server/session/naming.h"

#include <utility>

#include "proto/model/error.h"
#include "proto/model/naming.h"
#include "proto/model/overlap.h"
#include "server/session/snapshot.h"

namespace arrayd::session {
namespace {

namespace action = model::action;
using store::Catalog;

bool ShowsWholeBuffer(const engine::Array& array) {
  const model::Layout distinct = plan::WithoutRepeats(array.layout);
  return distinct.bytes() == array.buffer->bytes && !model::MayOverlapItself(distinct);
}

// What the name is to have: what `publish` says, and otherwise what it had.
model::NamedArray Settings(const action::Publish& publish, const model::NamedArray& previous) {
  const auto choose = [](bool sets, const auto& given, const auto& kept) {
    return sets || !given.empty() ? given : kept;
  };
  return {
      .name = publish.name,
      .persisted = publish.persist.value_or(previous.persisted),
      .sharing = {choose(publish.sets_readers, publish.sharing.readers, previous.sharing.readers),
                  choose(publish.sets_writers, publish.sharing.writers, previous.sharing.writers)}};
}

// An attacher can lay any layout over the buffer, and the name keeps it at its owner's cost. So a
// copy stands in for part of a buffer that other tenants will see, and for another tenant's.
absl::StatusOr<engine::Array> ArrayToPublish(Call& call, const model::Sharing& sharing) {
  engine::Array array{call.first, call.array().layout};
  if (array.layout.size() == 0) {
    ARRAYD_ASSIGN_OR_RETURN(model::Layout layout,
                            model::DenseLayout(array.layout.dtype, array.layout.shape));
    return engine::Array{engine::Engine::Attach(nullptr, 0, array.buffer->place),
                         std::move(layout)};
  }
  const auto& named = array.buffer->named;
  const bool is_foreign = named != nullptr && &named->owner() != &call.session.tenant.memory();
  const bool is_private = sharing.readers.empty() && sharing.writers.empty();
  if (!is_foreign && (is_private || ShowsWholeBuffer(array))) return array;
  ARRAYD_RETURN_IF_ERROR(call.step.Open(std::array{array.buffer.get()}, nullptr));
  ARRAYD_ASSIGN_OR_RETURN(
      plan::View copy, plan::Gathered(call.step.temporary(), {array.buffer->value, array.layout}));
  engine::BufferPtr buffer = call.step.Adopt(std::move(copy.node));
  call.step.Close();
  return engine::Array{std::move(buffer), std::move(copy.layout)};
}

// Notes that the session has the array, and describes it with what it takes to attach it again.
model::NamedArray Hold(State& session, const Catalog::Named& named, const engine::BufferPtr& buffer,
                       model::Handle handle) {
  model::ArrayIdentity identity;
  if (named.buffer != nullptr) {
    session.named.Add(buffer, handle, session.completions.news());
    session.resources.catalog.NoteHeld(session.tenant.name(), named, buffer);
    // Only now, so that any later write is in the news.
    identity = named.buffer->identity();
  }
  model::NamedArray described = named.array;
  described.identity = ToBytes(identity);
  return described;
}

// Unless a copy is published, `own` gets the description of the caller's array.
absl::StatusOr<Catalog::Publication> Prepare(Call& call, model::NamedArray settings,
                                             std::vector<model::NamedArray>& own) {
  State& session = call.session;
  ARRAYD_RETURN_IF_ERROR(
      model::CheckNames(action::Publish{.name = settings.name, .sharing = settings.sharing}));
  ARRAYD_ASSIGN_OR_RETURN(const engine::Array array, ArrayToPublish(call, settings.sharing));
  Catalog::Publication publication{{std::move(settings)}};
  ARRAYD_ASSIGN_OR_RETURN(publication.buffer, call.step.Name(*array.buffer));
  model::NamedArray& described = publication.array;
  described.owner = session.tenant.name();
  described.layout = array.layout;
  described.buffer_bytes = array.buffer->bytes;
  described.device = static_cast<uint32_t>(array.buffer->place);
  described.writable = !call.read_only;
  if (array.buffer == call.first || call.first->bytes == 0)
    own = {Hold(session, publication, call.first, call.handle())};
  if (described.persisted) {
    ARRAYD_ASSIGN_OR_RETURN(publication.snapshot,
                            SnapshotOf(session.engine, call.step, session.tenant, array));
  }
  // The last moment at which the name can stay as it was.
  ARRAYD_RETURN_IF_ERROR(session.cancelling.CheckWanted());
  return publication;
}

engine::Verdict Publish(Call& call, const action::Publish& action,
                        std::vector<model::NamedArray>& own) {
  Catalog& catalog = call.session.resources.catalog;
  const auto refusal = [&](const absl::Status& status) {
    return engine::Verdict{model::InContext(call.step.origin.name, status)};
  };
  if (const absl::Status may = call.session.tenant.CheckUsesNames(); !may.ok()) return refusal(may);
  if (call.read_only && !action.sharing.writers.empty())
    return refusal(model::CannotGrantWriting());
  if (action.persist.value_or(false) && !catalog.CheckCanPersist().ok())
    return refusal(catalog.CheckCanPersist());
  Cancelling& cancelling = call.session.cancelling;
  if (const absl::Status wanted = cancelling.CheckWanted(); !wanted.ok()) return refusal(wanted);
  const absl::StatusOr<engine::Outcome> computed = call.step.Await({&call.array().node, 1});
  call.step.Close();
  std::get<plan::View>(call.operands[0]).node.reset();
  if (!computed.ok()) return {computed.status()};
  if (const absl::Status ended = cancelling.Await(computed->events); !ended.ok())
    return refusal(ended);
  if (engine::Verdict verdict = computed->Await(); !verdict.status.ok()) return verdict;
  return refusal(catalog.Publish(call.session.tenant.name(), action.name,
                                 [&](const model::NamedArray& previous) {
                                   return Prepare(call, Settings(action, previous), own);
                                 }));
}

}  // namespace

absl::Status Run(Call& call, const action::Publish& action) {
  std::vector<model::NamedArray> own;
  if (engine::Verdict verdict = Publish(call, action, own); !verdict.status.ok()) {
    call.Complete(std::move(verdict));
    return absl::OkStatus();
  }
  call.step.Close();
  call.session.answers.Send({.id = call.operation.completion, .named = std::move(own)});
  return absl::OkStatus();
}

absl::Status Run(Call& call, const action::Attach& action) {
  State& session = call.session;
  const model::Handle result = call.operation.results[0];
  const auto load = [&](tenant::Tenant& owner, const model::NamedArray& array,
                        Catalog::Reader read) {
    return Load(
        session.resources.places, owner, array, read,
        session.engine.queues().RequesterFor(call.step.origin.stream, call.step.origin.place));
  };
  const absl::Status may = session.tenant.CheckUsesNames();
  const absl::StatusOr<Catalog::Named> named =
      may.ok() ? session.resources.catalog.Attach(session.tenant.name(), action, load) : may;
  if (!named.ok()) {
    // No rejection: the completion says it all, and a missing name breaks no rule.
    const absl::Status error = model::InContext(call.step.origin.name, named.status());
    session.handles.AddError(result, error);
    call.Complete({error});
    return absl::OkStatus();
  }
  const model::NamedArray& array = named->array;
  const NamedBuffers::Known* known = session.named.Find(named->buffer.get());
  const model::Handle first_handle = known != nullptr ? known->first_handle : result;
  const engine::BufferPtr buffer = known != nullptr
                                       ? known->buffer.lock()
                                       : engine::Engine::Attach(named->buffer, array.buffer_bytes,
                                                                static_cast<int>(array.device));
  const model::NamedArray described = Hold(session, *named, buffer, result);
  engine::Engine::Retain(*buffer);
  session.handles.AddArray(result, {buffer, array.layout});
  if (!array.writable) session.handles.MakeReadOnly(result);
  call.step.Close();
  session.answers.Send(
      {.id = call.operation.completion, .address = first_handle, .named = {described}});
  return absl::OkStatus();
}

absl::Status Run(Call& call, const action::Unpublish& action) {
  absl::Status status = call.session.tenant.CheckUsesNames();
  if (status.ok())
    status = call.session.resources.catalog.Remove(call.session.tenant.name(), action.name);
  call.Complete({model::InContext(call.step.origin.name, status)});
  return absl::OkStatus();
}

absl::Status Run(Call& call, const action::ListNames& action) {
  call.Answer([&](model::Completion& completion) {
    ARRAYD_RETURN_IF_ERROR(
        model::InContext(call.step.origin.name, call.session.tenant.CheckUsesNames()));
    completion.named = call.session.resources.catalog.List(call.session.tenant.name(), action);
    return absl::OkStatus();
  });
  return absl::OkStatus();
}

}  // namespace arrayd::session
