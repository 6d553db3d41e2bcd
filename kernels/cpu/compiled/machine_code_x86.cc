#include <algorithm>
#include <bit>
#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "kernels/cpu/compiled/executable_pages.h"
#include "kernels/cpu/compiled/machine_code.h"
#include "kernels/cpu/compiled/step_assembler.h"
#include "kernels/cpu/loops/loops.h"

namespace arrayd::kernels::cpu {
namespace {

using model::DType;
using Rows = NestForm::Rows;
using Xbyak::Label;
using Xbyak::Reg64;
using Xbyak::Xmm;

constexpr int kVectorRegisters = 32;
constexpr int kPrefetchBytes = 2048;
// Bounds on the code for the three copies of a step or store, and for all the rest.
constexpr size_t kBytesPerStep = 160;
constexpr size_t kBytesAround = 2560;

int ArityOf(const Step& step) {
  if (step.kind == Step::Kind::kApply) return model::Info(step.op).arity;
  return step.kind == Step::Kind::kCast ? 1 : 0;
}

// Where each step's value is held.
struct Allocation {
  std::vector<int> registers;
  std::vector<bool> is_hoisted;  // A scalar that has its register through all the loops.
};

// Nothing if the registers are too few. Stores come last, after every load.
std::optional<Allocation> Allocate(const Program& program) {
  const size_t count = program.steps.size();
  std::vector<size_t> last_use(count);
  for (size_t i = 0; i < count; ++i) {
    last_use[i] = i;
    for (int arg = 0; arg < ArityOf(program.steps[i]); ++arg)
      last_use[program.steps[i].args[arg]] = i;
  }
  for (const ir::Store& store : program.stores) last_use[store.step] = count;

  Allocation allocation{std::vector<int>(count), std::vector<bool>(count)};
  uint32_t busy = 0;
  int used = 0;
  for (size_t i = 0; i < count; ++i) {
    const int free = std::countr_one(busy);
    if (free == kVectorRegisters) return std::nullopt;
    allocation.registers[i] = free;
    used = std::max(used, free + 1);
    if (last_use[i] > i) busy |= 1U << free;
    for (int arg = 0; arg < ArityOf(program.steps[i]); ++arg) {
      const uint16_t input = program.steps[i].args[arg];
      if (last_use[input] == i) busy &= ~(1U << allocation.registers[input]);
    }
  }
  for (size_t i = 0; i < count && used < kVectorRegisters; ++i) {
    if (program.steps[i].kind != Step::Kind::kScalar) continue;
    allocation.registers[i] = used++;
    allocation.is_hoisted[i] = true;
  }
  return allocation;
}

// A function of the System V convention that takes a NestCall.
class NestAssembler final : public StepAssembler {
 public:
  NestAssembler(std::span<uint8_t> buffer, const Program& program, const NestForm& form,
                const Allocation& allocation)
      : StepAssembler(buffer, form.lanes), program_(program), form_(form), allocation_(allocation) {
    // The first store has a register whatever else there is, as rows are aligned by it.
    for (const ir::Store& store : program.stores) operands_.push_back(store.operand);
    for (const Step& step : program.steps) {
      if (step.kind == Step::Kind::kLoad) operands_.push_back(step.args[0]);
    }
  }

  // Whether every step has instructions.
  bool Assemble() {
    for (const Reg64& saved : kSaved) push(saved);
    Prepare();
    Label plane;
    Label row;
    L(plane);
    mov(kRowsLeft, ptr[kCall + offsetof(NestCall, rows)]);
    L(row);
    Row();
    Advance(offsetof(NestCall::Cursor, row_step));
    dec(kRowsLeft);
    jnz(row, T_NEAR);
    Advance(offsetof(NestCall::Cursor, plane_step));
    dec(qword[kCall + offsetof(NestCall, planes)]);
    jnz(plane, T_NEAR);
    for (auto saved = kSaved.rbegin(); saved != kSaved.rend(); ++saved) pop(*saved);
    vzeroupper();
    ret();
    PlaceConstants();
    return is_complete_;
  }

 private:
  enum class Lanes : uint8_t { kAll, kMasked };

