#include "proto/ir/function.h"

#include <fmt/format.h>

#include <array>
#include <string_view>

#include "absl/strings/escaping.h"

namespace arrayd::ir {
namespace {

std::string ToString(const Variable& variable) {
  switch (variable.role) {
    case Variable::Role::kLocal:
      break;
    case Variable::Role::kArgument:
      return fmt::format("argument {}", variable.parameter);
    case Variable::Role::kConstant:
      return "bytes " +
             absl::BytesToHexString({reinterpret_cast<const char*>(variable.value.bytes.data()),
                                     static_cast<size_t>(model::SizeOf(variable.dtype))});
    case Variable::Role::kExtent:
      return fmt::format("extent {} of {}", variable.axis, variable.parameter);
  }
  return "local";
}

std::string ToString(const Statement& statement) {
  using enum Statement::Kind;
  constexpr std::array<std::string_view, 10> kWords = {"move", "apply", "gather", "block", "loop",
                                                       "if",   "else",  "end",    "leave", "fail"};
  std::string text(statement.kind == kApply ? model::Info(statement.op).name
                                            : kWords[static_cast<int>(statement.kind) - 1]);
  if (statement.kind == kGather || statement.kind == kLeave) {
    text += fmt::format(" {}", statement.source);
  }
  for (const int input : statement.inputs) text += fmt::format(" v{}", input);
  return statement.assigns() ? fmt::format("v{} = {}", statement.target, text) : text;
}

}  // namespace

std::string ToString(const Function& function) {
  std::string text;
  for (size_t i = 0; i < function.variables.size(); ++i) {
    const Variable& variable = function.variables[i];
    text += fmt::format("v{}: {} {}\n", i, model::Name(variable.dtype), ToString(variable));
  }
  for (const Statement& statement : function.statements) text += ToString(statement) + '\n';
  return text + fmt::format("give v{}", fmt::join(function.results, " v"));
}

}  // namespace arrayd::ir
