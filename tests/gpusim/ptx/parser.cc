#include <bit>
#include <charconv>
#include <cmath>
#include <memory>

#include "tests/gpusim/ptx/lexer.h"
#include "tests/gpusim/ptx/syntax.h"

namespace arrayd::gpusim {
namespace {

template <class T, class... Base>
bool ParseWhole(std::string_view text, T& value, Base... base) {
  const char* end = std::to_address(text.end());
  const auto [rest, error] = std::from_chars(std::to_address(text.begin()), end, value, base...);
  return error == std::errc() && rest == end;
}

class Parser {
 public:
  explicit Parser(std::string_view text) : lexer_(text) {}

  ModuleSyntax Module() {
    ModuleSyntax module;
    Header(module);
    while (!lexer_.token().empty()) {
      if (SkipAnnotation()) continue;
      const bool is_extern = lexer_.TakeIf(".extern");
      if (!lexer_.TakeIf(".visible")) lexer_.TakeIf(".weak");
      if (lexer_.token() == ".entry" || lexer_.token() == ".func") {
        FunctionSyntax function = Function();
        if (!function.body.empty()) module.functions.push_back(std::move(function));
        continue;
      }
      for (Variable& variable : Declarations()) {
        variable.is_extern = is_extern;
        module.variables.push_back(std::move(variable));
      }
    }
    return module;
  }

 private:
  void Header(ModuleSyntax& module) {
    lexer_.Expect(".version");
    module.version = std::lround(std::bit_cast<double>(Literal().value) * 10);
    lexer_.Expect(".target");
    if (!lexer_.token().starts_with("sm_") ||
        !ParseWhole(lexer_.token().substr(3), module.target)) {
      lexer_.Reject("a target such as sm_75");
    }
    lexer_.Take();
    lexer_.Expect(".address_size");
    lexer_.Expect("64");
  }

  // Skips line information and hints to the optimiser, which have no effect on results.
  bool SkipAnnotation() {
    if (lexer_.token() == ".loc" || lexer_.token() == ".file") {
      lexer_.SkipLine();
      return true;
    }
    if (lexer_.token() != ".pragma" && lexer_.token() != ".section") return false;
    const std::string_view last = lexer_.token() == ".pragma" ? ";" : "}";
    while (!lexer_.TakeIf(last)) {
      if (lexer_.Take().empty()) lexer_.Reject(last);
    }
    return true;
  }

  std::string_view Name() {
    if (!lexer_.AtName()) lexer_.Reject("a name");
    return lexer_.Take();
  }

  Term Literal() {
    const bool negative = lexer_.TakeIf("-");
    if (!lexer_.AtNumber()) lexer_.Reject("a number");
    std::string_view text = lexer_.token();
    if (text.ends_with('U')) text.remove_suffix(1);
    const int prefix = text.size() > 2 && text[0] == '0' ? text[1] | 0x20 : 0;
    Term term;
    bool parsed = false;
    if (prefix == 'f' || prefix == 'd' || prefix == 'x' || prefix == 'b') {
      if (prefix == 'f') term.kind = Term::kFloat32;
      if (prefix == 'd') term.kind = Term::kFloat64;
      parsed = ParseWhole(text.substr(2), term.value, prefix == 'b' ? 2 : 16);
    } else if (text.find('.') != std::string_view::npos) {
      double value = 0;
      parsed = ParseWhole(text, value);
      term = {.kind = Term::kFloat64, .value = std::bit_cast<uint64_t>(value)};
    } else {
      parsed = ParseWhole(text, term.value, text[0] == '0' ? 8 : 10);
    }
    if (!parsed) lexer_.Reject("a number");
    lexer_.Take();
    if (negative && term.kind == Term::kInteger) {
      term.value = -term.value;
    } else if (negative) {
      term.value ^= uint64_t{1} << (term.kind == Term::kFloat32 ? 31 : 63);
    }
    return term;
  }

  Term NameOrLiteral() {
    const bool negated = lexer_.TakeIf("!");
    if (!negated && !lexer_.AtName()) return Literal();
    Term term{.kind = Term::kName, .negated = negated, .name = Name()};
    if (term.name == "generic" && lexer_.TakeIf("(")) {
      term.name = Name();
      lexer_.Expect(")");
    }
    if (lexer_.TakeIf("+") || lexer_.token() == "-") term.value = Literal().value;
    return term;
  }

  std::vector<Term> TermsUntil(std::string_view closer) {
    std::vector<Term> terms;
    while (!lexer_.TakeIf(closer)) {
      if (!terms.empty()) lexer_.Expect(",");
      terms.push_back(NameOrLiteral());
    }
    return terms;
  }

  OperandSyntax Operand() {
    if (lexer_.TakeIf("{")) return {OperandSyntax::kVector, TermsUntil("}")};
    if (lexer_.TakeIf("(")) return {OperandSyntax::kList, TermsUntil(")")};
    const bool is_address = lexer_.TakeIf("[");
    OperandSyntax operand{OperandSyntax::kPlain, {NameOrLiteral()}};
    if (is_address) {
      operand.shape = OperandSyntax::kAddress;
      lexer_.Expect("]");
    } else if (lexer_.TakeIf("|")) {
      operand.shape = OperandSyntax::kPair;
      operand.terms.push_back(NameOrLiteral());
    }
    return operand;
  }