  void Prepare() {
    mov(kScalars, ptr[kCall + offsetof(NestCall, scalars)]);
    for (size_t i = 0; i < std::min(operands_.size(), kPointers.size()); ++i) {
      mov(kPointers[i], ptr[CursorOf(operands_[i])]);
    }
    for (size_t i = 0; i < program_.steps.size(); ++i) {
      if (allocation_.is_hoisted[i]) Compute(i, Lanes::kAll);
    }
    mov(eax, (1 << form_.lanes) - 1);
    kmovw(kEveryLane, eax);
    mov(kLastWhole, ptr[kCall + offsetof(NestCall, columns)]);
    if (form_.rows == Rows::kOneVector) Mask(kLastWhole);
    sub(kLastWhole, form_.lanes);
  }

  void Row() {
    if (form_.rows == Rows::kOneVector) return Body(Lanes::kMasked);
    Label whole;
    Label rest;
    Label end;
    xor_(kColumn, kColumn);
    if (form_.rows != Rows::kShort) LeadUpToAlignment();
    cmp(kColumn, kLastWhole);
    jg(rest, T_NEAR);
    L(whole);
    Body(Lanes::kAll);
    add(kColumn, form_.lanes);
    cmp(kColumn, kLastWhole);
    jle(whole, T_NEAR);
    L(rest);
    lea(kSpare, ptr[kLastWhole + form_.lanes]);
    sub(kSpare, kColumn);
    jz(end, T_NEAR);
    Mask(kSpare);
    Body(Lanes::kMasked);
    L(end);
  }

  void LeadUpToAlignment() {
    const unsigned size = model::SizeOf(program_.steps[program_.stores[0].step].dtype);
    const Xbyak::Address columns = ptr[kCall + offsetof(NestCall, columns)];
    Label aligned;
    mov(kSpare, kPointers[0]);
    neg(kSpare);
    shr(kSpare, std::countr_zero(size));
    and_(kSpare, form_.lanes - 1);
    jz(aligned, T_NEAR);
    cmp(kSpare, columns);
    cmovg(kSpare, columns);
    Mask(kSpare);
    Body(Lanes::kMasked);
    mov(kColumn, kSpare);
    L(aligned);
  }

  void Mask(const Reg64& count) {
    mov(eax, -1);
    bzhi(eax, eax, count.cvt32());
    kmovw(kSomeLanes, eax);
  }

  void Advance(size_t step) {
    for (size_t i = 0; i < operands_.size(); ++i) {
      const Xbyak::RegExp cursor = CursorOf(operands_[i]);
      if (i < kPointers.size()) {
        add(kPointers[i], ptr[cursor + step]);
      } else {
        mov(rax, ptr[cursor + step]);
        add(ptr[cursor], rax);
      }
    }
  }

  void Body(Lanes lanes) {
    for (size_t i = 0; i < program_.steps.size(); ++i) {
      if (!allocation_.is_hoisted[i]) Compute(i, lanes);
    }
    for (const ir::Store& store : program_.stores) Store(store, lanes);
  }

  void Compute(size_t index, Lanes lanes) {
    const Step& step = program_.steps[index];
    const int out = allocation_.registers[index];
    const int arity = ArityOf(step);
    Registers in{};
    for (int i = 0; i < arity; ++i) in[i] = allocation_.registers[step.args[i]];
    switch (step.kind) {
      case Step::Kind::kLoad:
        return Load(out, step, lanes);
      case Step::Kind::kScalar:
        return Broadcast(out, step.dtype, ptr[kScalars + step.args[0] * sizeof(model::Element)]);
      case Step::Kind::kPosition:
        is_complete_ = false;
        return;
      case Step::Kind::kCast:
        is_complete_ &= Cast(out, step.dtype, in[0], program_.steps[step.args[0]].dtype);
        return;
      case Step::Kind::kApply:
        is_complete_ &= Apply(step.op, program_.steps[step.args[arity - 1]].dtype, out, in);
    }
  }

  void Load(int out, const Step& step, Lanes lanes) {
    const Reg64 row = RowOf(step.args[0]);
    if (form_.lanes == 1 || (form_.uniform >> step.args[0] & 1) != 0) {
      return Broadcast(out, step.dtype, ptr[row]);
    }
    const Xbyak::RegExp at = InColumn(row, step.dtype);
    const Xmm vector = Vector(out, step.dtype);
    if (form_.prefetches) prefetcht0(ptr[at + kPrefetchBytes]);
    if (step.dtype == DType::kBool) {
      vmovdqu8(vector | (lanes == Lanes::kAll ? kEveryLane : kSomeLanes) | T_z, ptr[at]);
      MakeBools(vector);
    } else if (lanes == Lanes::kAll) {
      vmovups(vector, ptr[at]);
    } else if (model::SizeOf(step.dtype) == 8) {
      vmovupd(vector | kSomeLanes | T_z, ptr[at]);
    } else {
      vmovups(vector | kSomeLanes | T_z, ptr[at]);
    }
  }

