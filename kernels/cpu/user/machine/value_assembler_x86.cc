#include <algorithm>
#include <numeric>
#include <utility>

#include "kernels/cpu/user/machine/value_assembler.h"

namespace arrayd::kernels::cpu::user {
namespace {

using model::DType;
using model::Op;
using Kind = Instruction::Kind;
using Xbyak::Operand;
using Xbyak::Reg32e;
using Xbyak::Reg64;
using Xbyak::RegExp;
using Xbyak::Xmm;

}  // namespace

FreeRegisters ValueAssembler::FreeRegistersOf(const Geometry& geometry) {
  std::vector<int> vectors(VectorRegisters(geometry) - kScratchVectors);
  std::iota(vectors.begin(), vectors.end(), kScratchVectors);
  return {std::vector<int>{Operand::RCX, Operand::RSI, Operand::RDI, 8, 9, 10, 11, 12, 13, 14, 15},
          std::move(vectors),
          geometry.has_mask_registers ? std::vector{1, 3, 4, 5, 6, 7} : std::vector<int>()};
}

int64_t ValueAssembler::ValuesOffset(const LaneCode& code) {
  return RoundUp(sizeof(MachineState) + code.inputs.size() * sizeof(uint64_t), kLineBytes);
}

void ValueAssembler::JumpIf(Condition condition, const Xbyak::Label& label) {
  using Jump = void (CodeGenerator::*)(const Xbyak::Label&, LabelType);
  static constexpr std::array<Jump, 16> kJumps = {
      &CodeGenerator::jo, &CodeGenerator::jno, &CodeGenerator::jb,  &CodeGenerator::jnb,
      &CodeGenerator::jz, &CodeGenerator::jnz, &CodeGenerator::jbe, &CodeGenerator::ja,
      &CodeGenerator::js, &CodeGenerator::jns, &CodeGenerator::jp,  &CodeGenerator::jnp,
      &CodeGenerator::jl, &CodeGenerator::jge, &CodeGenerator::jle, &CodeGenerator::jg};
  (this->*kJumps[condition])(label, T_NEAR);
}

void ValueAssembler::Rarely(Condition condition, RarePath assemble) {
  Xbyak::Label& there = own_labels_.emplace_back();
  Xbyak::Label& back = own_labels_.emplace_back();
  JumpIf(condition, there);
  L(back);
  rare_paths_.emplace_back([this, &there, &back, piece = piece_, assemble = std::move(assemble)] {
    piece_ = piece;
    L(there);
    assemble(back);
  });
}

void ValueAssembler::PlaceRarePaths() {
  for (const std::function<void()>& assemble : rare_paths_) assemble();
}

void ValueAssembler::Load(const Home& home, int number) {
  if (home.bank == Bank::kGeneral) return mov(Reg64(number), ptr[SlotOf(home)]);
  LoadPiece(number, home.dtype, ptr[SlotOf(home)]);
}

void ValueAssembler::Store(const Home& home, int number) {
  if (home.bank == Bank::kGeneral) return mov(ptr[SlotOf(home)], Reg64(number));
  StorePiece(ptr[SlotOf(home)], home.dtype, number);
}

int ValueAssembler::Fetch(const Home& home, int position) {
  if (home.in_register()) return home.number;
  Load(home, ScratchFor(home.dtype, position));
  return ScratchFor(home.dtype, position);
}

Reg64 ValueAssembler::FetchScalar(ValueId value, const Reg64& scratch) {
  const Home& home = HomeOf(value);
  if (home.in_register()) return Reg64(home.number);
  Load(home, scratch.getIdx());
  return scratch;
}

int ValueAssembler::Destination(const Home& home) const {
  if (home.in_register()) return home.number;
  return home.bank == Bank::kGeneral ? Operand::RAX : ScratchFor(home.dtype, 0);
}

void ValueAssembler::Keep(const Home& home, int number) {
  if (!home.in_register()) return Store(home, number);
  if (home.bank != Bank::kGeneral) return MovePiece(home.number, home.dtype, number);
  if (home.number != number) mov(Reg64(home.number), Reg64(number));
}

void ValueAssembler::Compute(const Instruction& instruction) {
  if (instruction.kind == Kind::kStore) return StoreResult(instruction);
  const Home& target = HomeOf(instruction.target);
  const int out = Destination(target);
  switch (instruction.kind) {
    case Kind::kInput:
      return LoadElement(target, target.dtype, InputAt(instruction.number));
    case Kind::kMove:
      return Move(target, instruction.in[0]);
    case Kind::kGather:
      return Gather(instruction);
    case Kind::kLoad:
      if (geometry_.is_one_element) {
        return LoadElement(target, target.dtype, PlaceInStream(instruction.number));
      }
      LoadPiece(out, target.dtype, ptr[PlaceInStream(instruction.number)]);
      break;
    case Kind::kCast:
      if (target.bank == Bank::kGeneral) {
        CastScalar(instruction, out);
      } else {
        CastPiece(out, target.dtype, Fetch(HomeOf(instruction.in[0]), 0), instruction.dtype);
      }
      break;
    case Kind::kLowProduct:
      vpmuludq(Piece(out, target.dtype), Piece(Fetch(HomeOf(instruction.in[0]), 0), target.dtype),
               Piece(Fetch(HomeOf(instruction.in[1]), 1), target.dtype));
      break;
    case Kind::kHighProduct:
      WithScalar(instruction.in[0], target.dtype, [&](const Operand& a) { mov(rax, a); });
      WithScalar(instruction.in[1], target.dtype, [&](const Operand& b) { mul(b); });
      return Keep(target, Operand::RDX);
    default:
      if (target.bank == Bank::kGeneral) {
        ApplyToScalars(instruction, out);
        break;
      }
      Registers in{};
      for (int i = 0; i < model::Info(instruction.op).arity; ++i) {
        const bool squares =
            i == 1 && instruction.op == Op::kMultiply && instruction.in[0] == instruction.in[1];
        in[i] = squares ? in[0] : Fetch(HomeOf(instruction.in[i]), i);
      }
      ApplyToPiece(instruction.op, instruction.dtype, out, in);
  }
  Keep(target, out);
}

void ValueAssembler::Move(const Home& to, ValueId value) {
  const Home& from = HomeOf(value);
  int number = Destination(to);
  if (from.bank == to.bank) {
    from.in_register() ? void(number = from.number) : Load(from, number);
  } else if (from.bank == Bank::kGeneral) {
    Spread(number, to.dtype, FetchScalar(value, rax));
  } else {
    TakeFirstLane(Reg64(number), to.dtype, Fetch(from, 0));
  }
  Keep(to, number);
}

// Into all lanes.
void ValueAssembler::LoadElement(const Home& to, DType stored, const RegExp& from) {
  const int out = Destination(to);
  if (to.bank == Bank::kGeneral) {
    LoadInteger(Reg64(out), stored == DType::kBool ? DType::kInt32 : stored, from);
  } else {
    Broadcast(out, to.dtype, ptr[from]);
  }
  Keep(to, out);
}

RegExp ValueAssembler::PlaceInStream(int stream) {
  const int size = model::SizeOf(code_.streams[stream].held());
  mov(rdx, ptr[kFrame + (offsetof(MachineState, streams) + stream * sizeof(std::byte*))]);
  mov(rax, ptr[kFrame + offsetof(MachineState, position)]);
  return rdx + rax * size + piece_ * geometry_.lanes * size;
}

void ValueAssembler::StoreResult(const Instruction& store) {
  const Home& home = HomeOf(store.in[0]);
  const RegExp place = PlaceInStream(store.number);
  if (home.bank == Bank::kGeneral) {
    lea(rdx, ptr[place]);
    return mov(ptr[rdx], Sized(FetchScalar(store.in[0], rax).getIdx(), home.dtype));
  }
  const int number = Fetch(home, 0);
  if (!geometry_.is_one_element) return StorePiece(ptr[place], home.dtype, number);
  IsWide(home.dtype) ? vmovsd(ptr[place], Xmm(number)) : vmovss(ptr[place], Xmm(number));
}

void ValueAssembler::Gather(const Instruction& gather) {
  const Home& target = HomeOf(gather.target);
  const Reg64 base = FetchScalar(gather.in[0], rdx);
  if (IsScalar(gather.in[1])) {
    return LoadElement(target, gather.dtype, base + FetchScalar(gather.in[1], rax) * gather.number);
  }
  GatherPiece(Destination(target), gather.dtype, base, Fetch(HomeOf(gather.in[1]), 0),
              gather.number, BlockAt(0));
  Keep(target, Destination(target));
}

ValueAssembler::Condition ValueAssembler::CompareScalars(const Instruction& comparison) {
  const Reg32e a = Sized(FetchScalar(comparison.in[0], rax).getIdx(), comparison.dtype);
  WithScalar(comparison.in[1], comparison.dtype, [&](const Operand& b) { cmp(a, b); });
  // clang-format off
  switch (comparison.op) {
    case Op::kEqual:    return kIfZero;
    case Op::kNotEqual: return kIfNotZero;
    case Op::kLess:     return IsSigned(comparison.dtype) ? kIfLess : kIfBelow;
    default:            return IsSigned(comparison.dtype) ? kIfNotGreater : kIfNotAbove;
  }
  // clang-format on
}

void ValueAssembler::ApplyToScalars(const Instruction& instruction, int out) {
  const auto [a, b, c] = instruction.in;
  const DType dtype = instruction.dtype;
  if (IsComparison(instruction.op) && dtype != DType::kBool) {
    const Condition condition = CompareScalars(instruction);
    db(0x0f), db(0x90 | condition), db(0xc0);  // al = condition, for which Xbyak has no one name.
    movzx(Xbyak::Reg32(out), al);
    return neg(Xbyak::Reg32(out));
  }
  if (instruction.op == Op::kFloorDivide || instruction.op == Op::kRemainder) {
    return DivideScalars(instruction, out);
  }
  // The result is made from a copy of one input, which must not take the place of another.
  const ValueId copied = instruction.op == Op::kWhere ? c : a;
  const bool clashes = HomeOf(b).number == out || (copied != a && HomeOf(a).number == out);
  const Reg64 result = clashes ? rax : Reg64(out);
  if (const Reg64 source = FetchScalar(copied, result); source != result) mov(result, source);
  ApplyInPlace(instruction, Sized(result.getIdx(), dtype));
  if (result.getIdx() != out) mov(Reg64(out), result);
}

void ValueAssembler::ApplyInPlace(const Instruction& instruction, const Reg32e& result) {
  const DType dtype = instruction.dtype;
  const auto second = [&] { return Sized(FetchScalar(instruction.in[1], rdx).getIdx(), dtype); };
  if (instruction.op == Op::kWhere) {
    WithScalar(instruction.in[0], DType::kBool, [&](const Operand& holds) { cmp(holds, 0); });
  }
  WithScalar(instruction.in[1], dtype, [&](const Operand& b) {
    // clang-format off
    switch (instruction.op) {
      case Op::kAdd:              return add(result, b);
      case Op::kSubtract:         return sub(result, b);
      case Op::kMultiply:         return imul(result, b);
      case Op::kBitwiseAnd:       return and_(result, b);
      case Op::kBitwiseOr:        return or_(result, b);
      case Op::kBitwiseXor:       return xor_(result, b);
      case Op::kWhere:            return cmovnz(result, b);
      case Op::kGreater:          return andn(result, second(), result);
      case Op::kBitwiseLeftShift: return shlx(result, result, second());
      default: return IsSigned(dtype) ? sarx(result, result, second()) : shrx(result, result, second());
    }
    // clang-format on
  });
}

// Its quotient is in rax, and its remainder in rdx.
void ValueAssembler::DivideScalars(const Instruction& division, int out) {
  const DType dtype = division.dtype;
  const Reg32e quotient = Sized(Operand::RAX, dtype);
  Xbyak::Label& end = own_labels_.emplace_back();
  const auto unusually = [this, &division, &end](const Xbyak::Label& /*back*/) {
    WithScalar(division.in[1], division.dtype,
               [&](const Operand& divisor) { DivideUnusually(division.dtype, divisor, end); });
  };
  WithScalar(division.in[0], dtype, [&](const Operand& dividend) { mov(quotient, dividend); });
  WithScalar(division.in[1], dtype, [&](const Operand& divisor) {
    cmp(divisor, 0);
    Rarely(IsSigned(dtype) ? kIfNotGreater : kIfZero, unusually);
    if (IsSigned(dtype)) {
      test(quotient, quotient);
      Rarely(kIfNegative, unusually);
    }
    xor_(edx, edx);
    div(divisor);
  });
  L(end);
  mov(Reg64(out), division.op == Op::kRemainder ? rdx : rax);
}

// By zero, or with a negative number.
void ValueAssembler::DivideUnusually(DType dtype, const Operand& divisor, const Xbyak::Label& end) {
  const Reg32e quotient = Sized(Operand::RAX, dtype);
  const Reg32e rest = Sized(Operand::RDX, dtype);
  // The divisors that could trap, 0 and -1, give the dividend's product with them.
  Xbyak::Label divide;
  mov(rest, divisor);
  inc(rest);
  cmp(rest, 1);
  ja(divide);
  imul(quotient, divisor);
  xor_(edx, edx);
  jmp(end, T_NEAR);

  L(divide);
  IsWide(dtype) ? cqo() : cdq();
  idiv(divisor);
  // It has truncated upwards if there is a remainder, and that has not the divisor's sign.
  test(rest, rest);
  jz(end, T_NEAR);
  push(rdx);
  xor_(rest, divisor);
  pop(rdx);
  jns(end, T_NEAR);
  add(rest, divisor);
  dec(quotient);
  jmp(end, T_NEAR);
}

// Between integers of 4 and 8 bytes.
void ValueAssembler::CastScalar(const Instruction& cast, int out) {
  WithScalar(cast.in[0], DType::kInt32, [&](const Operand& low) {
    cast.dtype == DType::kInt32 ? movsxd(Reg64(out), low) : mov(Xbyak::Reg32(out), low);
  });
}

// Whatever else the loop may read repeats these elements, so that it leads down no slow path.
void ValueAssembler::PassToLoop(const Instruction& call, int position, int count) {
  const ValueId input = call.in[position];
  const Value& value = code_.values[input];
  const int size = model::SizeOf(value.dtype);
  const RegExp block = value.is_raw ? SlotOf(HomeOf(input)) : BlockAt(position);
  const int bytes = call.takes_whole_block
                        ? kBlock * size
                        : RoundUp(value.is_varying() ? count * size : 1, geometry_.vector_bytes);
  if (value.is_varying() && !value.is_raw) {
    for (int piece = 0; piece * geometry_.lanes * size < bytes; ++piece) {
      StorePiece(ptr[block + piece * geometry_.lanes * size], value.dtype,
                 Fetch(plan_.HomeOf(input, piece % geometry_.pieces), 0));
    }
  } else if (!value.is_raw) {
    const Xmm one(Fetch(HomeOf(input), 0));
    size == 8 ? vpbroadcastq(WholeVector(0), one) : vpbroadcastd(WholeVector(0), one);
    for (int at = 0; at < bytes; at += geometry_.vector_bytes)
      vmovups(ptr[block + at], WholeVector(0));
  }
  const RegExp source = kFrame + (offsetof(MachineState, sources) + position * sizeof(Source));
  lea(rax, ptr[block]);
  mov(ptr[source + offsetof(Source, data)], rax);
  mov(qword[source + offsetof(Source, block_step)], value.is_varying() ? kBlock * size : 0);
}

void ValueAssembler::Call(const Instruction& call, std::span<const int> saved) {
  const Value& result = code_.values[call.target];
  const int count = result.is_varying() ? geometry_.group() : 1;
  const RegExp block = result.is_raw ? SlotOf(HomeOf(call.target)) : BlockAt(model::kMaxArity);
  for (int i = 0; i < model::kMaxArity && call.in[i] != kNoValue; ++i) PassToLoop(call, i, count);
  for (const int home : saved) Store(plan_.homes[home], plan_.homes[home].number);
  mov(edi, count);
  lea(rsi, ptr[block]);
  int position = 0;
  for (const Reg64& argument : {rdx, rcx, r8}) {
    const int passed = call.in[position] != kNoValue ? position : 0;
    lea(argument, ptr[kFrame + (offsetof(MachineState, sources) + passed * sizeof(Source))]);
    ++position;
  }
  mov(rax, reinterpret_cast<uintptr_t>(call.loop));
  vzeroupper();
  CodeGenerator::call(rax);
  for (const int home : saved) Load(plan_.homes[home], plan_.homes[home].number);

  if (result.is_raw) return;
  if (!result.is_varying()) return LoadElement(HomeOf(call.target), result.dtype, block);
  for (int piece = 0; piece < geometry_.pieces; ++piece) {
    const Home& home = plan_.HomeOf(call.target, piece);
    LoadPiece(Destination(home), home.dtype,
              ptr[block + piece * geometry_.lanes * model::SizeOf(home.dtype)]);
    Keep(home, Destination(home));
  }
}

}  // namespace arrayd::kernels::cpu::user
