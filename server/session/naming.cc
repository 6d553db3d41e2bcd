// The operations that let other sessions have an array, and take one from them.
#include "proto/model/naming.h"

#include <algorithm>
#include <utility>

#include "proto/model/error.h"
#include "proto/model/infer.h"
#include "proto/model/overlap.h"
#include "server/session/interpreter.h"

namespace arrayd::session {
namespace {

namespace action = model::action;
using plan::View;
using store::Catalog;

bool ShowsWholeBuffer(const View& view) {
  const model::Layout distinct = plan::WithoutRepeats(view.layout);
  return distinct.bytes() == view.node->layout().bytes() && !model::MayOverlapItself(distinct);
}

absl::Status AwaitLastWrite(const memory::Block* block) {
  if (block == nullptr) return absl::OkStatus();
  const memory::Fence written = block->last_write();
  return written.event == nullptr ? absl::OkStatus() : written.event->Wait();
}

// The disk is served by a queue of its own, which no session's other work holds up.
absl::StatusOr<std::shared_ptr<schedule::Queue>> QueueFor(const tenant::Tenant& tenant,
                                                          const memory::Block& block) {
  ARRAYD_ASSIGN_OR_RETURN(auto stream, block.device().OpenStreamFor(tenant.share(block.place())));
  return std::make_shared<schedule::Queue>(std::move(stream));
}

// `dense` is computed, and nothing writes it while the snapshot lives.
absl::StatusOr<Catalog::Snapshot> SnapshotOf(const View& dense, const tenant::Tenant& caller,
                                             const Completions& completions) {
  Catalog::Snapshot snapshot{.fortran_order = !model::IsCContiguous(dense.layout)};
  std::shared_ptr<schedule::Queue> queue;
  if (dense.node->block() != nullptr) {
    ARRAYD_ASSIGN_OR_RETURN(queue, QueueFor(caller, *dense.node->block()));
  }
  snapshot.source = [dense, queue, &completions](int64_t offset, std::span<std::byte> piece) {
    if (completions.cancelled()) return SessionEnded();
    if (piece.empty()) return absl::OkStatus();
    ARRAYD_ASSIGN_OR_RETURN(
        const schedule::Queue::Readback readback,
        queue->CopyToHost(*dense.node->block(), dense.layout.offset + offset, std::ssize(piece)));
    ARRAYD_RETURN_IF_ERROR(readback.filled->Wait());
    std::copy_n(readback.bytes.get(), piece.size(), piece.data());
    return absl::OkStatus();
  };
  return snapshot;
}

absl::StatusOr<Catalog::BlockPtr> Load(memory::Places& places, tenant::Tenant& owner,
                                       const model::NamedArray& array, Catalog::Reader read,
                                       const memory::Requester& attacher) {
  const auto place = static_cast<int>(array.device);
  ARRAYD_RETURN_IF_ERROR(places.Open(place));
  const memory::Requester requester{
      .cancelled = attacher.cancelled, .place = place, .may_spill = true};
  ARRAYD_ASSIGN_OR_RETURN(memory::Allocation allocation,
                          owner.memory().Allocate(array.buffer_bytes, requester));
  auto block = std::make_shared<memory::Block>(owner.memory(), std::move(allocation));
  ARRAYD_ASSIGN_OR_RETURN(const auto queue, QueueFor(owner, *block));
  ARRAYD_RETURN_IF_ERROR(read([&](int64_t offset, std::span<const std::byte> piece) {
    ARRAYD_RETURN_IF_ERROR(requester.CheckWanted());
    return queue->CopyToDevice(*block, offset, piece);
  }));
  ARRAYD_RETURN_IF_ERROR(AwaitLastWrite(block.get()));
  block->Publish();
  return block;
}

}  // namespace

absl::Status Interpreter::Run(const Call& call, const action::Publish& action) {
  if (!ReportFailedWrite(call)) Complete(call, Publish(call, action));
  return absl::OkStatus();
}

absl::Status Interpreter::Publish(const Call& call, const action::Publish& action) {
  const auto refusal = [&](const absl::Status& status) {
    return model::InContext(call.origin.name, status);
  };
  if (call.read_only && !action.sharing.writers.empty()) {
    return refusal(model::CannotGrantWriting());
  }
  if (action.persist.value_or(false))
    ARRAYD_RETURN_IF_ERROR(refusal(resources_.catalog.CheckCanPersist()));
  plan::Origin origin = call.origin;
  origin.pool = nullptr;
  ARRAYD_ASSIGN_OR_RETURN(const View view, ViewToPublish(origin, call.array(), action.sharing));
  const plan::NodePtr& node = view.node;

  // While this thread waits, only what changes unseen can change.
  View dense = view;
  const bool is_dense =
      model::IsCContiguous(view.layout) || model::IsFortranContiguous(view.layout);
  if (action.persist.value_or(false) && (node->changes_unseen() || !is_dense)) {
    ARRAYD_ASSIGN_OR_RETURN(model::Layout layout,
                            model::InferCopy(view.layout, {.order = model::Order::kAny}));
    dense = plan::Whole(plan::Copy(origin, view, std::move(layout)));
    ARRAYD_RETURN_IF_ERROR(evaluator_.Store(dense.node, plan::Reason::kWanted));
  }

  if (!node->common && node->layout().size() > 0) {
    ARRAYD_RETURN_IF_ERROR(evaluator_.Expose(node, origin));
    node->common = true;
    copies_.Forget(*node);
    evaluator_.StoreDependents(node, plan::Reason::kMapped);
    named_.Add(node, call.handle, /*foreign=*/false);
  }
  ARRAYD_RETURN_IF_ERROR(AwaitLastWrite(node->block().get()));
  ARRAYD_RETURN_IF_ERROR(AwaitLastWrite(dense.node->block().get()));
  // A cancelled kernel leaves another session's bytes in place of its result.
  if (completions_.cancelled()) return SessionEnded();

  std::optional<Catalog::Snapshot> snapshot;
  if (action.persist.value_or(false)) {
    ARRAYD_ASSIGN_OR_RETURN(snapshot, SnapshotOf(dense, tenant_, completions_));
  }
  model::NamedArray array{.name = action.name,
                          .owner = tenant_.name(),
                          .layout = view.layout,
                          .buffer_bytes = node->layout().bytes(),
                          .device = static_cast<uint32_t>(node->origin.place),
                          .writable = !call.read_only,
                          .sharing = action.sharing};
  return refusal(resources_.catalog.Publish({std::move(array), node->block()}, snapshot));
}

// An attacher can lay any layout over the buffer, and the name keeps it at its owner's cost. So a
// copy stands in for part of a buffer that other tenants will see, and for another tenant's.
absl::StatusOr<View> Interpreter::ViewToPublish(plan::Origin origin, const View& view,
                                                const model::Sharing& sharing) {
  ARRAYD_RETURN_IF_ERROR(AwaitArrival(*view.node));
  if (view.layout.size() == 0) {
    ARRAYD_ASSIGN_OR_RETURN(model::Layout layout,
                            model::DenseLayout(view.layout.dtype, view.layout.shape));
    return plan::Whole(std::make_shared<plan::Node>(origin, std::move(layout)));
  }
  const NamedBuffers::Known* known = named_.Find(view.node->block().get());
  const bool is_foreign = known != nullptr && known->foreign;
  const bool is_private = sharing.readers.empty() && sharing.writers.empty();
  if (!is_foreign && (is_private || ShowsWholeBuffer(view))) return view;
  return plan::Gathered(origin, view);
}

absl::Status Interpreter::Run(const Call& call, const action::Attach& action) {
  const auto load = [&](tenant::Tenant& owner, const model::NamedArray& array,
                        Catalog::Reader read) {
    return Load(resources_.places, owner, array, read,
                queues_.RequesterFor(call.origin.stream, call.origin.place));
  };
  absl::StatusOr<Catalog::Named> named = resources_.catalog.Attach(tenant_.name(), action, load);
  if (!named.ok()) {
    // No rejection: the completion says it all, and a missing name breaks no rule.
    const absl::Status error = model::InContext(call.origin.name, named.status());
    handles_.AddError(call.result, error);
    Complete(call, error);
    return absl::OkStatus();
  }

  const model::NamedArray& array = named->array;
  const NamedBuffers::Known* known = named_.Find(named->block.get());
  const model::Handle first_handle = known != nullptr ? known->first_handle : call.result;
  plan::NodePtr node = known != nullptr ? known->node.lock() : nullptr;
  if (node == nullptr) {
    ARRAYD_ASSIGN_OR_RETURN(model::Layout bytes,
                            model::DenseLayout(model::DType::kUInt8, {array.buffer_bytes}));
    const plan::Origin origin{.name = call.origin.name,
                              .stream = call.origin.stream,
                              .place = static_cast<int>(array.device)};
    node = std::make_shared<plan::Node>(origin, std::move(bytes));
    node->common = named->block != nullptr;
    node->Store(std::move(named->block));
    named_.Add(node, call.result, array.owner != tenant_.name());
  }
  ARRAYD_RETURN_IF_ERROR(Yield(call, View{std::move(node), array.layout}));
  if (!array.writable) handles_.MakeReadOnly(call.result);
  CompleteAfter(call, call.origin.stream, {}, [&](model::Completion& completion) {
    completion.named = {array};
    completion.address = first_handle;
    return absl::OkStatus();
  });
  return absl::OkStatus();
}

absl::Status Interpreter::Run(const Call& call, const action::Unpublish& action) {
  Complete(call, model::InContext(call.origin.name,
                                  resources_.catalog.Remove(tenant_.name(), action.name)));
  return absl::OkStatus();
}

absl::Status Interpreter::Run(const Call& call, const action::ListNames& action) {
  CompleteAfter(call, call.origin.stream, {}, [&](model::Completion& completion) {
    completion.named = resources_.catalog.List(tenant_.name(), action);
    return absl::OkStatus();
  });
  return absl::OkStatus();
}

}  // namespace arrayd::session
