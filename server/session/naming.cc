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

absl::StatusOr<Catalog::Publication> Prepare(Call& call, model::NamedArray settings) {
  State& session = call.session;
  ARRAYD_RETURN_IF_ERROR(
      model::CheckNames(action::Publish{.name = settings.name, .sharing = settings.sharing}));
  ARRAYD_ASSIGN_OR_RETURN(const engine::Array array, ArrayToPublish(call, settings.sharing));
  Catalog::Publication publication{{std::move(settings)}};
  ARRAYD_ASSIGN_OR_RETURN(publication.buffer, call.step.Name(*array.buffer));
  session.named.Add(array.buffer, call.handle());
  model::NamedArray& described = publication.array;
  described.owner = session.tenant.name();
  described.layout = array.layout;
  described.buffer_bytes = array.buffer->bytes;
  described.device = static_cast<uint32_t>(array.buffer->place);
  described.writable = !call.read_only;
  if (described.persisted) {
    ARRAYD_ASSIGN_OR_RETURN(publication.snapshot,
                            SnapshotOf(session.engine, call.step, session.tenant, array));
  }
  return publication;
}

engine::Verdict Publish(Call& call, const action::Publish& action) {
  Catalog& catalog = call.session.resources.catalog;
  const auto refusal = [&](const absl::Status& status) {
    return engine::Verdict{model::InContext(call.step.origin.name, status)};
  };
  if (call.read_only && !action.sharing.writers.empty())
    return refusal(model::CannotGrantWriting());
  if (action.persist.value_or(false) && !catalog.CheckCanPersist().ok())
    return refusal(catalog.CheckCanPersist());
  const absl::StatusOr<engine::Outcome> computed = call.step.Await({&call.array().node, 1});
  call.step.Close();
  std::get<plan::View>(call.operands[0]).node.reset();
  if (!computed.ok()) return {computed.status()};
  if (engine::Verdict verdict = computed->Await(); !verdict.status.ok()) return verdict;
  return refusal(catalog.Publish(call.session.tenant.name(), action.name,
                                 [&](const model::NamedArray& previous) {
                                   return Prepare(call, Settings(action, previous));
                                 }));
}

}  // namespace

absl::Status Run(Call& call, const action::Publish& action) {
  call.Complete(Publish(call, action));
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
  absl::StatusOr<Catalog::Named> named =
      session.resources.catalog.Attach(session.tenant.name(), action, load);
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
  const engine::BufferPtr buffer =
      known != nullptr ? known->buffer.lock()
                       : engine::Engine::Attach(std::move(named->buffer), array.buffer_bytes,
                                                static_cast<int>(array.device));
  session.named.Add(buffer, result);
  engine::Engine::Retain(*buffer);
  session.handles.AddArray(result, {buffer, array.layout});
  if (!array.writable) session.handles.MakeReadOnly(result);
  call.Answer([&](model::Completion& completion) {
    completion.named = {array};
    completion.address = first_handle;
    return absl::OkStatus();
  });
  return absl::OkStatus();
}

absl::Status Run(Call& call, const action::Unpublish& action) {
  const absl::Status status =
      call.session.resources.catalog.Remove(call.session.tenant.name(), action.name);
  call.Complete({model::InContext(call.step.origin.name, status)});
  return absl::OkStatus();
}

absl::Status Run(Call& call, const action::ListNames& action) {
  call.Answer([&](model::Completion& completion) {
    completion.named = call.session.resources.catalog.List(call.session.tenant.name(), action);
    return absl::OkStatus();
  });
  return absl::OkStatus();
}

}  // namespace arrayd::session
