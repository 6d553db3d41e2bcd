#pragma once

#include <cstdint>
#include <map>
#include <span>

#include "kernels/arguments.h"
#include "xbyak/xbyak.h"

namespace arrayd::kernels::cpu {

// The AVX-512 instructions for single steps, over numbered vector registers. A bool is a byte of
// all zeros or all ones. It uses the mask register k2.
class StepAssembler : public Xbyak::CodeGenerator {
 public:
  StepAssembler(std::span<uint8_t> buffer, int lanes)
      : CodeGenerator(buffer.size(), buffer.data()), lanes_(lanes) {}

  static bool Holds(model::DType dtype);

 protected:
  using Registers = std::array<int, model::kMaxArity>;

  static bool IsWide(model::DType dtype) { return model::SizeOf(dtype) == 8; }
  // The immediates for a comparison other than "greater", and for a rounding.
  static uint8_t PredicateOf(model::Op op);
  static uint8_t RoundingOf(model::Op op);

  // The part of a register that holds all lanes of `dtype`.
  Xbyak::Xmm Vector(int number, model::DType dtype) const;
  void Broadcast(int out, model::DType dtype, const Xbyak::Address& element);
  // From bytes that are true unless zero.
  void MakeBools(const Xbyak::Xmm& bytes);

  // These return false if they have no instructions for it. `out` is none of the inputs.
  bool Cast(int out, model::DType to, int in, model::DType from);
  bool Apply(model::Op op, model::DType loop, int out, const Registers& in);
  bool Compare(model::Op op, model::DType loop, const Xbyak::Xmm& a, const Xbyak::Xmm& b,
               const Xbyak::Opmask& out = Xbyak::util::k2);

  // After the last instruction.
  void PlaceConstants();

 private:
  Xbyak::RegRip Constant(uint64_t bits) { return rip + constants_[bits]; }
  void CastInteger(const Xbyak::Xmm& out, model::DType to, const Xbyak::Xmm& in, model::DType from);
  bool ApplyToFloats(model::Op op, bool wide, const Xbyak::Xmm& out, const Xbyak::Xmm& a,
                     const Xbyak::Xmm& b);
  bool ApplyToIntegers(model::Op op, model::DType loop, const Xbyak::Xmm& out, const Xbyak::Xmm& a,
                       const Xbyak::Xmm& b);
  bool ApplyToBits(model::Op op, const Xbyak::Xmm& out, const Xbyak::Xmm& a, const Xbyak::Xmm& b);

  int lanes_;
  std::map<uint64_t, Xbyak::Label> constants_;
};

}  // namespace arrayd::kernels::cpu
