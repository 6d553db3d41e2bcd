#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "proto/model/dtype.h"
#include "proto/model/op_table.h"
#include "proto/model/scalar.h"

// A user's kernel: a scalar program with variables, branches, loops and gathers.
// arrayd/v1/kernel.proto says what each part means, and the enums have its numbers.
namespace arrayd::ir {

inline constexpr int kMaxParameters = 32;
inline constexpr int kMaxResults = 8;
inline constexpr int kMaxVariables = 4096;
inline constexpr int kMaxStatements = 4096;
inline constexpr int kMaxNesting = 32;
inline constexpr int kMaxWholeRank = 8;
inline constexpr int kMaxLabelBytes = 512;
inline constexpr int kMaxFunctionBytes = 256 << 10;  // On the wire.

struct Parameter {
  model::DType dtype = model::DType::kBool;
  int whole_rank = 0;  // Zero if it broadcasts.
};

struct Variable {
  enum class Role : uint8_t { kLocal, kArgument, kConstant, kExtent };

  Role role = Role::kLocal;
  model::DType dtype = model::DType::kBool;
  int parameter = 0;     // For kArgument and kExtent.
  int axis = 0;          // For kExtent.
  model::Element value;  // For kConstant.
};

// Its target may be one of its inputs. A bool that comes from memory is true unless its byte is
// zero.
struct Statement {
  enum class Kind : uint8_t {
    kMove = 1,
    kApply,  // Typed as a Step of that kind is.
    kGather,
    kBlock,
    kLoop,
    kIf,
    kElse,
    kEnd,
    kLeave,
    kFail,
  };

  bool assigns() const { return kind <= Kind::kGather; }
  bool opens_scope() const { return kind >= Kind::kBlock && kind <= Kind::kIf; }

  Kind kind = Kind::kMove;
  model::Op op = model::Op::kAdd;  // For kApply.
  int target = 0;
  absl::InlinedVector<int, 4> inputs;
  int source = 0;  // The parameter of a kGather, or how many scopes a kLeave leaves beside its own.
  int label = 0;
};

struct Function {
  std::vector<Parameter> parameters;
  std::vector<Variable> variables;
  std::vector<Statement> statements;
  std::vector<int> results;
  std::vector<std::string> labels;
};

// One statement to a line, for logs and tests. It shows no label.
std::string ToString(const Function& function);

}  // namespace arrayd::ir
