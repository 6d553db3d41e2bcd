#pragma once

#include <array>
#include <optional>

#include "kernels/cpu/user/lanes/lane_builder.h"

namespace arrayd::kernels::cpu::user {

// A number of any dtype, as HeldAs says. Only a complex one has a second part.
struct Held {
  ValueId& operator[](int part) { return parts[part]; }
  ValueId operator[](int part) const { return parts[part]; }

  Held(ValueId first = kNoValue, ValueId second = kNoValue)  // NOLINT(google-explicit-constructor)
      : parts{first, second} {}

  std::array<ValueId, 2> parts;
};
using HeldInputs = std::array<Held, model::kMaxArity>;

// Spells every op and cast in the few that machine code has instructions for, or else as calls of
// the loops that array operations use. Either way the bits are those loops'.
class LaneArithmetic {
 public:
  // Lanes outside `mask`, which may be absent, need no result.
  LaneArithmetic(LaneBuilder& builder, ValueId mask) : b_(builder), mask_(mask) {}

  Held Apply(model::Op op, model::DType dtype, const HeldInputs& in);
  Held Convert(const Held& x, model::DType from, model::DType to);

  // Of a held dtype.
  ValueId Compare(model::Op op, model::DType dtype, ValueId a, ValueId b);
  ValueId Not(ValueId a);
  ValueId AndNot(ValueId a, ValueId b);

 private:
  // These give kNoValue, or nothing, for what needs a call.
  ValueId ApplyToBools(model::Op op, ValueId a, ValueId b);
  ValueId ApplyToIntegers(model::Op op, model::DType dtype, ValueId a, ValueId b);
  ValueId ApplyToFloats(model::Op op, model::DType dtype, ValueId a, ValueId b);
  std::optional<Held> ApplyToComplex(model::Op op, model::DType dtype, const Held& a,
                                     const Held& b);
  ValueId ConvertReal(ValueId x, model::DType from, model::DType to);
  ValueId ToFloat(ValueId x, model::DType from, model::DType to);
  ValueId ToInteger(ValueId x, model::DType from, model::DType to);

  ValueId TruncateInHalves(ValueId x);
  // Keeps as many bits as `dtype` has.
  ValueId Wrap(ValueId x, model::DType dtype);
  bool IsScalar(ValueId x) const { return b_[x].reach == Value::Reach::kScalar; }
  bool Varies(const HeldInputs& in) const;
  Held Call(Instruction call, model::DType from, model::DType to, HeldInputs in);
  ValueId CallSimple(Loop loop, const Value& result, const Held& in);
  ValueId ToMemory(Held x, model::DType dtype, bool is_varying);
  Held FromMemory(ValueId raw, model::DType dtype);

  LaneBuilder& b_;
  ValueId mask_;
};

}  // namespace arrayd::kernels::cpu::user