  void Store(const ir::Store& store, Lanes lanes) {
    const DType dtype = program_.steps[store.step].dtype;
    const bool wide = model::SizeOf(dtype) == 8;
    const Xmm vector = Vector(allocation_.registers[store.step], dtype);
    const Xbyak::Address to = ptr[InColumn(RowOf(store.operand), dtype)];
    if (dtype == DType::kBool) {
      vpabsb(vector, vector);
      vmovdqu8(to | (lanes == Lanes::kAll ? kEveryLane : kSomeLanes), vector);
      // A scalar's register serves the next vector too.
      if (allocation_.is_hoisted[store.step]) MakeBools(vector);
    } else if (form_.lanes == 1) {
      wide ? vmovsd(to, vector) : vmovss(to, vector);
    } else if (lanes == Lanes::kMasked) {
      wide ? vmovupd(to | kSomeLanes, vector) : vmovups(to | kSomeLanes, vector);
    } else if (form_.rows == Rows::kStreamed && &store == program_.stores.data()) {
      vmovntps(to, vector);
    } else {
      vmovups(to, vector);
    }
  }

  static Xbyak::RegExp CursorOf(int operand) {
    return kCall + (offsetof(NestCall, operands) + operand * sizeof(NestCall::Cursor));
  }

  // A register with the address of the operand's current row, good until the next call.
  Reg64 RowOf(int operand) {
    const size_t place = std::ranges::find(operands_, operand) - operands_.begin();
    if (place < kPointers.size()) return kPointers[place];
    mov(rax, ptr[CursorOf(operand)]);
    return rax;
  }

  Xbyak::RegExp InColumn(const Reg64& row, DType dtype) const {
    return form_.rows == Rows::kOneVector ? Xbyak::RegExp(row)
                                          : row + kColumn * model::SizeOf(dtype);
  }

  static constexpr Reg64 kCall = Xbyak::util::rdi;
  static constexpr Reg64 kScalars = Xbyak::util::rsi;
  static constexpr Reg64 kColumn = Xbyak::util::rcx;
  static constexpr Reg64 kLastWhole = Xbyak::util::rdx;  // The last column to begin a whole vector.
  static constexpr Reg64 kRowsLeft = Xbyak::util::r8;
  static constexpr Reg64 kSpare = Xbyak::util::r9;
  static constexpr std::array kPointers = {Xbyak::util::r10, Xbyak::util::r11, Xbyak::util::rbx,
                                           Xbyak::util::rbp, Xbyak::util::r12, Xbyak::util::r13,
                                           Xbyak::util::r14, Xbyak::util::r15};
  static constexpr std::span<const Reg64> kSaved = std::span(kPointers).subspan(2);
  static constexpr Xbyak::Opmask kSomeLanes = Xbyak::util::k1;
  static constexpr Xbyak::Opmask kEveryLane = Xbyak::util::k3;

  const Program& program_;
  const NestForm& form_;
  const Allocation& allocation_;
  std::vector<int> operands_;  // The first of them have their rows' addresses in kPointers.
  bool is_complete_ = true;
};

class Executable final : public MachineCode {
 public:
  explicit Executable(const Xbyak::CodeArray& assembled) : pages_(assembled) {}

  void Run(NestCall& call) const override { pages_.As<void (*)(NestCall*)>()(&call); }

 private:
  ExecutablePages pages_;
};

}  // namespace

std::unique_ptr<const MachineCode> Compile(const Program& program, const NestForm& form) {
  if (SimdTargetName() != "AVX-512") return nullptr;
  if (!std::ranges::all_of(program.steps, StepAssembler::Holds, &Step::dtype)) return nullptr;
  const std::optional<Allocation> allocation = Allocate(program);
  if (!allocation) return nullptr;
  try {
    std::vector<uint8_t> buffer(kBytesAround +
                                kBytesPerStep * (program.steps.size() + program.stores.size()));
    NestAssembler assembler(buffer, program, form, *allocation);
    return assembler.Assemble() ? std::make_unique<Executable>(assembler) : nullptr;
  } catch (const Xbyak::Error&) {
    return nullptr;
  }
}

}  // namespace arrayd::kernels::cpu
