#pragma once

#include <vector>

#include "proto/ir/verifier.h"

namespace arrayd::kernels::cuda {

// Where an element of a user's function can pause, and the words of scratch memory in which its
// thread keeps variables. It can pause at the head of each loop, and now and then in long code.
struct Frame {
  struct Pause {
    int statement = 0;       // Before which it lies.
    std::vector<int> saved;  // The variables in registers that are still needed.
  };
  struct Home {
    int word = 0;  // Its first, if it is ever kept.
    // Whether it is read and written there throughout. Registers that spill would go to local
    // memory, which the driver reserves for every thread of the GPU, and charges to no tenant.
    bool stays = false;
  };

  bool pauses_at_all() const { return words > 0; }

  std::vector<Pause> pauses;  // In order.
  std::vector<Home> homes;    // By variable.
  std::vector<int> cleared;   // Those that stay, and may be read before they are assigned.
  int words = 0;
};

Frame FrameOf(const ir::Verified& verified);

}  // namespace arrayd::kernels::cuda
