#pragma once

#include <exception>
#include <memory>
#include <optional>
#include <variant>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "client/src/array/masks.h"
#include "client/src/transport/tracer.h"

namespace arrayd::client {

using FormulaPtr = std::shared_ptr<const Formula>;

// What `source[mask]` reads. Before either is written, a copy takes its place in a new Picking.
struct Picking {
  Picking(Array source, Array mask);
  ~Picking();
  Picking(const Picking&) = delete;
  Picking& operator=(const Picking&) = delete;

  const Array source;
  const Array mask;
  const bool is_large;  // Whether the source's buffer is too large to keep for this alone.
};

// How a selection of pending size is computed: a tree of elementwise work over selections by one
// mask.
struct Formula {
  // A number, a snapshot or a selection.
  using Input = std::variant<model::Scalar, Array, FormulaPtr>;

  model::DType dtype = model::DType::kBool;
  std::shared_ptr<MaskFacts> mask;
  int64_t points = 0;        // Of the mask.
  bool is_one_line = false;  // Whether it is a leaf whose source has one stride.
  // Of the whole tree: its nodes, and its arithmetic for a point, in additions.
  int nodes = 1;
  int cost = 0;
  Tracer::Mark origin{};

  // Without inputs it is a leaf. With one and no op, it is a cast.
  std::optional<model::Op> op;
  absl::InlinedVector<Input, 2> inputs;
  FormulaPtr updated;  // What the op writes to in place, if anything.

  // A leaf has one of these three. The lock of the pending selections guards them.
  mutable std::shared_ptr<const Picking> picking;
  mutable Array picked;
  mutable std::exception_ptr failure;  // Of a count that no caller asked for.

  void ForEachLeaf(const auto& visit) const {
    if (inputs.empty()) return visit(*this);
    if (updated != nullptr) updated->ForEachLeaf(visit);
    for (const Input& input : inputs) {
      if (const auto* below = std::get_if<FormulaPtr>(&input)) (*below)->ForEachLeaf(visit);
    }
  }
};

// Of `op` on the operands, whose pending ones have the `formulas` at their places, and with
// `updated` in place. Null unless it can be computed as well for the elements that are not
// selected.
std::shared_ptr<Formula> Applied(model::Op op, std::span<const Term> operands,
                                 std::span<const FormulaPtr> formulas, FormulaPtr updated);
std::shared_ptr<Formula> Cast(FormulaPtr formula, model::DType dtype);

// Sends the work, over what `leaf` gives: the picked elements, or whole sources.
Array Evaluate(const Formula& formula, absl::FunctionRef<Array(const Formula&)> leaf,
               bool is_whole);

}  // namespace arrayd::client
