#include "server/engine/versions.h"

#include <algorithm>
#include <chrono>
#include <thread>
#include <utility>

#include "proto/model/error.h"
#include "server/plan/recipes.h"

namespace arrayd::engine {
namespace {

using plan::Node;
using plan::NodePtr;
using plan::Origin;
using plan::Reason;

// How long a write without room for a new version waits for the readers of the old one.
constexpr std::chrono::seconds kPatience{2};
constexpr std::chrono::milliseconds kPollInterval{1};

// All of a buffer in the widest elements that divide it, which every kernel copies bit for bit.
model::Layout Words(int64_t bytes) {
  const model::DType dtype = bytes % 8 == 0 ? model::DType::kUInt64 : model::DType::kUInt8;
  return *model::DenseLayout(dtype, {bytes / model::SizeOf(dtype)});
}

}  // namespace

void Versions::See(Buffer& buffer, Origin origin) {
  const std::shared_ptr<memory::Block>& current = buffer.named->current();
  const NodePtr last = buffer.last_seen.lock();
  if (last != nullptr && last->block() == current) {
    buffer.value = last;
    return;
  }
  origin.pool = nullptr;
  origin.place = buffer.place;
  buffer.last_seen = buffer.value = std::make_shared<Node>(origin, Words(buffer.bytes));
  buffer.value->Store(current);
  buffer.value->mapped = buffer.named->mapped();
  buffer.value->lease = Lease(current, {session_, &memory_});
  if (last != nullptr) evaluator_.NoteSuperseded(*last);
}

absl::Status Versions::CheckRoomToKeep(int place) {
  if (memory_.CheckKept(place).ok()) return absl::OkStatus();
  evaluator_.Reclaim();
  const bool keeps_any = std::ranges::any_of(leases_, [](const auto& weak) {
    const std::shared_ptr<const memory::Lease> lease = weak.lock();
    return lease != nullptr && lease->block().superseded();
  });
  return keeps_any ? memory_.CheckKept(place) : absl::OkStatus();
}

std::shared_ptr<const memory::Lease> Versions::LeaseOut(std::shared_ptr<memory::Block> block,
                                                        bool ends_soon) {
  return Lease(std::move(block), {.owner = &memory_, .ends_soon = ends_soon});
}

absl::Status Versions::Change(Buffer& buffer, Origin origin, Extent extent, Write write) {
  const NodePtr old = buffer.value;
  // Even bytes that are about to be replaced must land first.
  ARRAYD_RETURN_IF_ERROR(AwaitArrival(*old));
  copies_.Forget(*old);
  old->known_sum.reset();
  // A mapped buffer cannot move. Queued readers come first, and one at a client's pace fails.
  if (old->mapped) old->block()->NoteChange();
  const auto read_elsewhere = [&] {
    return !old->mapped && old->block() != nullptr && old->block()->ReaderBesides(session_);
  };
  if (!read_elsewhere() && StoreDependentsIfCheaper(old, extent))
    return Commit(buffer, old, write(old));
  if (!old->mapped) {
    const absl::StatusOr<NodePtr> version = NewVersion(buffer, origin, extent, /*mapped=*/false);
    absl::Status status =
        version.ok() ? Commit(buffer, *version, write(*version)) : version.status();
    if (!absl::IsResourceExhausted(status)) return status;
    if (read_elsewhere() && !AwaitReaders(*old->block())) {
      return model::InContext("the array is still being read, and a new version does not fit",
                              status);
    }
  }
  evaluator_.StoreDependents(old, Reason::kInputOverwritten);
  return Commit(buffer, old, write(old));
}

absl::Status Versions::Map(Buffer& buffer, Origin origin) {
  const NodePtr old = buffer.value;
  ARRAYD_RETURN_IF_ERROR(AwaitArrival(*old));
  if (old->mapped) return absl::OkStatus();
  copies_.Forget(*old);
  if (!old->pending()) {
    ARRAYD_ASSIGN_OR_RETURN(const NodePtr version,
                            NewVersion(buffer, origin, Extent::kPart, /*mapped=*/true));
    return Commit(buffer, version, absl::OkStatus());
  }
  old->mapped = true;
  absl::Status status =
      evaluator_.WithRoom([&] { return evaluator_.TryStore({old, Reason::kMapped}); });
  status.Update(old->error());
  old->mapped = status.ok();
  return status;
}

void Versions::Name(Buffer& buffer) {
  Node& value = *buffer.value;
  copies_.Forget(value);
  value.handles = 0;
  value.origin.pool = nullptr;
  buffer.named = std::make_shared<memory::NamedBuffer>(value.block());
  value.lease = Lease(value.block(), {session_, &memory_});
  buffer.last_seen = buffer.value;
}

schedule::Events Versions::VisibleWrites() const {
  schedule::Events events;
  for (const memory::Fence& write : visible_writes_) events.push_back(write.event);
  return events;
}

std::shared_ptr<const memory::Lease> Versions::Lease(std::shared_ptr<memory::Block> block,
                                                     memory::Reader reader) {
  constexpr size_t kSlack = 16;
  if (leases_.size() > 2 * leases_after_pruning_ + kSlack) {
    std::erase_if(leases_, [](const auto& lease) { return lease.expired(); });
    leases_after_pruning_ = leases_.size();
  }
  auto lease = std::make_shared<const memory::Lease>(std::move(block), reader);
  leases_.push_back(lease);
  return lease;
}

// Whether none of the session's own recipes still needs the version.
bool Versions::StoreDependentsIfCheaper(const NodePtr& old, Extent extent) {
  const std::vector<NodePtr> dependents = plan::Dependents(*old);
  double bytes = 0;
  for (const NodePtr& node : dependents) bytes += static_cast<double>(node->layout().bytes());
  // Most of them will be computed in the end anyway, whereas a copy is sure to be extra.
  const double margin = extent == Extent::kWhole ? 2 : 4;
  if (bytes > margin * static_cast<double>(old->layout().bytes())) return false;
  return std::ranges::all_of(dependents, [&](const NodePtr& node) {
    evaluator_.TryStore({node, Reason::kInputOverwritten}).IgnoreError();
    return !node->pending();
  });
}

absl::StatusOr<NodePtr> Versions::NewVersion(Buffer& buffer, Origin origin, Extent extent,
                                             bool mapped) {
  if (buffer.named != nullptr) return NewNamedVersion(buffer, origin, mapped);
  const NodePtr& old = buffer.value;
  origin.pool = old->origin.pool;
  auto version = std::make_shared<Node>(origin, old->layout());
  version->mapped = mapped;
  if (extent == Extent::kWhole) return version;
  const model::Layout all = old->pending() ? old->layout() : Words(buffer.bytes);
  const NodePtr copy = plan::Copy(origin, {old, all}, all);
  copy->mapped = mapped;
  ARRAYD_RETURN_IF_ERROR(evaluator_.Store(copy, Reason::kInputOverwritten));
  version->Store(copy->block());
  return version;
}

// Others see it at once, and the write that follows may be dropped with its session. So it always
// starts as a copy, on a stream that nothing cancels.
absl::StatusOr<NodePtr> Versions::NewNamedVersion(Buffer& buffer, Origin origin, bool mapped) {
  const NodePtr& old = buffer.value;
  if (buffer.bytes > launcher_.room(buffer.place).capacity() / 2 && !mapped) {
    // Making room would mean waiting for the old version's readers, however long they take.
    return model::Error(model::ErrorKind::kMemory,
                        "out of memory: the device cannot hold two of it");
  }
  origin.pool = nullptr;
  Origin steady = origin;
  ARRAYD_ASSIGN_OR_RETURN(steady.stream, queues_.Uncancelled());
  ARRAYD_RETURN_IF_ERROR(queues_.Reach(steady.stream, steady.place));
  const model::Layout all = Words(buffer.bytes);
  const NodePtr copy = plan::Copy(steady, {old, all}, all);
  copy->mapped = mapped;

  std::shared_ptr<memory::Block> block;
  old->block()->Supersede(session_);
  absl::Status status = evaluator_.WithRoom([&] {
    ARRAYD_ASSIGN_OR_RETURN(
        block, launcher_.Allocate(*copy, steady, evaluator_.spilling(), &buffer.named->payer()));
    block->Publish();
    const plan::Stage stage{
        copy, plan::PlanKernel(*copy, Reason::kWrite, plan::Outputs::kRootOnly).kernel,
        plan::ForStore(all)};
    const Launcher::Destination destination{*block, all};
    return launcher_.Launch({&stage, 1}, 0, Reason::kInputOverwritten, evaluator_.spilling(),
                            &destination);
  });
  if (!status.ok()) {
    buffer.named->Reinstate();
    return status;
  }
  auto version = std::make_shared<Node>(origin, all);
  version->mapped = mapped;
  version->lease = Lease(block, {session_, &memory_});
  version->Store(std::move(block));
  return version;
}

bool Versions::AwaitReaders(memory::Block& block) {
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  while (const std::optional<memory::Reader> reader = block.ReaderBesides(session_)) {
    const bool too_late = !reader->ends_soon && std::chrono::steady_clock::now() > deadline;
    if (too_late || !queues_.CheckWanted().ok()) return false;
    std::this_thread::sleep_for(kPollInterval);
  }
  return true;
}

absl::Status Versions::Commit(Buffer& buffer, const NodePtr& version, absl::Status written) {
  const NodePtr old = buffer.value;
  if (!written.ok()) {
    if (version != old && buffer.named != nullptr) buffer.named->Reinstate();
    return written;
  }
  if (version != old) {
    version->handles = std::exchange(old->handles, 0);
    buffer.last_seen = buffer.value = version;
    evaluator_.Review(old);
  }
  const std::shared_ptr<memory::Block>& block = version->block();
  if (buffer.named != nullptr) buffer.named->NoteWrite(block);
  if (block->exposed()) {
    const memory::Fence write = block->last_write();
    auto* same = std::ranges::find(visible_writes_, write.stream, &memory::Fence::stream);
    (same != visible_writes_.end() ? *same : visible_writes_.emplace_back()) = write;
  }
  return absl::OkStatus();
}

}  // namespace arrayd::engine
