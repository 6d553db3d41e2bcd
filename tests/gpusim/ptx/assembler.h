#pragma once

#include <map>
#include <optional>
#include <string_view>
#include <tuple>
#include <vector>

#include "tests/gpusim/ptx/program.h"
#include "tests/gpusim/ptx/syntax.h"

namespace arrayd::gpusim {

// Where the module's .global and .const variables are.
using GlobalAddresses = std::map<std::string_view, uint64_t>;

// Fails with CUDA_ERROR_INVALID_PTX on anything it does not know. The program points into the
// module's text.
Program Assemble(const ModuleSyntax& module, const FunctionSyntax& kernel,
                 const GlobalAddresses& globals);

struct Symbol {
  enum Kind : uint8_t { kRegister, kVariable, kLabel };

  Kind kind = kRegister;
  // A row, an address or a label's number.
  uint64_t value = 0;
  int bits = 0;
  Space space = Space::kRegister;
  uint32_t range = 0;
};

// Keeps the names, storage and code of one kernel while its statements are decoded.
class Assembler {
 public:
  Assembler(const ModuleSyntax& module, const GlobalAddresses& globals)
      : module_(module), globals_(globals) {}

  Program Assemble(const FunctionSyntax& kernel);

  std::optional<Symbol> Find(std::string_view name);
  Operand Constant(uint64_t value);
  Instruction& Append(const Instruction& in) { return program_.code.emplace_back(in); }

  // The label that `ret` goes to.
  uint32_t return_label() const { return frames_.back().return_label; }
  uint32_t NewLabel();
  void PlaceLabel(uint32_t label) { labels_[label] = program_.code.size(); }
  void InlineCall(std::string_view name, const std::vector<Term>& results,
                  const std::vector<Term>& arguments);

 private:
  using Scope = std::map<std::string_view, Symbol>;

  struct Frame {
    const FunctionSyntax* function;
    uint32_t return_label;
    std::vector<Scope> scopes;
  };

  void AssembleBody(const FunctionSyntax& function, Scope parameters);
  Scope LabelsOfScope(const Statement* open);
  Symbol Declare(const Variable& variable);
  Symbol DeclareLocal(const Variable& variable);
  Symbol DeclareShared(const Variable& variable);
  Symbol AddWindow(const Variable& variable, Space space, uint32_t& bytes_in_space);
  void Bind(const std::vector<Variable>& formals, const std::vector<Term>& actuals, Scope& scope);

  const ModuleSyntax& module_;
  const GlobalAddresses& globals_;
  Program program_;
  std::vector<Frame> frames_;
  std::vector<uint32_t> labels_;
  std::map<uint64_t, uint32_t> constant_rows_;
  // A shared variable exists once however often its function is inlined. Null: dynamic memory.
  std::map<const Variable*, Symbol> shared_;
  // So does a local one, and a function's calls take turns with their parameters. The key has the
  // name, the size and the alignment.
  std::map<std::tuple<const FunctionSyntax*, std::string_view, uint64_t, uint64_t>, Symbol> locals_;
  uint32_t next_row_ = kFirstDeclaredRow;
};

}  // namespace arrayd::gpusim
