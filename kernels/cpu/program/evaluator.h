#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "kernels/arguments.h"
#include "kernels/cpu/program/prefetcher.h"
#include "kernels/cpu/program/schedule.h"
#include "kernels/cpu/program/window.h"
#include "kernels/cpu/runtime/scratch.h"
#include "kernels/cpu/runtime/tiling.h"

namespace arrayd::kernels::cpu {

// How a run goes through its iteration space.
struct Traversal {
  model::Dims tile;  // No box is larger.
  // The axis along which a box usually follows the one before, or -1 if nothing is to be
  // prefetched.
  int advancing_axis = -1;
  // Whether stores that alias no load go past the caches.
  bool streams_stores = false;
};

// Runs a schedule over one box after another, in one thread. It must not outlive its arguments.
class Evaluator {
 public:
  Evaluator(const Schedule& schedule, const Arguments& arguments, const Traversal& traversal,
            Scratch& scratch);

  // Computes and stores a box.
  void Run(const Box& box);

  // For a fold: the values to be folded, in row-major order, valid until the next call.
  const std::byte* Values(const Box& box);

 private:
  // A port during this run.
  struct Channel {
    Window window;
    Source* source;
    std::byte* reg;
    // Loops reach the operand's memory directly, and the register serves only a last, partial
    // block.
    bool in_place = false;
    bool past_caches = false;
    std::byte* address = nullptr;  // Of the current box.
    int64_t ahead = 0;             // From there to where the next box is likely to be.
  };

  void BindLoads(const Arguments& arguments, const Traversal& traversal, Scratch& scratch);
  void BindStores(const Arguments& arguments, const Traversal& traversal, Scratch& scratch);
  void BindUniformValues(const Arguments& arguments, Scratch& scratch);
  Channel MakeChannel(const Schedule::Port& port, const Arguments& arguments,
                      const Traversal& traversal) const;

  void Load(const Box& box);
  void PlanPrefetch(int64_t points);
  void Execute(int64_t first, int64_t count);
  // Leaves each store's value in memory if it is in place, and else in its register.
  void Compute(const Box& box);

  const Schedule& schedule_;
  Source* sources_;  // By value.
  std::span<Channel> loads_;
  std::span<Channel> positions_;
  std::span<Channel> stores_;
  model::Dims loaded_extent_;
  Prefetcher prefetcher_;
  bool prefetches_;
  // The one load is the result, and no instruction needs to run.
  bool forwards_load_ = false;
};

}  // namespace arrayd::kernels::cpu
