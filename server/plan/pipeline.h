#pragma once

#include <vector>

#include "kernels/bands.h"
#include "server/plan/iteration.h"
#include "server/plan/planner.h"

// Kernels that can run together a band of rows at a time: see kernels::Bands.
namespace arrayd::plan {

struct Stage {
  NodePtr node;
  Kernel kernel;
  Iteration iteration;  // Without the axes of length 1.
  // Whether the node gets memory. If not, it passes through a temporary and stays pending.
  bool stored = true;
};

// If both lists are empty, the root is better computed on its own.
struct Pipeline {
  // Store these, and plan again.
  std::vector<Task> first;
  // Producers before their consumers, and so the root last.
  std::vector<Stage> stages;
  // How many leading axes make a row.
  int rank = 0;
};

// Whether the node's kernel is large enough to be worth cutting into bands.
bool IsWorthBanding(const Node& node, const kernels::BandLimits& limits);

// Whether a pending fold stands to gain from waiting for its consumers.
bool IsWorthDeferring(const Node& fold, const kernels::BandLimits& limits);

// The pending `root`, with the pending nodes that it reads row by row but cannot fuse.
Pipeline PlanPipeline(const Task& root, Outputs outputs, const kernels::BandLimits& limits);

}  // namespace arrayd::plan
