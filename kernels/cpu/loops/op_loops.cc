#include "kernels/cpu/loops/op_loops.h"

#include <array>

#include "kernels/cpu/loops/draw_loops.h"

namespace arrayd::kernels::cpu {
namespace {

using model::DType;
using model::Op;

template <Link::Kind kKind, DType kDType>
void Chained(int64_t count, std::byte* out, const Source& a, const Source& b, const Source& /*c*/) {
  static const ChainLoop chain = FindChainLoop(kDType);
  static constexpr std::array<Link, 3> kLinks = {
      {{Link::Kind::kLoad, 0}, {kKind, 1}, {Link::Kind::kStore, 2}}};
  const std::array sources{a, b, Source{out, kBlock * SizeOf(kDType)}};
  chain(kLinks, sources.data(), 0, count);
}

// A kernel adds and multiplies floats in chains, which alone fix which of two NaNs survives.
Loop FindChained(Op op, DType dtype) {
  using enum Link::Kind;
  if ((op != Op::kAdd && op != Op::kMultiply) || FindChainLoop(dtype) == nullptr) return nullptr;
  if (dtype == DType::kFloat32)
    return op == Op::kAdd ? Chained<kAdd, DType::kFloat32> : Chained<kMultiply, DType::kFloat32>;
  return op == Op::kAdd ? Chained<kAdd, DType::kFloat64> : Chained<kMultiply, DType::kFloat64>;
}

}  // namespace

OpLoop FindOpLoop(Op op, DType dtype) {
  using enum OpLoop::Family;
  if (const Loop loop = FindChained(op, dtype)) return {loop, kVector};
  if (const Loop loop = FindVectorLoop(op, dtype)) return {loop, kVector};
  if (const Loop loop = FindDrawLoop(op, dtype)) return {loop, kDraw};
  if (const Loop loop = FindMathLoop(op, dtype)) return {loop, kMath};
  if (const Loop loop = FindDivisionLoop(op, dtype)) return {loop, kDivision};
  return {FindScalarLoop(op, dtype), kScalar};
}

}  // namespace arrayd::kernels::cpu
