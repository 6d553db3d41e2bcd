#include "server/transport/pieces.h"

#include "proto/model/error.h"

namespace arrayd::transport {
namespace {

constexpr int64_t kPiecesForEachCancellationPoll = 16;

}  // namespace

absl::Status CancelledByClient() {
  return model::Error(model::ErrorKind::kCancelled, "the client cancelled it");
}

absl::StatusOr<Pieces::Piece> Pieces::Next() {
  if (conveyor_) return NextOnConveyor();
  if (taken_ > 0 && !stream_.Read(&message_)) return std::nullopt;
  if (message_.cancel()) return CancelledByClient();
  ARRAYD_ASSIGN_OR_RETURN(const local::Ring* ring, transfers_.ring());
  if (taken_ == 0 && message_.has_conveyor()) {
    const v1::Conveyor& wire = message_.conveyor();
    ARRAYD_ASSIGN_OR_RETURN(
        conveyor_, local::Conveyor::In(*ring, {wire.position(), wire.piece_bytes(), wire.slots(),
                                               wire.total_bytes()}));
    conveyor_->offered().bell.Wake();
    return NextOnConveyor();
  }
  ++taken_;
  ARRAYD_ASSIGN_OR_RETURN(const std::span<std::byte> piece,
                          ring->Piece(message_.position(), message_.size()));
  return piece;
}

absl::StatusOr<Pieces::Piece> Pieces::NextOnConveyor() {
  if (taken_ == conveyor_->pieces()) return std::nullopt;
  if ((taken_ + 1) % kPiecesForEachCancellationPoll == 0 && context_.IsCancelled()) {
    return std::nullopt;
  }
  local::Tally& offered = conveyor_->offered();
  spinner_.KeepApart(offered.bell);
  const auto has_come = [&] { return offered.count > taken_; };
  while (!spinner_.SpinYielding(offered.bell, has_come)) {
    if (ended_) return std::nullopt;
    offered.bell.Sleep();
    if (!has_come()) {
      ended_ = !stream_.Read(&message_);
      if (!ended_ && message_.cancel()) return CancelledByClient();
      spinner_.NoteWoken();
    }
    offered.bell.Wake();
  }
  return conveyor_->Piece(taken_++);
}

void Pieces::Done() {
  if (conveyor_ && !conveyor_->copied().Raise()) return;
  const std::lock_guard lock(writing_);
  // If the client has gone, the next read says so.
  stream_.Write(v1::RingPieceDone());
}

}  // namespace arrayd::transport
