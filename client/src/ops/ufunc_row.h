#pragma once

#include <array>
#include <span>
#include <string_view>

#include "arrayd/functions.h"
#include "proto/model/layout.h"
#include "proto/model/op_table.h"

// What the files behind Ufunc share.
namespace arrayd::client {

namespace kernel {
class Traced;
}  // namespace kernel

// An entry for each result of an elementwise function, and no arrays after those.
using Results = std::array<Array, 2>;

// A public elementwise function: an op of the daemon, or a formula over such ops.
struct UfuncRow {
  std::string_view name;
  // With a formula, the op whose arity, promotion and result layout the function shares.
  model::Op op = model::Op::kAdd;
  // Makes new arrays from operands of the loop's arithmetic type. A lone operand comes twice.
  Results (*formula)(const Array& a, const Array& b) = nullptr;
  // The same formula, for the numbers of a user's kernel.
  std::array<kernel::Traced, 2> (*traced)(const kernel::Traced& a,
                                          const kernel::Traced& b) = nullptr;
  int result_count = 1;
  // Operands are first promoted with this.
  model::DType narrowest = model::DType::kBool;
  // The dtype of the last result, if that is not the op's.
  std::optional<model::DType> last_result = std::nullopt;
};

std::span<const UfuncRow> ComposedUfuncs();
// Throws unless a public function has that name.
const UfuncRow& FindUfunc(std::string_view name);

// `fresh` with the shape and the order of axes of the dense `like`: itself, or else a copy.
Array LaidOutLike(std::string_view caller, const Array& fresh, const model::Layout& like);

// The dtype of the first result for arrays of these. A function of one operand ignores `b`.
model::DType ResultOf(const UfuncRow& row, model::DType a, model::DType b);

bool MayReorder(const Ufunc& function);

// The op by which the daemon can combine elements of `dtype` as `function` does, if any.
std::optional<model::Op> CombiningOp(const Ufunc& function, DType dtype);

// Throws unless the `where` of a call holds booleans.
void CheckMask(std::string_view caller, const Array& where);

[[noreturn]] void RefuseLoop(std::string_view caller, DType dtype);

}  // namespace arrayd::client
