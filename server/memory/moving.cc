// How a block's bytes move: to the host and back.
#include <algorithm>
#include <cstring>
#include <utility>

#include "proto/model/error.h"
#include "server/memory/room.h"

namespace arrayd::memory {
namespace {

constexpr int64_t kPieceBytes = 4 << 20;

absl::Status Drain(kernels::Stream& stream) {
  ARRAYD_ASSIGN_OR_RETURN(const auto event, stream.Record(kernels::Timing::kUntimed));
  return event->Wait();
}

// Each piece leaves the device while the one before it is put away.
absl::Status CopyOut(kernels::Stream& stream, std::byte* target, const std::byte* source,
                     int64_t bytes) {
  const auto size_at = [&](int64_t offset) { return std::min(kPieceBytes, bytes - offset); };
  ARRAYD_ASSIGN_OR_RETURN(auto coming, stream.CopyToHost(source, size_at(0)));
  for (int64_t offset = 0; offset < bytes; offset += kPieceBytes) {
    ARRAYD_RETURN_IF_ERROR(Drain(stream));
    const std::shared_ptr<const std::byte> ready = std::exchange(coming, nullptr);
    if (const int64_t next = offset + kPieceBytes; next < bytes) {
      ARRAYD_ASSIGN_OR_RETURN(coming, stream.CopyToHost(source + next, size_at(next)));
    }
    std::memcpy(target + offset, ready.get(), size_at(offset));
  }
  return absl::OkStatus();
}

absl::Status CopyIn(kernels::Stream& stream, std::byte* target, const std::byte* source,
                    int64_t bytes) {
  absl::Status status = stream.CopyToDevice(target, {source, static_cast<size_t>(bytes)});
  status.Update(Drain(stream));
  return status;
}

}  // namespace

absl::Status Room::SpillAll(std::span<Block* const> blocks) {
  absl::Status status;
  for (Block* block : blocks) {
    if (status.ok()) status = Spill(*block);
    EndMove(*block);
  }
  return status;
}

absl::Status Room::Spill(Block& block) {
  Allocation& memory = block.allocation_;
  const int64_t bytes = memory.requested;
  ARRAYD_ASSIGN_OR_RETURN(kernels::Stream* const stream, Mover());
  ARRAYD_ASSIGN_OR_RETURN(std::shared_ptr<std::byte> copy, host_->AllocateAside(bytes));
  // Its owner has just taken the room for something else, so the next choice will pass it over.
  if (!memory.owner->ChargeSpill(place_, bytes)) return absl::OkStatus();
  if (absl::Status status = CopyOut(*stream, copy.get(), memory.data, bytes); !status.ok()) {
    memory.owner->RefundSpill(place_, bytes);
    return status;
  }
  spilled_now_ += bytes;
  spilled_ever_ += bytes;

  Allocation vacated{.device = memory.device};
  {
    const std::lock_guard lock(mutex_);
    const auto guard = block.Guard();
    std::swap(vacated.data, memory.data);
    std::swap(vacated.bytes, memory.bytes);
    block.spilled_ = std::move(copy);
    away_.splice(away_.end(), resident_, block.entry_);
  }
  pool_.Free(std::move(vacated));
  return absl::OkStatus();
}

absl::Status Room::Restore(Block& block, Allocation memory) {
  const absl::StatusOr<kernels::Stream*> stream = Mover();
  absl::Status status = stream.status();
  if (status.ok()) {
    status = CopyIn(**stream, memory.data, block.spilled_.get(), block.allocation_.requested);
  }
  if (!status.ok()) {
    pool_.Free(std::move(memory));
    return status;
  }
  // So that the host's memory is given back outside the lock.
  const std::shared_ptr<std::byte> copy = block.spilled_;
  const std::lock_guard lock(mutex_);
  block.allocation_.data = memory.data;
  block.allocation_.bytes = memory.bytes;
  resident_.splice(resident_.end(), away_, block.entry_);
  ForgetSpilled(block);
  return absl::OkStatus();
}

absl::StatusOr<kernels::Stream*> Room::Mover() {
  if (mover_ == nullptr) {
    ARRAYD_ASSIGN_OR_RETURN(mover_, OpenStream());
  }
  return mover_.get();
}

void Room::ForgetSpilled(Block& block) {
  if (block.spilled_ == nullptr) return;
  block.spilled_.reset();
  block.owner()->RefundSpill(place_, block.allocation_.requested);
  spilled_now_ -= block.allocation_.requested;
}

void Room::EndMove(Block& block) {
  const std::lock_guard lock(mutex_);
  block.moving_ = false;
  settled_.notify_all();
}

}  // namespace arrayd::memory
