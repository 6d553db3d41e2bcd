// Products of matrices.
#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <numeric>

#include "arrayd/routines.h"
#include "client/src/array/access.h"
#include "client/src/array/arguments.h"
#include "client/src/array/places.h"
#include "client/src/array/steps.h"
#include "client/src/ops/out.h"
#include "client/src/ops/selection.h"
#include "client/src/transport/errors.h"
#include "proto/model/infer.h"

namespace arrayd {
namespace {

using client::Check;
using client::LayoutOf;
using client::Throw;
using model::Layout;

// The axes of a matrix or vector must match, and those that stack them may broadcast.
void CheckMatmulOut(const Layout& result, int core_axes, const Layout& out) {
  if (!CanCastSameKind(result.dtype, out.dtype))
    client::RefuseOutDType("matmul", result.dtype, out.dtype);
  const bool fits =
      model::BroadcastsTo(result.shape, out.shape) &&
      std::equal(result.shape.end() - core_axes, result.shape.end(), out.shape.end() - core_axes);
  if (!fits) client::CheckOutShape("matmul", result.shape, out.shape);
}

Array Multiplied(std::string_view caller, const Array& a, const Array& b, const Array& out = {}) {
  const client::ArrayState& left = *client::Access::State(caller, a);
  model::Operation operation{.action = model::action::Matmul{}, .operands = {left.operand()}};
  client::Placement placement(left);
  const Layout& right = AddOperand(caller, placement, b, operation);
  Layout result =
      std::move(Check(caller, model::action::Matmul::Infer({&left.layout, &right})).results[0]);
  if (out.valid()) {
    const int core_axes = std::min(left.layout.rank(), 2) + std::min(right.rank(), 2) - 2;
    CheckMatmulOut(result, core_axes, client::WritableState(caller, out).layout);
  }
  return client::Deliver(MakeArray(placement, operation, std::move(result)), out);
}

int64_t Product(const Shape& extents) {
  return std::accumulate(extents.begin(), extents.end(), int64_t{1}, std::multiplies());
}

Array Dot(const Array& a, const Array& b) {
  const Layout& left = LayoutOf("dot", a);
  const Layout& right = LayoutOf("dot", b);
  if (left.rank() == 0 || right.rank() == 0) return a * b;
  if (left.rank() == 1 || right.rank() <= 2) return Multiplied("dot", a, b);

  // Every row of `a` meets every column of `b`, which is one product of two matrices.
  const Array columns = client::MoveAxes(b, right.rank() - 2, 1, 0);
  Shape shape = a.shape();
  Shape rest = columns.shape();
  const int64_t depth = shape.back();
  if (depth != rest.front()) {
    Throw("dot", model::ErrorKind::kValue,
          fmt::format("{} x {}: inner sizes {} and {} must match", model::ToString(left.shape),
                      model::ToString(right.shape), depth, rest.front()));
  }
  shape.pop_back();
  rest.erase(rest.begin());
  const Array product = Multiplied("dot", a.reshape({Product(shape), depth}),
                                   columns.reshape({depth, Product(rest)}));
  shape.insert(shape.end(), rest.begin(), rest.end());
  return product.reshape(shape);
}

}  // namespace

Array matmul(const Array& a, const Array& b, const Array& out) {
  if (!out.valid()) {
    if (Array product = client::MultiplyIfPlain(a, b); product.valid()) return product;
  }
  const client::RunsOn guard(out);
  return Multiplied("matmul", a, b, out);
}

Array dot(const Operand& a, const Operand& b, const Array& out) {
  const Array* any = a.array() != nullptr ? a.array() : b.array();
  if (any == nullptr)
    Throw("dot", model::ErrorKind::kType, "at least one operand must be an array");
  if (!out.valid() && a.array() != nullptr && b.array() != nullptr) {
    if (Array product = client::MultiplyIfPlain(*a.array(), *b.array()); product.valid())
      return product;
  }
  const client::RunsOn guard(out);
  const auto as_array = [any](const Operand& operand) {
    const Scalar* number = operand.scalar();
    return number != nullptr ? client::SessionBeside(*any).full({}, *number) : *operand.array();
  };
  const Array result = Dot(as_array(a), as_array(b));
  if (out.valid()) {
    const Layout& target = client::WritableState("dot", out).layout;
    client::CheckOutShape("dot", LayoutOf("dot", result).shape, target.shape);
    if (out.dtype() != result.dtype() || !out.is_c_contiguous()) {
      Throw("dot", model::ErrorKind::kValue,
            fmt::format("out must be a C-contiguous array of {}", dtype_name(result.dtype())));
    }
  }
  return client::Deliver(result, out);
}

Array Array::dot(const Operand& other, const Array& out) const {
  return arrayd::dot(*this, other, out);
}

}  // namespace arrayd
