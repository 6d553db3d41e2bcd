#include "server/session/snapshot.h"

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "proto/model/error.h"
#include "server/memory/room.h"
#include "server/session/packer.h"

namespace arrayd::session {
namespace {

using store::Catalog;

// The disk is served by a queue of its own, which no session's other work holds up.
absl::StatusOr<std::shared_ptr<schedule::Queue>> QueueFor(const tenant::Tenant& tenant,
                                                          const memory::Block& block) {
  ARRAYD_ASSIGN_OR_RETURN(auto stream, block.room().OpenStream(tenant.share(block.place())));
  return std::make_shared<schedule::Queue>(std::move(stream));
}

// For elements that have a lease, which must outlive the calls.
absl::StatusOr<store::Archive::Source> CopierOf(const Elements& elements,
                                                const tenant::Tenant& reader) {
  const engine::Reading& reading = elements.reading;
  memory::Block& block = reading.lease->block();
  if (elements.scattered) {
    ARRAYD_ASSIGN_OR_RETURN(const std::shared_ptr<Packer> packer,
                            Packer::Open(block, *elements.scattered, block.last_write()));
    return [packer](int64_t offset, std::span<std::byte> piece) {
      return packer->Fill(offset, piece);
    };
  }
  ARRAYD_ASSIGN_OR_RETURN(const auto queue, QueueFor(reader, block));
  return [&block, start = reading.offset, queue](int64_t offset, std::span<std::byte> piece) {
    ARRAYD_ASSIGN_OR_RETURN(const schedule::Queue::Readback readback,
                            queue->CopyToHost(block, start + offset, std::ssize(piece)));
    ARRAYD_RETURN_IF_ERROR(readback.filled->Wait());
    std::copy_n(readback.bytes.get(), piece.size(), piece.data());
    return absl::OkStatus();
  };
}

}  // namespace

absl::StatusOr<Catalog::Snapshot> SnapshotOf(engine::Engine& engine, engine::Step& step,
                                             tenant::Tenant& reader, const engine::Array& array) {
  const auto& named = array.buffer->named;
  Catalog::Snapshot snapshot{.fortran_order = !model::IsCContiguous(array.layout) &&
                                              model::IsFortranContiguous(array.layout),
                             .writes = named != nullptr ? named->writes() : 0};
  const absl::Cleanup close = [&] { step.Close(); };
  ARRAYD_RETURN_IF_ERROR(step.Open(std::array{array.buffer.get()}, nullptr));
  ARRAYD_ASSIGN_OR_RETURN(
      const Elements elements,
      ReadElements(step, reader, {array.buffer->value, array.layout},
                   snapshot.fortran_order ? model::Order::kFortran : model::Order::kC,
                   engine::Step::Pace::kDaemon));
  const std::shared_ptr<const memory::Lease>& lease = elements.reading.lease;
  store::Archive::Source copy;
  if (lease != nullptr) {
    ARRAYD_ASSIGN_OR_RETURN(copy, CopierOf(elements, reader));
  }
  snapshot.source = [&engine, lease, copy](int64_t offset, std::span<std::byte> piece) {
    if (piece.empty()) return absl::OkStatus();
    ARRAYD_RETURN_IF_ERROR(copy(offset, piece));
    // A cancelled kernel leaves another session's bytes in place of its result.
    ARRAYD_RETURN_IF_ERROR(engine.queues().CheckWanted());
    return lease->CheckUnchanged();
  };
  return snapshot;
}

absl::StatusOr<std::shared_ptr<memory::NamedBuffer>> Load(memory::Places& places,
                                                          tenant::Tenant& owner,
                                                          const model::NamedArray& array,
                                                          Catalog::Reader read,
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
  for (const memory::Fence& use : block->uses()) ARRAYD_RETURN_IF_ERROR(use.event->Wait());
  return std::make_shared<memory::NamedBuffer>(std::move(block));
}

}  // namespace arrayd::session
