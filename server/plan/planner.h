#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "kernels/arguments.h"
#include "server/plan/node.h"

// From pending nodes to kernels. Nothing here changes a node or touches a device.
namespace arrayd::plan {

// A chain this long is computed without waiting to be needed.
inline constexpr int kMaxDepth = 128;

// Why a kernel ends where it does.
enum class Reason : uint8_t {
  kWanted,
  kIdle,
  kWrite,
  kPartlyOverwritten,
  kReduction,
  kInputOverwritten,
  kOverlap,
  kReadThroughView,
  kReadElsewhere,
  kMapped,
  kUnfusable,
  kReused,
  kFreesMemory,
  kTooDeep,
  kTooMany,
  kDoesNotFit,
  kTooLarge,
};

std::string_view Describe(Reason reason);

struct Task {
  NodePtr node;
  Reason reason;
};

struct Kernel {
  // Its operands are `reads`, then the root's result, then `also_stored`.
  ir::Program program;
  // Null stands for the operand of a position step.
  std::vector<const Input*> reads;
  std::vector<model::Element> scalars;
  std::vector<NodePtr> also_stored;
  // Every node that it computes.
  std::vector<Node*> computed;
};

// The first of these that is set says what to do about the root.
struct Plan {
  // The root depends on a node that has failed.
  absl::Status error;
  // Store these, and plan again.
  std::vector<Task> first;
  Kernel kernel;
};

// Whether a kernel may store other values besides its root's.
enum class Outputs : uint8_t { kRootOnly, kAny };

// The kernel that computes the pending `root`, with everything pending that fuses into it. It
// loads the nodes in `staged` as if they were stored.
Plan PlanKernel(Node& root, Reason reason, Outputs outputs, std::span<const NodePtr> staged = {});

// The bytes of the unmapped buffers that the kernel reads, and of what it stores beside its root.
int64_t WorkingSet(const Kernel& kernel);

// The node to store first so that the kernel needs less at once: the deepest whose own kernel fits
// in `room` bytes, or else the first that reads a buffer. Null if only the root reads any.
NodePtr CutToFit(const Kernel& kernel, int64_t room);

}  // namespace arrayd::plan
