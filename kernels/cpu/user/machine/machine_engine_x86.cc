#include <algorithm>
#include <cstring>
#include <memory>
#include <utility>
#include <vector>

#include "kernels/cpu/compiled/executable_pages.h"
#include "kernels/cpu/user/engine.h"
#include "kernels/cpu/user/machine/value_assembler.h"
#include "proto/ir/fault.h"

namespace arrayd::kernels::cpu::user {
namespace {

using model::DType;
using Kind = Instruction::Kind;
using Outcome = Engine::Outcome;
using Xbyak::Label;
using Xbyak::Operand;
using Xbyak::Reg64;

// What is larger is interpreted.
constexpr size_t kMostCodeBytes = 512 << 10;
// In steps of single elements. They take microseconds, or about a millisecond if every one misses
// the caches or meets a subnormal number.
constexpr int64_t kWorkPerSlice = 1 << 18;
constexpr int64_t kMostStepsPerSlice = 1 << 15;
constexpr int64_t kMostTilePoints = 4096;
constexpr size_t kLoopAlignment = 32;
constexpr size_t kStepsBetweenLooks = 64;

#define ARRAYD_STATE(field) (kFrame + offsetof(MachineState, field))

// Lays out a MachineEntry: its jumps and checks, and how it pauses and ends.
class FunctionAssembler final : public ValueAssembler {
 public:
  FunctionAssembler(std::span<uint8_t> buffer, const LaneCode& code, const Geometry& geometry,
                    const RegisterPlan& plan)
      : ValueAssembler(buffer, code, geometry, plan), labels_(code.labels) {}

  void Assemble(GiveWay give_way) {
    Label resume;
    for (const Reg64& saved : kSaved) push(saved);
    mov(kFrame, rdi);
    mov(kFuel, ptr[ARRAYD_STATE(fuel)]);
    cmp(qword[ARRAYD_STATE(resume)], 0);
    jne(resume, T_NEAR);
    for (; position_ < plan_.steps.size(); ++position_) {
      if (position_ % kStepsBetweenLooks == 0) give_way();
      Follow(plan_.steps[position_]);
    }
    End(Outcome::kDone);
    PlaceRarePaths();
    L(fault_);
    End(Outcome::kFault);

    L(pause_);
    mov(ptr[ARRAYD_STATE(resume)], rax);
    mov(ptr[ARRAYD_STATE(fuel)], kFuel);
    ExchangeRegisters(/*saves=*/true);
    End(Outcome::kPaused);
    L(resume);
    ExchangeRegisters(/*saves=*/false);
    jmp(ptr[ARRAYD_STATE(resume)]);
  }

 private:
  // With rax, they leave the stack aligned for calls.
  static constexpr std::array kSaved = {Xbyak::util::rbx, Xbyak::util::rbp, Xbyak::util::r12,
                                        Xbyak::util::r13, Xbyak::util::r14, Xbyak::util::r15,
                                        Xbyak::util::rax};

  void End(Outcome outcome) {
    for (auto saved = kSaved.rbegin(); saved != kSaved.rend(); ++saved) pop(*saved);
    mov(eax, static_cast<int>(outcome));
    vzeroupper();
    ret();
  }

  void ExchangeRegisters(bool saves) {
    const auto [generals, vectors, masks] = FreeRegistersOf(geometry_);
    for (const int number : generals) {
      const Xbyak::Address place = ptr[ARRAYD_STATE(generals) + number * sizeof(uint64_t)];
      saves ? mov(place, Reg64(number)) : mov(Reg64(number), place);
    }
    const DType whole =
        geometry_.lanes * 4 == geometry_.vector_bytes ? DType::kInt32 : DType::kInt64;
    for (const int number : vectors) {
      const Xbyak::Address place = ptr[ARRAYD_STATE(vectors) + number * kLineBytes];
      saves ? StorePiece(place, whole, number) : LoadPiece(number, whole, place);
    }
    for (const int number : masks) {
      const Xbyak::Address place = ptr[ARRAYD_STATE(masks) + number * sizeof(uint64_t)];
      saves ? StorePiece(place, DType::kBool, number) : LoadPiece(number, DType::kBool, place);
    }
  }

