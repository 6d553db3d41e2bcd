#pragma once

#include <initializer_list>
#include <span>
#include <variant>

#include "absl/status/statusor.h"
#include "proto/model/infer.h"
#include "proto/model/operation.h"
#include "server/plan/node.h"

// From the client's operations to pending nodes. Errors are those of proto/model's inference.
namespace arrayd::plan {

using Source = std::variant<View, model::Scalar>;

model::Argument ArgumentFor(const Source& source);

// With `out`, the result has its shape and dtype, ready to be written to it.
absl::StatusOr<NodePtr> Elementwise(Origin origin, model::Op op, std::span<const Source> sources,
                                    const model::Layout* out = nullptr);

inline absl::StatusOr<NodePtr> Elementwise(Origin origin, model::Op op,
                                           std::initializer_list<Source> sources) {
  return Elementwise(origin, op, std::span(sources.begin(), sources.size()));
}

// `source` broadcast and converted to the dense `layout`.
NodePtr Copy(Origin origin, const View& source, model::Layout layout);
absl::StatusOr<NodePtr> Fill(Origin origin, const model::Scalar& value, model::Layout layout);

// The elements of `source` in a buffer of their own. What it repeats along an axis is there once,
// and its axes keep their order in memory, and so does whatever is computed from it.
absl::StatusOr<View> Gathered(Origin origin, const View& source);
// With length 1 on each axis along which it is broadcast, and the view that undoes that.
model::Layout WithoutRepeats(model::Layout layout);
View Repeated(const NodePtr& node, const model::Dims& shape);

// What `target[...] = source` writes.
absl::StatusOr<NodePtr> Assignment(Origin origin, const Source& source,
                                   const model::Layout& target);

absl::StatusOr<NodePtr> Range(Origin origin, const model::action::Range& range,
                              const model::Scalar& first, const model::Scalar& second);

}  // namespace arrayd::plan