  std::string_view Directive() const {
    return lexer_.token().starts_with('.') ? lexer_.token().substr(1) : std::string_view();
  }

  // The part of a declaration before the name.
  Variable Specifiers() {
    const std::optional<Space> space = SpaceNamed(Directive());
    if (!space) lexer_.Reject("a declaration");
    lexer_.Take();
    Variable variable{.space = *space};
    if (lexer_.TakeIf(".align")) variable.alignment = Literal().value;
    const std::optional<Type> type = TypeNamed(Directive());
    if (!type) lexer_.Reject("a type");
    lexer_.Take();
    variable.type = *type;
    variable.size = (type->bits + 7) / 8;
    if (variable.alignment == 0) variable.alignment = variable.size;
    // These describe what a parameter points to.
    if (lexer_.TakeIf(".ptr")) {
      if (SpaceNamed(Directive())) lexer_.Take();
      if (lexer_.TakeIf(".align")) Literal();
    }
    return variable;
  }

  Variable Declarator(Variable variable) {
    variable.name = Name();
    if (lexer_.TakeIf("<")) {
      variable.range = Literal().value;
      lexer_.Expect(">");
    }
    while (lexer_.TakeIf("[")) {
      variable.size *= lexer_.token() == "]" ? 0 : Literal().value;
      lexer_.Expect("]");
    }
    if (lexer_.TakeIf("=")) {
      variable.initializer = lexer_.TakeIf("{") ? TermsUntil("}") : std::vector{NameOrLiteral()};
      if (variable.initializer.size() * variable.type.bits > variable.size * 8) {
        lexer_.Reject("an initializer no longer than its variable");
      }
    }
    return variable;
  }

  std::vector<Variable> Declarations() {
    const Variable specifiers = Specifiers();
    std::vector<Variable> variables;
    do {
      variables.push_back(Declarator(specifiers));
    } while (lexer_.TakeIf(","));
    lexer_.Expect(";");
    return variables;
  }

  std::vector<Variable> Parameters() {
    std::vector<Variable> parameters;
    if (!lexer_.TakeIf("(")) return parameters;
    while (!lexer_.TakeIf(")")) {
      if (!parameters.empty()) lexer_.Expect(",");
      parameters.push_back(Declarator(Specifiers()));
    }
    return parameters;
  }

  std::vector<uint64_t> Dimensions() {
    std::vector<uint64_t> dimensions;
    do {
      dimensions.push_back(Literal().value);
    } while (lexer_.TakeIf(","));
    dimensions.resize(3, 1);
    return dimensions;
  }

  FunctionSyntax Function() {
    FunctionSyntax function;
    function.is_kernel = lexer_.Take() == ".entry";
    function.results = Parameters();
    function.name = Name();
    function.parameters = Parameters();
    while (lexer_.token() != "{") {
      if (lexer_.TakeIf(";")) return function;
      if (lexer_.TakeIf(".maxntid")) {
        const std::vector<uint64_t> most = Dimensions();
        function.max_threads = most[0] * most[1] * most[2];
      } else if (lexer_.TakeIf(".reqntid")) {
        function.required_block = Dimensions();
      } else if (lexer_.TakeIf(".minnctapersm") || lexer_.TakeIf(".maxnreg")) {
        Literal();
      } else if (!lexer_.TakeIf(".noreturn") && !SkipAnnotation()) {
        lexer_.Reject("a function body");
      }
    }
    function.body = Body();
    return function;
  }

  std::vector<Statement> Body() {
    std::vector<Statement> body;
    int depth = 0;
    do {
      if (SkipAnnotation() || lexer_.TakeIf(";")) continue;
      const SourceLine source{lexer_.line(), lexer_.token()};
      if (lexer_.TakeIf("{")) {
        ++depth;
        body.push_back({Statement::kOpenScope, source});
      } else if (lexer_.TakeIf("}")) {
        --depth;
        body.push_back({Statement::kCloseScope, source});
      } else if (!Directive().empty()) {
        for (Variable& variable : Declarations()) {
          body.push_back({Statement::kDeclaration, {source.number, variable.name}});
          body.back().variable = std::move(variable);
        }
      } else {
        body.push_back(InstructionOrLabel(source));
      }
    } while (depth > 0);
    return body;
  }

  Statement InstructionOrLabel(SourceLine source) {
    Statement statement{Statement::kInstruction, source};
    if (lexer_.TakeIf("@")) statement.guard = NameOrLiteral();
    statement.name = Name();
    if (lexer_.TakeIf(":")) {
      statement.kind = Statement::kLabel;
      return statement;
    }
    while (lexer_.token() != ";") {
      if (!statement.operands.empty()) lexer_.Expect(",");
      statement.operands.push_back(Operand());
    }
    statement.source.text = {std::to_address(source.text.begin()),
                             std::to_address(lexer_.Take().begin())};
    return statement;
  }

  Lexer lexer_;
};

}  // namespace

ModuleSyntax ParsePtx(std::string_view text) { return Parser(text).Module(); }

}  // namespace arrayd::gpusim