  void Follow(const RegisterPlan::Step& step) {
    const Instruction& instruction = code_.instructions[step.instruction];
    piece_ = step.piece;
    switch (instruction.kind) {
      case Kind::kCall:
        Call(instruction, step.saved);
        sub(qword[ARRAYD_STATE(tolls)], TollOf(instruction));
        return PauseIfNegative();
      case Kind::kTurn:
        sub(kFuel, ptr[InputAt(instruction.number)]);
        return PauseIfNegative();
      case Kind::kIndex:
        return CheckIndex(instruction);
      case Kind::kFail:
        return Fail(instruction);
      case Kind::kJumpIfAny:
      case Kind::kJumpIfNone:
        return Branch(instruction, Test(instruction.in[0]));
      case Kind::kJump:
      case Kind::kRepeat:
        return jmp(labels_[instruction.number], T_NEAR);
      case Kind::kLoop:
        nop(-getSize() % kLoopAlignment);
        [[fallthrough]];
      case Kind::kLabel:
        return L(labels_[instruction.number]);
      case Kind::kBegin:
        L(labels_[instruction.number]);
        return mov(ptr[ARRAYD_STATE(fuel_before_group)], kFuel);
      case Kind::kNext:
        mov(rax, ptr[ARRAYD_STATE(position)]);
        add(rax, geometry_.group());
        mov(ptr[ARRAYD_STATE(position)], rax);
        cmp(rax, ptr[ARRAYD_STATE(count)]);
        return jl(labels_[instruction.number], T_NEAR);
      default:
        if (!OnlyDecidesNextJump(instruction)) return Compute(instruction);
        const Condition condition = CompareScalars(instruction);
        return Branch(InstructionAt(++position_), condition);
    }
  }

  const Instruction& InstructionAt(size_t position) const {
    return code_.instructions[plan_.steps[position].instruction];
  }

  int TollOf(const Instruction& call) const {
    const int count = code_.values[call.target].is_varying() ? geometry_.group() : 1;
    return static_cast<int>(DivideRoundingUp(call.toll * count, kBlock));
  }

  bool OnlyDecidesNextJump(const Instruction& instruction) const {
    const Instruction& next = InstructionAt(position_ + 1);
    return instruction.kind == Kind::kApply && IsComparison(instruction.op) &&
           instruction.dtype != DType::kBool && IsScalar(instruction.target) &&
           (next.kind == Kind::kJumpIfAny || next.kind == Kind::kJumpIfNone) &&
           next.in[0] == instruction.target && plan_.steps[position_ + 1].ends_first_input;
  }

  // Whether the bools are true in any lane of the group.
  Condition Test(ValueId bools) {
    if (IsScalar(bools)) {
      WithScalar(bools, DType::kBool, [&](const Operand& holds) { cmp(holds, 0); });
      return kIfNotZero;
    }
    int any = Fetch(plan_.HomeOf(bools, 0), 0);
    for (int piece = 1; piece < geometry_.pieces && code_.values[bools].is_varying(); ++piece) {
      const Registers both = {any, Fetch(plan_.HomeOf(bools, piece), 1)};
      any = ScratchFor(DType::kBool, 0);
      ApplyToPiece(model::Op::kBitwiseOr, DType::kBool, any, both);
    }
    TestLanes(any);
    return kIfNotZero;
  }

  // At the end of a loop, only one jump is taken in each turn.
  void Branch(const Instruction& jump, Condition any) {
    const Condition taken = jump.kind == Kind::kJumpIfAny ? any : any ^ 1;
    if (InstructionAt(position_ + 1).kind != Kind::kRepeat)
      return JumpIf(taken, labels_[jump.number]);
    JumpIf(taken ^ 1, labels_[InstructionAt(++position_).number]);
    const Instruction& next = InstructionAt(position_ + 1);
    if (next.kind != Kind::kLabel || next.number != jump.number) jmp(labels_[jump.number], T_NEAR);
  }

  void PauseIfNegative() {
    Rarely(kIfNegative, [this](const Label& back) {
      lea(rax, ptr[rip + back]);
      jmp(pause_, T_NEAR);
    });
  }

  void ReportFault(const Instruction& instruction) {
    mov(dword[ARRAYD_STATE(statement)], instruction.number);
    mov(dword[ARRAYD_STATE(axis)], instruction.axis);
    jmp(fault_, T_NEAR);
  }

  void CheckIndex(const Instruction& check) {
    const ValueId extent = check.in[1];
    const Home& target = HomeOf(check.target);
    const Reg64 index =
        HomeOf(extent).number == Destination(target) ? rax : Reg64(Destination(target));
    const auto compare = [this, extent, index] {
      WithScalar(extent, DType::kInt64, [&](const Operand& length) { cmp(index, length); });
    };
    if (const Reg64 source = FetchScalar(check.in[0], index); source != index) mov(index, source);
    compare();
    Rarely(kIfNotBelow, [this, &check, extent, index, compare](const Label& back) {
      mov(ptr[ARRAYD_STATE(index)], index);
      WithScalar(extent, DType::kInt64, [&](const Operand& length) { add(index, length); });
      compare();
      jb(back, T_NEAR);
      ReportFault(check);
    });
    // Not even a processor that guesses wrongly about the check reads out of range.
    cmovnb(index, ptr[ARRAYD_STATE(zero)]);
    Keep(target, index.getIdx());
  }

