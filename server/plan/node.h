#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "proto/model/layout.h"
#include "proto/model/op_table.h"
#include "proto/model/scalar.h"
#include "server/plan/iteration.h"

namespace arrayd::memory {
class Account;
class Block;
class Lease;
}  // namespace arrayd::memory

namespace arrayd::plan {

class Node;
using NodePtr = std::shared_ptr<Node>;

// An array: a layout over a node's buffer.
struct View {
  NodePtr node;
  model::Layout layout;
};

// The operation from which a node came.
struct Origin {
  std::string_view name;
  int stream = 0;                   // Among the session's.
  uint32_t site = 0;                // In the client's program, if that is being profiled.
  memory::Account* pool = nullptr;  // Null for the session as a whole.
  int place = 0;                    // The device on which it runs, and on which the node lives.
  int64_t* pending = nullptr;       // Counts the session's pending nodes.
};

// One operand of a pending node.
struct Input {
  NodePtr node;  // Null for a scalar.
  // How the node's buffer is read, in the reader's shape. For a scalar, only its dtype.
  model::Layout layout;
  model::Element scalar;
  model::DType cast_to = model::DType::kBool;
  // Whether each element of the reader uses just the same element of `node`, so that one kernel can
  // compute both.
  bool aligned = false;

  Node* reader = nullptr;
  size_t place = 0;  // In the list of the node's readers.
};

// How a node folds its one input.
struct Folding {
  ir::Fold fold = ir::Fold::kSum;
  Iteration iteration;
  model::Dims result_strides;  // Over the input's axes.
};

// A sum over part of a buffer, which only recipes read, and so nothing writes.
struct KnownSum {
  model::Layout source;
  model::Axes axes;
  model::DType dtype = model::DType::kBool;
  std::weak_ptr<Node> sum;
};

// The contents of a buffer at some moment. It is pending, with a recipe in place of memory; or
// stored; or failed.
class Node : public std::enable_shared_from_this<Node> {
 public:
  enum class State : uint8_t { kPending, kStored, kFailed };
  // Each ends with a cast to the node's dtype.
  enum class Recipe : uint8_t {
    kApply,     // `op` of the inputs.
    kCopy,      // The one input.
    kPosition,  // 0, 1, 2, ... in row-major order.
    kFold,      // The one input, folded.
  };

  // Pending, unless it has no elements. `layout` is dense.
  Node(Origin origin, model::Layout layout, Recipe recipe = Recipe::kCopy,
       model::Op op = model::Op::kAdd);
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  ~Node();

  // These add the next input, and do nothing unless pending. A failed source fails the node.
  void Read(const View& source, model::DType cast_to);
  void Read(const model::Element& scalar, model::DType dtype, model::DType cast_to);

  // The input of a fold. `value` is pending or failed, and has no other reader.
  void ReadFolded(const NodePtr& value, Folding folding);

  // Has one of its inputs read all of `same` instead, which has those elements and is no deeper.
  void Replace(const Input& input, NodePtr same);

  // These drop the recipe, and with it whatever only the recipe kept alive.
  void Store(std::shared_ptr<memory::Block> block);
  void Fail(absl::Status error);

  bool pending() const { return state_ == State::kPending; }
  const model::Layout& layout() const { return layout_; }
  Recipe recipe() const { return recipe_; }
  model::Op op() const { return op_; }
  // Null unless it is a pending fold.
  const Folding* folding() const { return folding_.get(); }
  // What its kernel runs over and computes for each point: itself, or the input of a pending fold.
  Node& value() { return folding_ != nullptr ? *inputs_[0].node : *this; }
  const Node& value() const { return folding_ != nullptr ? *inputs_[0].node : *this; }
  std::span<const Input> inputs() const { return {inputs_.data(), input_count_}; }
  std::span<const Input* const> readers() const { return {readers_.data(), readers_.size()}; }
  // At least the length of the longest chain of pending nodes that ends here.
  int depth() const { return pending() ? depth_ : 0; }
  // Null unless stored with at least one element.
  const std::shared_ptr<memory::Block>& block() const { return block_; }
  const absl::Status& error() const { return error_; }

  Origin origin;
  // How many of the client's handles lie over it.
  int64_t handles = 0;
  // How many kernels have computed it on the way to something else.
  int times_computed = 0;
  // The planner's own: its position in the `computed` of the latest kernel planned over it.
  uint32_t last_position = 0;
  // Whether it was stored because it kept being used.
  bool reused = false;
  // Whether it has been counted among the memory that only recipes keep.
  bool orphaned = false;
  // Whether its memory is, or is about to be, such as the client can map and write at any time.
  bool mapped = false;
  // Set for a version of a named buffer, which it keeps from other sessions' writes.
  std::shared_ptr<const memory::Lease> lease;
  // Set while its bytes may still be on their way from the client: waits for them.
  std::function<absl::Status()> arrival;
  // The latest that a mean has needed, until the buffer is written.
  std::unique_ptr<KnownSum> known_sum;

 private:
  Input& NextInput(model::DType cast_to);
  static void StopReading(const Input& input);
  void Unlink(absl::InlinedVector<NodePtr, 8>& sources);
  void DropRecipe();
  void LeavePending(State state);

  model::Layout layout_;
  State state_;
  Recipe recipe_;
  model::Op op_;
  uint8_t input_count_ = 0;
  int depth_ = 1;
  std::array<Input, model::kMaxArity> inputs_;
  absl::InlinedVector<Input*, 2> readers_;
  std::unique_ptr<const Folding> folding_;
  std::shared_ptr<memory::Block> block_;
  absl::Status error_;
};

// All of a node's buffer, in its own layout.
inline View Whole(const NodePtr& node) { return {node, node->layout()}; }

// Whether every element of the view is the scalar with which its node is still to be filled.
bool IsConstant(const View& view);

// The nearest pending nodes through which the client can still see the present contents of
// `source`. Once these are stored, nothing that the client holds depends on it.
std::vector<NodePtr> Dependents(const Node& source);

}  // namespace arrayd::plan
