#include "kernels/cuda/program/signature.h"

#include <algorithm>

namespace arrayd::kernels::cuda {
namespace {

using model::DType;

OperandUse InMemory(Role role, DType dtype) {
  return {role, model::SizeOf(dtype), model::AlignmentOf(dtype)};
}

// Whether an int64 follows the value in a partial result: a position, or a product's exponent.
bool HasCompanion(Fold fold, DType dtype) {
  return FindsPosition(fold) ||
         (fold == Fold::kProduct && model::KindOf(dtype) >= model::Kind::kFloat);
}

}  // namespace

int PartialSize(Fold fold, DType dtype) {
  const int size = model::SizeOf(dtype);
  return HasCompanion(fold, dtype) ? std::max(size, 8) + 8 : size;
}

DType FoldedType(const Program& program) {
  return model::ArithmeticType(program.steps[program.stores[0].step].dtype);
}

DType ResultType(const Program& program) {
  return FindsPosition(*program.fold) ? DType::kInt64 : FoldedType(program);
}

Signature SignatureOf(const Program& program) {
  Signature signature{.scalars = 1, .cost = ir::CostOf(program)};
  const auto use = [&](size_t operand, OperandUse how) {
    if (operand >= signature.operands.size()) signature.operands.resize(operand + 1);
    signature.operands[operand] = how;
  };
  for (const Step& step : program.steps) {
    if (step.kind == Step::Kind::kLoad) {
      use(step.args[0], InMemory(Role::kLoaded, step.dtype));
      signature.input_bytes += model::SizeOf(step.dtype);
    } else if (step.kind == Step::Kind::kPosition) {
      use(step.args[0], {.role = Role::kPosition});
    } else if (step.kind == Step::Kind::kScalar) {
      signature.scalars = std::max(signature.scalars, step.args[0] + 1);
    }
  }
  for (const ir::Store& store : program.stores) {
    const DType dtype = program.fold ? ResultType(program) : program.steps[store.step].dtype;
    use(store.operand, InMemory(Role::kStored, dtype));
  }
  if (program.fold) {
    signature.value_size = model::SizeOf(FoldedType(program));
    signature.partial_size = PartialSize(*program.fold, FoldedType(program));
  }
  return signature;
}

Signature MergeSignatureOf(const Program& program) {
  const int size = PartialSize(*program.fold, FoldedType(program));
  const DType result = ResultType(program);
  const DType widest = HasCompanion(*program.fold, FoldedType(program)) ? DType::kInt64 : result;
  return {
      .operands = {{Role::kLoaded, size, model::AlignmentOf(widest)},
                   InMemory(Role::kStored, result)},
      .scalars = 1,
      .input_bytes = size,
      .value_size = size,
      .partial_size = size,
  };
}

}  // namespace arrayd::kernels::cuda
