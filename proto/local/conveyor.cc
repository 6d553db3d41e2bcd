#include "proto/local/conveyor.h"

#include <fmt/core.h>

#include "proto/model/error.h"

namespace arrayd::local {

static_assert(sizeof(Tally) == 256);

absl::StatusOr<Conveyor> Conveyor::In(const Ring& ring, const Shape& shape) {
  const auto within = [](int64_t count) { return count > 0 && count <= kMaxRingBytes; };
  if (!within(shape.piece_bytes) || !within(shape.slots) || shape.total_bytes <= 0 ||
      shape.position % kTalliesBytes != 0) {
    return model::Error(
        model::ErrorKind::kValue,
        fmt::format("a conveyor for {} bytes, with {} slots of {} at {}, is empty, too long or "
                    "not at a multiple of {}",
                    shape.total_bytes, shape.slots, shape.piece_bytes, shape.position,
                    kTalliesBytes));
  }
  ARRAYD_ASSIGN_OR_RETURN(
      const std::span<std::byte> memory,
      ring.Piece(shape.position, kTalliesBytes + shape.slots * shape.piece_bytes));
  return Conveyor(memory, shape);
}

}  // namespace arrayd::local
