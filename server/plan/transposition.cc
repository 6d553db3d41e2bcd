#include "server/plan/transposition.h"

#include <algorithm>
#include <optional>
#include <vector>

namespace arrayd::plan {
namespace {

// Bounds the copying, which a loop could otherwise repeat over an ever longer chain.
constexpr size_t kMaxNodes = 16;

// For each axis of `view`, the axis of `whole` that it is.
std::optional<model::Axes> Permutation(const model::Layout& view, const model::Layout& whole) {
  if (view.dtype != whole.dtype || view.offset != 0 || view.rank() != whole.rank()) {
    return std::nullopt;
  }
  model::Axes axes;
  for (int i = 0; i < view.rank(); ++i) {
    const auto matches = [&](int axis) {
      return view.shape[i] == whole.shape[axis] &&
             (view.shape[i] == 1 || view.strides[i] == whole.strides[axis]) &&
             std::ranges::count(axes, axis) == 0;
    };
    int axis = 0;
    while (axis < whole.rank() && !matches(axis)) ++axis;
    if (axis == whole.rank()) return std::nullopt;
    axes.push_back(axis);
  }
  return axes;
}

model::Layout Permuted(const model::Layout& layout, const model::Axes& axes) {
  const Iteration order{.outer_to_inner = axes};
  return {layout.dtype, Arrange(order, layout.shape), Arrange(order, layout.strides),
          layout.offset};
}

// The nodes that fuse into `root`, inputs first. Empty if any is of use to something else.
std::vector<const Node*> PrivateExpression(const Node& root) {
  std::vector<const Node*> nodes = {&root};
  const auto is_inside = [&](const Node* node) { return std::ranges::count(nodes, node) > 0; };
  // NOLINTNEXTLINE(modernize-loop-convert): it grows meanwhile.
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (nodes.size() > kMaxNodes) return {};
    for (const Input& input : nodes[i]->inputs()) {
      const Node* source = input.node.get();
      if (input.aligned && source->pending() && source->folding() == nullptr &&
          !is_inside(source)) {
        nodes.push_back(source);
      }
    }
  }
  for (const Node* node : nodes) {
    // A position counts in the order of its own axes.
    if (node->handles > 0 || node->recipe() == Node::Recipe::kPosition ||
        !std::ranges::all_of(node->readers(), is_inside, &Input::reader)) {
      return {};
    }
  }
  std::ranges::stable_sort(nodes, {}, &Node::depth);
  return nodes;
}

}  // namespace

NodePtr TransposedRecipe(const View& view) {
  const Node& root = *view.node;
  if (!root.pending() || root.folding() != nullptr || root.handles > 0) return nullptr;
  const std::optional<model::Axes> axes = Permutation(view.layout, root.layout());
  if (!axes) return nullptr;

  const std::vector<const Node*> nodes = PrivateExpression(root);
  std::vector<NodePtr> copies;
  for (const Node* node : nodes) {
    auto copy = std::make_shared<Node>(node->origin, Permuted(node->layout(), *axes),
                                       node->recipe(), node->op());
    for (const Input& input : node->inputs()) {
      if (input.node == nullptr) {
        copy->Read(input.scalar, input.layout.dtype, input.cast_to);
      } else if (const auto found = std::ranges::find(nodes, input.node.get());
                 input.aligned && found != nodes.end()) {
        copy->Read(Whole(copies[found - nodes.begin()]), input.cast_to);
      } else {
        copy->Read({input.node, Permuted(input.layout, *axes)}, input.cast_to);
      }
    }
    copies.push_back(std::move(copy));
  }
  return copies.empty() ? nullptr : copies.back();
}

}  // namespace arrayd::plan
