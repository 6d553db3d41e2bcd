#pragma once

#include <cstdint>
#include <span>

#include "kernels/cpu/compiled/step_assembler.h"
#include "kernels/cpu/user/machine/register_plan.h"

namespace arrayd::kernels::cpu::user {

// The instructions of lane code for one piece, over numbered registers, in AVX-512 or AVX2. A bool
// is in a mask register, or else fills a lane of the widest size with ones or zeros.
//
// An input may be in the scratch register of its own position, and the output in the first. The
// output may be an input. Any scratch register is lost, as is rax.
class VectorAssembler : public StepAssembler {
 public:
  VectorAssembler(std::span<uint8_t> buffer, const Geometry& geometry)
      : StepAssembler(buffer, geometry.lanes), geometry_(geometry) {}

  static int VectorRegisters(const Geometry& geometry) {
    return geometry.has_mask_registers ? 32 : 16;
  }
  static constexpr int kScratchVectors = 3;  // The first ones.
  static constexpr std::array kScratchMasks = {2, 0};

 protected:
  bool IsMask(model::DType dtype) const {
    return dtype == model::DType::kBool && geometry_.has_mask_registers;
  }
  int ScratchFor(model::DType dtype, int position) const {
    return IsMask(dtype) ? kScratchMasks[position] : position;
  }
  Xbyak::Xmm Piece(int number, model::DType dtype) const;
  Xbyak::Xmm WholeVector(int number) const;

  void LoadPiece(int out, model::DType dtype, const Xbyak::Address& from);
  void StorePiece(const Xbyak::Address& to, model::DType dtype, int in);
  void MovePiece(int out, model::DType dtype, int in);
  // Between all lanes and a general register, in which a bool is 32 ones or zeros.
  void Spread(int out, model::DType dtype, const Xbyak::Reg64& in);
  void TakeFirstLane(const Xbyak::Reg64& out, model::DType dtype, int in);

  void ApplyToPiece(model::Op op, model::DType dtype, int out, const Registers& in);
  void CastPiece(int out, model::DType to, int in, model::DType from);
  // `spare` is memory for a vector.
  void GatherPiece(int out, model::DType stored, const Xbyak::Reg64& base, int offsets, int scale,
                   const Xbyak::RegExp& spare);
  // Extends what is narrow.
  void LoadInteger(const Xbyak::Reg64& out, model::DType stored, const Xbyak::RegExp& from);

  // Sets the zero flag if the bools are false in all lanes.
  void TestLanes(int bools);
  // Into rax. Lanes must have 8 bytes.
  void FindFirstTrueLane(int bools);

  const Geometry geometry_;

 private:
  bool HasWideLanes() const { return geometry_.lanes * 8 <= geometry_.vector_bytes; }
  void ApplyToMasks(model::Op op, int out, int a, int b);
  bool Shift(model::Op op, model::DType dtype, int out, const Registers& in);
  // These are for what AVX2 does in its own way.
  bool ApplyInAvx2(model::Op op, model::DType dtype, int out, const Registers& in);
  void CompareInAvx2(model::Op op, model::DType dtype, int out, const Registers& in);
  void MultiplyWordsInAvx2(int out, const Registers& in);
  void KeepLowHalves(int out, int in);
};

}  // namespace arrayd::kernels::cpu::user
