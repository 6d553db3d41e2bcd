#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "kernels/cpu/user/prepared.h"

namespace arrayd::kernels::cpu::user {

// Prepared code with the inputs of one call.
struct BoundCode {
  BoundCode(const UserKernel& work, const Form& form, std::shared_ptr<const Prepared> code);

  const Engine::Needs& needs() const { return prepared->engine->needs(); }
  // What a Worker takes.
  int64_t worker_bytes() const;

  std::shared_ptr<const Prepared> prepared;
  std::vector<uint64_t> inputs;
  int64_t tile_points;  // The most in a tile of this call.
  int64_t most_steps;   // See Tile.
};

// Of the elements from `begin` up to `end`.
void ZeroResults(const UserKernel& work, int64_t begin, int64_t end);

// Takes a range of a call's elements through an engine, a tile at a time. All its state is in its
// own memory, so between two slices it may change threads or be dropped.
class Worker {
 public:
  Worker(const UserKernel& work, const BoundCode& code) : work_(work) { Use(code); }

  // Begins its tile again.
  void Use(const BoundCode& code);

  bool is_idle() const { return begin_ == end_; }
  // Row-major positions.
  void Take(int64_t begin, int64_t end) { begin_ = begin, end_ = end; }

  // Gives kDone at the end of each tile.
  Engine::Outcome RunSlice();
  uint64_t fault() const { return tile_.fault; }

 private:
  struct alignas(kLineBytes) Line {
    std::byte bytes[kLineBytes];
  };

  void BeginTile();
  void EndTile();
  std::byte* Load(const ElementStream& stream, std::byte* buffer) const;
  // Null if the engine cannot write the result where it lies.
  std::byte* InPlace(const ElementStream& result) const;
  // One for each stream, and then a spare one.
  std::byte* Buffer(size_t index) const;

  const UserKernel& work_;
  const BoundCode* code_ = nullptr;
  std::unique_ptr<Line[]> memory_;  // The frame, and then the buffers.
  int64_t begin_ = 0;
  int64_t end_ = 0;
  int64_t points_ = 0;  // In the tile that has begun, without its padding.
  model::Dims start_;   // The index of its first element.
  Tile tile_;
};

}  // namespace arrayd::kernels::cpu::user
