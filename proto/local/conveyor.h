#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>

#include "absl/status/statusor.h"
#include "proto/local/bell.h"
#include "proto/local/ring.h"

namespace arrayd::local {

// A count in shared memory, which one end raises and the other waits on.
struct Tally {
  // Returns whether the reader must be woken.
  bool Raise() {
    bell.Announce();
    ++count;
    return bell.TakeWakeRequest();
  }

  Bell bell;
  std::atomic<int64_t> count;
};

// The part of a transfer ring that one transfer's pieces go round. They are counted there, because
// a message for each would cost a third as much as copying it. docs/protocol.md has the layout.
class Conveyor {
 public:
  static constexpr int64_t kTalliesBytes = 4096;

  // As in v1::Conveyor.
  struct Shape {
    int64_t position = 0;
    int64_t piece_bytes = 0;
    int64_t slots = 0;
    int64_t total_bytes = 0;
  };

  // Refuses a shape that does not lie in the ring.
  static absl::StatusOr<Conveyor> In(const Ring& ring, const Shape& shape);

  const Shape& shape() const { return shape_; }
  int64_t pieces() const { return (shape_.total_bytes - 1) / shape_.piece_bytes + 1; }
  // `number` is below pieces().
  std::span<std::byte> Piece(int64_t number) const {
    return memory_.subspan(
        kTalliesBytes + number % shape_.slots * shape_.piece_bytes,
        std::min(shape_.piece_bytes, shape_.total_bytes - number * shape_.piece_bytes));
  }

  // The pieces that the client has filled or has room for, and those that the daemon has copied.
  Tally& offered() const { return reinterpret_cast<Tally*>(memory_.data())[0]; }
  Tally& copied() const { return reinterpret_cast<Tally*>(memory_.data())[1]; }
  // For the client, before it tells the daemon of the conveyor.
  void Clear() const { std::ranges::fill(memory_.first(2 * sizeof(Tally)), std::byte{0}); }

 private:
  Conveyor(std::span<std::byte> memory, const Shape& shape) : memory_(memory), shape_(shape) {}

  std::span<std::byte> memory_;
  Shape shape_;
};

}  // namespace arrayd::local
