#include "kernels/cpu/loops/elements.h"
#include "kernels/cpu/loops/loops.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/loops/vector_loops.cc"
#include <hwy/foreach_target.h>
// The rest is compiled once for each target.
#include "kernels/cpu/loops/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace arrayd::kernels::cpu::HWY_NAMESPACE {
namespace {

constexpr bool IgnoresSign(model::Op op) {
  using enum model::Op;
  return op != kMaximum && op != kMinimum && (op < kLess || op > kGreaterEqual) &&
         op != kBitwiseRightShift && op != kAbs && op != kSign;
}

template <Loop kLoop>
void Swapped(int64_t count, std::byte* out, const Source& a, const Source& b, const Source& c) {
  kLoop(count, out, b, a, c);
}

// The compiler vectorises a choice between bytes, but not one between bools.
struct WhereOfBytes {
  static ARRAYD_HD bool Apply(bool condition, uint8_t a, uint8_t b) {
    return scalar::Where::Apply(condition, a, b) != 0;
  }
};

struct Choose {
  template <class Functor, model::Op kOp, class Given>
  Loop operator()() const {
    using T = std::conditional_t<IgnoresSign(kOp), Signless<Given>, Given>;
    if constexpr (FamilyOf<T>(kOp) != LoopFamily::kVector) {
      return nullptr;
    } else if constexpr (kOp == model::Op::kWhere) {
      using Chosen = Bits<sizeof(T)>;
      return Map<std::conditional_t<scalar::kIsBool<T>, WhereOfBytes, Functor>, bool, Chosen,
                 Chosen>;
    } else if constexpr (kOp == model::Op::kGreater) {
      return Swapped<Map<scalar::Less, T, T>>;
    } else if constexpr (kOp == model::Op::kGreaterEqual) {
      return Swapped<Map<scalar::LessEqual, T, T>>;
    } else if constexpr (model::Info(kOp).arity == 2) {
      return Map<Functor, T, T>;
    } else {
      return Map<Functor, T>;
    }
  }
};

}  // namespace

Loop VectorLoop(model::Op op, model::DType dtype) { return VisitLoop<Loop>(op, dtype, Choose{}); }

std::string_view TargetName() {
  return HWY_TARGET == HWY_AVX3 ? "AVX-512" : HWY_TARGET == HWY_AVX2 ? "AVX2" : "baseline";
}

}  // namespace arrayd::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace arrayd::kernels::cpu {

HWY_EXPORT(VectorLoop);
HWY_EXPORT(TargetName);

Loop FindVectorLoop(model::Op op, model::DType dtype) {
  return HWY_DYNAMIC_DISPATCH(VectorLoop)(op, dtype);
}

std::string_view SimdTargetName() { return HWY_DYNAMIC_DISPATCH(TargetName)(); }

}  // namespace arrayd::kernels::cpu
#endif
