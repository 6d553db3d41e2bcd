#include "tests/gpusim/ptx/decoder.h"

#include <algorithm>
#include <string>

#include "tests/gpusim/fault.h"
#include "tests/gpusim/ptx/assembler.h"
#include "tests/gpusim/ptx/lanewise.h"

namespace arrayd::gpusim {

void Reject(std::string_view reason, std::string_view culprit) {
  std::string message(reason);
  if (!culprit.empty()) message.append(": ").append(culprit);
  throw Fault{CUDA_ERROR_INVALID_PTX, std::move(message)};
}

Decoder::Decoder(Assembler& assembler, const Statement& statement)
    : assembler_(assembler), statement_(statement) {
  std::string_view rest = statement.name;
  mnemonic_ = rest.substr(0, rest.find('.'));
  rest.remove_prefix(mnemonic_.size());
  while (!rest.empty()) {
    modifiers_.push_back(rest.substr(1, rest.find('.', 1) - 1));
    rest.remove_prefix(modifiers_.back().size() + 1);
  }
}

void Decoder::Decode() {
  const bool known = DecodeConversion(*this) || DecodeMemory(*this) || DecodeComparison(*this) ||
                     (HasFloatType() ? DecodeFloat(*this) : DecodeInteger(*this)) ||
                     DecodeBitwise(*this) || DecodeControl(*this) || DecodeWarpLevel(*this);
  if (!known) Reject("unknown opcode", mnemonic_);
  if (!modifiers_.empty()) Reject("unknown modifier", modifiers_[0]);
  if (operands_read_ != operand_count()) Reject("too many operands");
}

bool Decoder::HasFloatType() const {
  const std::optional<Type> type = modifiers_.empty() ? std::nullopt : TypeNamed(modifiers_.back());
  return type && (type->kind == Type::kFloat || type->kind == Type::kHalfPair);
}

bool Decoder::Take(std::string_view modifier) {
  const auto found = std::find(modifiers_.begin(), modifiers_.end(), modifier);
  if (found == modifiers_.end()) return false;
  modifiers_.erase(found);
  return true;
}

int Decoder::TakeOneOf(std::initializer_list<std::string_view> choices) {
  for (const std::string_view& choice : choices) {
    if (Take(choice)) return &choice - choices.begin();
  }
  return kAbsent;
}

int Decoder::RequireOneOf(std::initializer_list<std::string_view> choices) {
  const int choice = TakeOneOf(choices);
  if (choice == kAbsent) Reject("lacks a modifier such as", *choices.begin());
  return choice;
}

Type Decoder::TakeType() {
  for (const std::string_view modifier : modifiers_) {
    if (const std::optional<Type> type = TypeNamed(modifier)) {
      Take(modifier);
      return *type;
    }
  }
  Reject("lacks a known type");
}

void Decoder::RequireType(Type type) {
  if (TakeType() != type) Reject("not defined for this type");
}

Space Decoder::TakeSpace() {
  for (const std::string_view modifier : modifiers_) {
    if (const std::optional<Space> space = SpaceNamed(modifier);
        space && space != Space::kRegister) {
      Take(modifier);
      return *space;
    }
  }
  return Space::kGeneric;
}

const OperandSyntax& Decoder::Syntax(size_t index) {
  if (index >= operand_count()) Reject("too few operands");
  operands_read_ = std::max(operands_read_, index + 1);
  return statement_.operands[index];
}

Symbol Decoder::Lookup(const Term& term) {
  const std::optional<Symbol> symbol = assembler_.Find(term.name);
  if (!symbol) Reject("unknown name", term.name);
  return *symbol;
}

Operand Decoder::Read(const Term& term, Type type) {
  if (term.kind != Term::kName) return Constant(term.LiteralAs(type));
  const std::optional<Symbol> symbol = assembler_.Find(term.name);
  if (!symbol) {
    const Handler special = SpecialRegister(term.name);
    if (special == nullptr) Reject("unknown name", term.name);
    return Compute(special, {});
  }
  if (symbol->kind == Symbol::kVariable) return Constant(symbol->value + term.value);
  if (symbol->kind != Symbol::kRegister || term.value != 0) Reject("not a value", term.name);
  if (symbol->bits < type.bits) Reject("register too narrow for the type", term.name);
  const Operand row{static_cast<uint32_t>(symbol->value)};
  return term.negated ? Compute(kLanewise<[](bool p) { return !p; }>, {row}) : row;
}

std::vector<Operand> Decoder::Sources(size_t index, Type type) {
  const OperandSyntax& syntax = Syntax(index);
  if (syntax.shape != OperandSyntax::kPlain && syntax.shape != OperandSyntax::kVector) {
    Reject("expected a value");
  }
  std::vector<Operand> operands;
  operands.reserve(syntax.terms.size());
  for (const Term& term : syntax.terms) operands.push_back(Read(term, type));
  return operands;
}

Operand Decoder::Source(size_t index, Type type) {
  const std::vector<Operand> operands = Sources(index, type);
  if (operands.size() != 1) Reject("expected a single value");
  return operands[0];
}

std::vector<Operand> Decoder::Destinations(size_t index) {
  const OperandSyntax& syntax = Syntax(index);
  if (syntax.shape == OperandSyntax::kAddress || syntax.terms.empty()) {
    Reject("expected a register");
  }
  std::vector<Operand> operands;
  for (const Term& term : syntax.terms) {
    const Symbol symbol = term.name == "_" ? Symbol{.value = kDiscard.row} : Lookup(term);
    if (symbol.kind != Symbol::kRegister) Reject("not a register", term.name);
    operands.push_back({static_cast<uint32_t>(symbol.value)});
  }
  return operands;
}

Operand Decoder::Destination(size_t index) {
  const std::vector<Operand> operands = Destinations(index);
  if (operands.size() != 1) Reject("expected a single register");
  return operands[0];
}

Instruction Decoder::Access(size_t index, Space space) {
  const OperandSyntax& syntax = Syntax(index);
  if (syntax.shape != OperandSyntax::kAddress) Reject("expected an address");
  const Term& term = syntax.terms[0];
  Instruction access{.space = space, .offset = term.value};
  if (term.kind != Term::kName) {
    access.src[0] = Constant(0);
  } else if (const Symbol base = Lookup(term); base.kind == Symbol::kRegister) {
    access.src[0] = {static_cast<uint32_t>(base.value)};
    if (base.bits < 64) access.address_mask = UINT32_MAX;
  } else if (base.kind == Symbol::kVariable) {
    access.src[0] = Constant(base.value);
    if (space == Space::kGeneric) access.space = base.space;
  } else {
    Reject("not an address", term.name);
  }
  return access;
}

uint32_t Decoder::Label(size_t index) {
  const OperandSyntax& syntax = Syntax(index);
  if (syntax.shape != OperandSyntax::kPlain) Reject("expected a label");
  const Symbol symbol = Lookup(syntax.terms[0]);
  if (symbol.kind != Symbol::kLabel) Reject("not a label", syntax.terms[0].name);
  return symbol.value;
}

Operand Decoder::Constant(uint64_t value) { return assembler_.Constant(value); }

Operand Decoder::Temporary() {
  if (next_temporary_ == kFirstDeclaredRow) Reject("needs too many temporaries");
  return {next_temporary_++};
}

Instruction& Decoder::Emit(const Instruction& step) {
  Instruction& in = assembler_.Append(step);
  in.source = statement_.source;
  in.counted = !emitted_;
  emitted_ = true;
  if (statement_.guard) {
    const Symbol guard = Lookup(*statement_.guard);
    if (guard.bits != kPred.bits) Reject("not a predicate", statement_.guard->name);
    in.guarded = true;
    in.guard_negated = statement_.guard->negated;
    in.guard = {static_cast<uint32_t>(guard.value)};
  }
  return in;
}

Instruction& Decoder::Emit(Handler handler, Operand dst, std::initializer_list<Operand> sources) {
  if (handler == nullptr) Reject("not defined for this type");
  Instruction step{.run = handler, .dst = {dst}};
  std::copy(sources.begin(), sources.end(), step.src);
  return Emit(step);
}

Operand Decoder::Compute(Handler handler, std::initializer_list<Operand> sources) {
  return Emit(handler, Temporary(), sources).dst[0];
}

}  // namespace arrayd::gpusim
