#pragma once

#include <initializer_list>
#include <string_view>
#include <vector>

#include "tests/gpusim/ptx/program.h"
#include "tests/gpusim/ptx/syntax.h"

namespace arrayd::gpusim {

class Assembler;
struct Symbol;

[[noreturn]] void Reject(std::string_view reason, std::string_view culprit = {});

// Turns one PTX instruction into one or more steps. The instruction is rejected unless its family
// takes every modifier and reads every operand.
class Decoder {
 public:
  static constexpr int kAbsent = -1;

  Decoder(Assembler& assembler, const Statement& statement);
  void Decode();

  bool Is(std::string_view mnemonic) const { return mnemonic_ == mnemonic; }
  std::string_view mnemonic() const { return mnemonic_; }
  // Whether the last modifier is a floating-point type.
  bool HasFloatType() const;
  bool Take(std::string_view modifier);
  // The position in `choices` of the one that is present, or kAbsent.
  int TakeOneOf(std::initializer_list<std::string_view> choices);
  int RequireOneOf(std::initializer_list<std::string_view> choices);
  void Require(std::string_view modifier) { RequireOneOf({modifier}); }
  Type TakeType();
  void RequireType(Type type);
  Space TakeSpace();

  size_t operand_count() const { return statement_.operands.size(); }
  const OperandSyntax& Syntax(size_t index);
  Operand Source(size_t index, Type type);
  Operand Destination(size_t index);
  // The elements of a vector, or of a pair such as d|p; a plain operand is one element.
  std::vector<Operand> Sources(size_t index, Type type);
  std::vector<Operand> Destinations(size_t index);
  // An access of `space` at the address operand, lacking its handler and its data operands.
  Instruction Access(size_t index, Space space);
  uint32_t Label(size_t index);
  Operand Constant(uint64_t value);
  Operand Temporary();

  // The step runs under the instruction's guard. The reference lasts until the next step.
  Instruction& Emit(const Instruction& step);
  // Rejects a null handler, which stands for a type that the operation does not have.
  Instruction& Emit(Handler handler, Operand dst, std::initializer_list<Operand> sources);
  // Emits into a new temporary.
  Operand Compute(Handler handler, std::initializer_list<Operand> sources);

  Assembler& assembler() { return assembler_; }

 private:
  Symbol Lookup(const Term& term);
  Operand Read(const Term& term, Type type);

  Assembler& assembler_;
  const Statement& statement_;
  std::string_view mnemonic_;
  std::vector<std::string_view> modifiers_;
  size_t operands_read_ = 0;
  uint32_t next_temporary_ = kFirstTemporary;
  bool emitted_ = false;
};

// The instruction families. Each returns false if the instruction is not one of its own.
bool DecodeBitwise(Decoder& d);
bool DecodeComparison(Decoder& d);
bool DecodeControl(Decoder& d);
bool DecodeConversion(Decoder& d);
bool DecodeFloat(Decoder& d);
bool DecodeInteger(Decoder& d);
bool DecodeMemory(Decoder& d);
bool DecodeWarpLevel(Decoder& d);

// The handler that reads a register such as %tid.x, or null.
Handler SpecialRegister(std::string_view name);

}  // namespace arrayd::gpusim
