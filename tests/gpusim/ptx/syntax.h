// A PTX module as it is written. Every view points into the module's text.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace arrayd::gpusim {

enum class Space : uint8_t { kGeneric, kRegister, kGlobal, kConst, kShared, kLocal, kParam };

struct Type {
  enum Kind : uint8_t { kBits, kUnsigned, kSigned, kFloat, kHalfPair, kPredicate };

  Kind kind = kBits;
  int bits = 0;

  bool IsInteger() const { return kind <= kSigned; }
  bool operator==(const Type&) const = default;
};

inline constexpr Type kB32{Type::kBits, 32};
inline constexpr Type kB64{Type::kBits, 64};
inline constexpr Type kF16{Type::kFloat, 16};
inline constexpr Type kF32{Type::kFloat, 32};
inline constexpr Type kF64{Type::kFloat, 64};
inline constexpr Type kF16x2{Type::kHalfPair, 32};
inline constexpr Type kPred{Type::kPredicate, 1};

// Names are given without their leading dot.
std::optional<Type> TypeNamed(std::string_view name);
std::optional<Space> SpaceNamed(std::string_view name);

// A literal, or a name with an offset.
struct Term {
  enum Kind : uint8_t { kName, kInteger, kFloat32, kFloat64 };

  // The bits of a literal used as `type`.
  uint64_t LiteralAs(Type type) const;

  Kind kind = kInteger;
  bool negated = false;
  std::string_view name;
  uint64_t value = 0;
};

struct OperandSyntax {
  // a, a|b, [a], {a, b} and (a, b)
  enum Shape : uint8_t { kPlain, kPair, kAddress, kVector, kList };

  Shape shape = kPlain;
  std::vector<Term> terms;
};

struct Variable {
  Space space = Space::kRegister;
  Type type;
  std::string_view name;
  uint64_t size = 0;
  uint64_t alignment = 0;
  // %r<N> declares %r0 to %r(N-1); 0 for a single name.
  uint32_t range = 0;
  bool is_extern = false;
  std::vector<Term> initializer;
};

struct SourceLine {
  // "line 12: `add.s32 %r1, %r2, 1`"
  std::string Describe() const;

  int number = 0;
  std::string_view text;
};

struct Statement {
  enum Kind : uint8_t { kInstruction, kLabel, kDeclaration, kOpenScope, kCloseScope };

  Kind kind = kInstruction;
  SourceLine source;
  // The opcode with its modifiers, or the label.
  std::string_view name;
  std::optional<Term> guard;
  std::vector<OperandSyntax> operands;
  Variable variable;
};

struct FunctionSyntax {
  std::string_view name;
  bool is_kernel = false;
  std::vector<Variable> results;
  std::vector<Variable> parameters;
  // From .maxntid and .reqntid; 0 and empty when absent.
  uint64_t max_threads = 0;
  std::vector<uint64_t> required_block;
  // With its outer braces.
  std::vector<Statement> body;
};

struct ModuleSyntax {
  // 90 for ISA 9.0, and 75 for sm_75.
  int version = 0;
  int target = 0;
  std::vector<Variable> variables;
  std::vector<FunctionSyntax> functions;
};

// Fails with CUDA_ERROR_INVALID_PTX, naming the line.
ModuleSyntax ParsePtx(std::string_view text);

}  // namespace arrayd::gpusim
