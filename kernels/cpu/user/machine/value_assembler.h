#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <span>
#include <vector>

#include "kernels/cpu/user/machine/machine_state.h"
#include "kernels/cpu/user/machine/vector_assembler.h"

namespace arrayd::kernels::cpu::user {

// The instructions of lane code that compute, load or store, with each value where a plan has it.
// rax and rdx are scratch.
class ValueAssembler : public VectorAssembler {
 public:
  ValueAssembler(std::span<uint8_t> buffer, const LaneCode& code, const Geometry& geometry,
                 const RegisterPlan& plan)
      : VectorAssembler(buffer, geometry), code_(code), plan_(plan) {}

  static FreeRegisters FreeRegistersOf(const Geometry& geometry);
  // Where the values begin in the frame.
  static int64_t ValuesOffset(const LaneCode& code);

 protected:
  using Home = RegisterPlan::Home;
  // Of the flags, numbered as x86 does, so that the lowest bit negates it.
  using Condition = uint8_t;
  static constexpr Condition kIfBelow = 2, kIfNotBelow = 3, kIfZero = 4, kIfNotZero = 5,
                             kIfNotAbove = 6, kIfNegative = 8, kIfLess = 12, kIfNotGreater = 14;
  using RarePath = std::function<void(const Xbyak::Label& back)>;

  static constexpr Xbyak::Reg64 kFrame = Xbyak::util::rbx;
  static constexpr Xbyak::Reg64 kFuel = Xbyak::util::rbp;

  static Xbyak::RegExp InputAt(int number) {
    return kFrame + (sizeof(MachineState) + number * sizeof(uint64_t));
  }
  static Xbyak::RegExp BlockAt(size_t number) {
    return kFrame + (offsetof(MachineState, blocks) + number * sizeof(MachineState::Block));
  }

  const Home& HomeOf(ValueId value) const { return plan_.HomeOf(value, piece_); }
  Xbyak::RegExp SlotOf(const Home& home) const { return kFrame + (values_offset_ + home.offset); }
  bool IsScalar(ValueId value) const { return HomeOf(value).bank == Bank::kGeneral; }

  // The register that has a value, into which it is loaded if it has none of its own.
  int Fetch(const Home& home, int position);
  Xbyak::Reg64 FetchScalar(ValueId value, const Xbyak::Reg64& scratch);
  // The register to compute a value in, from which Keep then takes it.
  int Destination(const Home& home) const;
  void Keep(const Home& home, int number);

  void JumpIf(Condition condition, const Xbyak::Label& label);
  // Goes out of line, to code that PlaceRarePaths assembles.
  void Rarely(Condition condition, RarePath assemble);
  void PlaceRarePaths();

  // A pure instruction other than a kCall, or a kStore.
  void Compute(const Instruction& instruction);
  void Call(const Instruction& call, std::span<const int> saved);
  // Of scalars.
  Condition CompareScalars(const Instruction& comparison);

  // Calls `use` with a scalar as an operand of that size, wherever it is.
  template <class Use>
  void WithScalar(ValueId value, model::DType dtype, Use use) {
    const Home& home = HomeOf(value);
    if (home.in_register()) return use(Sized(home.number, dtype));
    use(IsWide(dtype) ? qword[SlotOf(home)] : dword[SlotOf(home)]);
  }
  static Xbyak::Reg32e Sized(int number, model::DType dtype) {
    return Xbyak::Reg32e(number, IsWide(dtype) ? 64 : 32);
  }

  const LaneCode& code_;
  const RegisterPlan& plan_;
  int piece_ = 0;

 private:
  void Load(const Home& home, int number);
  void Store(const Home& home, int number);
  void Move(const Home& to, ValueId value);
  void LoadElement(const Home& to, model::DType stored, const Xbyak::RegExp& from);
  void StoreResult(const Instruction& store);
  Xbyak::RegExp PlaceInStream(int stream);
  void Gather(const Instruction& gather);
  void ApplyToScalars(const Instruction& instruction, int out);
  void ApplyInPlace(const Instruction& instruction, const Xbyak::Reg32e& result);
  void DivideScalars(const Instruction& division, int out);
  void DivideUnusually(model::DType dtype, const Xbyak::Operand& divisor, const Xbyak::Label& end);
  void CastScalar(const Instruction& cast, int out);
  void PassToLoop(const Instruction& call, int position, int count);

  const int64_t values_offset_ = ValuesOffset(code_);
  std::deque<Xbyak::Label> own_labels_;
  std::vector<std::function<void()>> rare_paths_;
};

}  // namespace arrayd::kernels::cpu::user
