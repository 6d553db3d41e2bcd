#include "tests/gpusim/ptx/assembler.h"

#include <algorithm>
#include <charconv>

#include "tests/gpusim/fault.h"
#include "tests/gpusim/ptx/decoder.h"

namespace arrayd::gpusim {
namespace {

constexpr uint64_t kWindowBytes = uint64_t{1} << kWindowShift;
constexpr size_t kMaxWindows = (uint64_t{1} << (32 - kWindowShift)) - 1;

}  // namespace

Program Assemble(const ModuleSyntax& module, const FunctionSyntax& kernel,
                 const GlobalAddresses& globals) {
  return Assembler(module, globals).Assemble(kernel);
}

Program Assembler::Assemble(const FunctionSyntax& kernel) {
  program_.name = kernel.name;
  program_.required_block = kernel.required_block;
  if (kernel.max_threads != 0) {
    program_.max_threads = std::min<uint64_t>(kernel.max_threads, kMaxThreadsPerBlock);
  }
  Scope parameters;
  for (const Variable& parameter : kernel.parameters) {
    parameters[parameter.name] = AddWindow(parameter, Space::kParam, program_.parameter_bytes);
  }
  program_.parameter_count = kernel.parameters.size();

  AssembleBody(kernel, std::move(parameters));
  Append({.flow = Flow::kExit, .source = kernel.body.back().source});

  if (program_.parameter_bytes > kMaxParameterBytes || program_.shared_bytes > kSharedPerBlock) {
    Fail(CUDA_ERROR_INVALID_PTX,
         "%s has %u bytes of parameters and %u of static shared memory; the limits are %d and %d",
         program_.name.c_str(), program_.parameter_bytes, program_.shared_bytes, kMaxParameterBytes,
         kSharedPerBlock);
  }
  for (Instruction& in : program_.code) {
    if (in.flow == Flow::kBranch) in.target = labels_[in.target];
  }
  program_.code = OrderForReconvergence(program_.code);
  return std::move(program_);
}

void Assembler::AssembleBody(const FunctionSyntax& function, Scope parameters) {
  frames_.push_back({&function, NewLabel(), {std::move(parameters)}});
  const uint32_t first_row = next_row_;
  for (const Statement& statement : function.body) {
    std::vector<Scope>& scopes = frames_.back().scopes;
    try {
      switch (statement.kind) {
        case Statement::kOpenScope:
          scopes.push_back(LabelsOfScope(&statement));
          break;
        case Statement::kCloseScope:
          scopes.pop_back();
          break;
        case Statement::kLabel:
          PlaceLabel(scopes.back().at(statement.name).value);
          break;
        case Statement::kDeclaration:
          if (!scopes.back().emplace(statement.variable.name, Declare(statement.variable)).second) {
            Reject("declared twice");
          }
          break;
        case Statement::kInstruction:
          Decoder(*this, statement).Decode();
          break;
      }
    } catch (Fault& fault) {
      fault.message = statement.source.Describe() + ": " + fault.message;
      throw;
    }
  }
  PlaceLabel(return_label());
  frames_.pop_back();
  next_row_ = first_row;
}

Assembler::Scope Assembler::LabelsOfScope(const Statement* open) {
  Scope scope;
  int depth = 1;
  for (const Statement* statement = open + 1; depth > 0; ++statement) {
    if (statement->kind == Statement::kOpenScope) ++depth;
    if (statement->kind == Statement::kCloseScope) --depth;
    if (statement->kind == Statement::kLabel && depth == 1) {
      scope[statement->name] = {Symbol::kLabel, NewLabel()};
    }
  }
  return scope;
}

uint32_t Assembler::NewLabel() {
  labels_.push_back(0);
  return labels_.size() - 1;
}

Symbol Assembler::Declare(const Variable& variable) {
  switch (variable.space) {
    case Space::kRegister: {
      const Symbol symbol{.value = next_row_, .bits = variable.type.bits, .range = variable.range};
      next_row_ += std::max(variable.range, 1U);
      program_.register_rows = std::max(program_.register_rows, next_row_);
      return symbol;
    }
    case Space::kShared:
      return DeclareShared(variable);
    case Space::kLocal:
    case Space::kParam:
      return DeclareLocal(variable);
    default:
      Reject("a function cannot declare a variable in this state space");
  }
}

Symbol Assembler::DeclareLocal(const Variable& variable) {
  const auto [entry, is_new] = locals_.try_emplace(
      {frames_.back().function, variable.name, variable.size, variable.alignment});
  if (!is_new) return entry->second;
  if (variable.space == Space::kLocal) program_.stack_bytes += variable.size;
  return entry->second = AddWindow(variable, Space::kLocal, program_.local_bytes);
}

Symbol Assembler::DeclareShared(const Variable& variable) {
  const auto [entry, is_new] = shared_.try_emplace(variable.is_extern ? nullptr : &variable);
  if (is_new) entry->second = AddWindow(variable, Space::kShared, program_.shared_bytes);
  return entry->second;
}

Symbol Assembler::AddWindow(const Variable& variable, Space space, uint32_t& bytes_in_space) {
  if (variable.size + variable.alignment >= kWindowBytes) Reject("too large", variable.name);
  if (program_.windows.size() == kMaxWindows) Reject("too many variables in one kernel");
  const uint32_t alignment = variable.alignment;
  // A shared variable is only as aligned as it asked to be.
  const uint32_t skew = space == Space::kShared ? alignment : 0;
  const Window window{
      .name = variable.name,
      .space = space,
      .is_dynamic = variable.is_extern,
      .address = static_cast<uint32_t>((program_.windows.size() + 1) * kWindowBytes + skew),
      .size = static_cast<uint32_t>(variable.size),
      .offset = (bytes_in_space + alignment - 1) / alignment * alignment};
  bytes_in_space = window.offset + window.size;
  program_.windows.push_back(window);
  return {.kind = Symbol::kVariable, .value = window.address, .space = space};
}

std::optional<Symbol> Assembler::Find(std::string_view name) {
  const std::string_view stem = name.substr(0, name.find_last_not_of("0123456789") + 1);
  uint32_t index = UINT32_MAX;
  std::from_chars(name.data() + stem.size(), name.data() + name.size(), index);

  const std::vector<Scope>& scopes = frames_.back().scopes;
  for (auto scope = scopes.rbegin(); scope != scopes.rend(); ++scope) {
    if (auto found = scope->find(name); found != scope->end() && found->second.range == 0) {
      return found->second;
    }
    if (auto found = scope->find(stem); found != scope->end() && index < found->second.range) {
      return Symbol{.value = found->second.value + index, .bits = found->second.bits};
    }
  }
  for (const Variable& variable : module_.variables) {
    if (variable.name != name) continue;
    if (variable.space == Space::kShared) return DeclareShared(variable);
    return Symbol{.kind = Symbol::kVariable, .value = globals_.at(name), .space = variable.space};
  }
  return std::nullopt;
}

Operand Assembler::Constant(uint64_t value) {
  const auto [entry, is_new] = constant_rows_.try_emplace(value, program_.constants.size());
  if (is_new) std::fill_n(program_.constants.emplace_back().lane, kWarpSize, value);
  return {entry->second, true};
}

void Assembler::Bind(const std::vector<Variable>& formals, const std::vector<Term>& actuals,
                     Scope& scope) {
  if (formals.size() != actuals.size()) Reject("the call does not match the function");
  for (size_t i = 0; i < formals.size(); ++i) {
    const std::optional<Symbol> actual = Find(actuals[i].name);
    if (!actual || actual->space != Space::kLocal || formals[i].space != Space::kParam) {
      Reject("not passed as a .param variable", formals[i].name);
    }
    scope[formals[i].name] = *actual;
  }
}

void Assembler::InlineCall(std::string_view name, const std::vector<Term>& results,
                           const std::vector<Term>& arguments) {
  for (const Frame& frame : frames_) {
    if (frame.function->name == name) Reject("recursion is not simulated", name);
  }
  for (const FunctionSyntax& function : module_.functions) {
    if (function.name != name || function.is_kernel) continue;
    Scope parameters;
    Bind(function.results, results, parameters);
    Bind(function.parameters, arguments, parameters);
    AssembleBody(function, std::move(parameters));
    return;
  }
  Reject("not a function defined in this module", name);
}

}  // namespace arrayd::gpusim