  void Fail(const Instruction& failure) {
    const ValueId bools = failure.in[0];
    const auto report = [this, &failure](const Label& /*back*/) {
      xor_(eax, eax);
      if (failure.in[1] != kNoValue) {
        FindFirstTrueLane(Fetch(HomeOf(failure.in[0]), 0));
        StorePiece(ptr[BlockAt(0)], DType::kInt64, Fetch(HomeOf(failure.in[1]), 0));
        mov(rax, ptr[BlockAt(0) + rax * sizeof(int64_t)]);
      }
      mov(ptr[ARRAYD_STATE(index)], rax);
      ReportFault(failure);
    };
    if (bools == kNoValue) return report(fault_);
    IsScalar(bools) ? void(Test(bools)) : TestLanes(Fetch(HomeOf(bools), 0));
    Rarely(kIfNotZero, report);
  }

  size_t position_ = 0;  // Among the steps.
  std::vector<Label> labels_;
  Label pause_;
  Label fault_;
};

#undef ARRAYD_STATE

class MachineEngine final : public Engine {
 public:
  MachineEngine(const Xbyak::CodeArray& assembled, const LaneCode& code, const Geometry& geometry,
                const RegisterPlan& plan)
      : pages_(assembled),
        inputs_(code.inputs.size()),
        streams_(code.streams.size()),
        steps_per_slice_(std::min(kWorkPerSlice / geometry.group(), kMostStepsPerSlice)) {
    // Nothing pauses outside loops and calls, so a tile must be short.
    const int64_t points = std::min(kWorkPerSlice / std::ssize(code.instructions), kMostTilePoints);
    needs_ = {
        .group = geometry.group(),
        .bite = geometry.group(),
        .most_points = RoundUp(points, kBlock),
        .frame_bytes = RoundUp(ValueAssembler::ValuesOffset(code) + plan.frame_bytes, kLineBytes),
        .own_bytes = static_cast<int64_t>(assembled.getSize())};
  }

  Outcome Run(Tile& tile, std::byte* frame) const override {
    auto* const state = reinterpret_cast<MachineState*>(frame);
    if (std::exchange(tile.place, 1) == 0) {
      std::copy_n(tile.inputs, inputs_, reinterpret_cast<uint64_t*>(state + 1));
      std::copy_n(tile.streams.begin(), streams_, state->streams.begin());
      state->position = state->zero = 0;
      state->count = tile.count;
      state->resume = nullptr;
    }
    // It runs out before this group or a later one has taken too many steps.
    state->fuel = std::min(steps_per_slice_, tile.most_steps - tile.steps);
    state->fuel_before_group = state->fuel + tile.steps;
    state->tolls = kTollPerSlice;
    const Outcome outcome = pages_.As<MachineEntry>()(state);
    if (outcome == Outcome::kFault) {
      tile.fault = ir::FaultWord(state->statement, state->axis, state->index);
    }
    if (outcome != Outcome::kPaused) return outcome;
    tile.steps = state->fuel_before_group - state->fuel;
    return tile.steps > tile.most_steps ? Outcome::kInDoubt : outcome;
  }

 private:
  const ExecutablePages pages_;
  const size_t inputs_;
  const size_t streams_;
  const int64_t steps_per_slice_;
};

}  // namespace

std::unique_ptr<const Engine> Assemble(const LaneCode& code, const Form& form, GiveWay give_way) {
  const Geometry geometry = GeometryFor(code, form);
  const RegisterPlan plan =
      PlanRegisters(code, geometry, ValueAssembler::FreeRegistersOf(geometry));
  try {
    const auto buffer = std::make_unique_for_overwrite<uint8_t[]>(kMostCodeBytes);
    FunctionAssembler assembler({buffer.get(), kMostCodeBytes}, code, geometry, plan);
    assembler.Assemble(give_way);
    return std::make_unique<MachineEngine>(assembler, code, geometry, plan);
  } catch (const Xbyak::Error&) {
    return nullptr;
  }
}

}  // namespace arrayd::kernels::cpu::user
