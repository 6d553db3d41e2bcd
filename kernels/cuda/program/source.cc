#include "kernels/cuda/program/source.h"

#include <fmt/format.h>

#include <array>
#include <string_view>
#include <vector>

namespace arrayd::kernels::cuda {
namespace {

using model::DType;

// Compiling takes far more than linear time in a kernel's size: half a minute for a few hundred
// powers and tangents. So a costly program calls its long functions, and they are compiled once.
constexpr int kMaxInlinedCost = 1500;
constexpr int kLeastCalledCost = 10;

constexpr std::string_view kPreamble = R"(#include "kernels/cuda/skeleton/parameters.h"
#include "proto/scalar/scalar.h"

namespace arrayd::kernels::cuda {{
using namespace scalar;
using Count = UInt{index_bits};
using Offset = Int{index_bits};
constexpr int kOperands = {operands}, kScalars = {scalars};
constexpr int kOuterRank = {outer_rank}, kInnerRank = {inner_rank}, kPacketAxis = {packet_axis};
constexpr int kWidth = {width}, kUnroll = {unroll};
}}
)";

constexpr std::string_view kTemplate = R"({preamble}{fold}
#define ARRAYD_INPUTS(X){inputs}
#define ARRAYD_OUTPUTS(X){outputs}
#include "kernels/cuda/skeleton/access.cuh"
#include "kernels/cuda/skeleton/out_of_line.cuh"

namespace arrayd::kernels::cuda {{
ARRAYD_HD {evaluate} {{
{body}}}
}}

#include "kernels/cuda/skeleton/{skeleton}.cuh"
)";

constexpr std::string_view kFoldTemplate = R"(
#include "kernels/cuda/skeleton/partial.cuh"

namespace arrayd::kernels::cuda {{
using Folder = {};
using Value = {};
}}
)";

std::string_view SkeletonOf(Family family) {
  constexpr std::array<std::string_view, 5> kNames = {"map", "tiles", "fold_rows",
                                                      "fold_short_rows", "fold_columns"};
  return kNames[static_cast<int>(family)];
}

std::string FoldDefinitions(const Program& program, const Variant& variant) {
  return fmt::format(kFoldTemplate, FolderOf(program),
                     variant.merges ? "Folder::Partial" : TypeName(FoldedType(program)));
}

std::string ListOperand(int operand, std::string_view type, std::string_view access) {
  return fmt::format(" X({}, {}, {})", operand, type, access);
}

std::string Expression(const Step& step, bool inlines_all, ElementOf element_of, int first_scalar) {
  const std::string_view type = TypeName(step.dtype);
  switch (step.kind) {
    case Step::Kind::kLoad:
    case Step::Kind::kPosition:
      return fmt::format("Cast<{}>({})", type, element_of(step.args[0]));
    case Step::Kind::kScalar:
      return fmt::format("Cast<{}>(ScalarAt<{}>(bindings, {}))", type, ReadAs(step.dtype),
                         first_scalar + step.args[0]);
    case Step::Kind::kCast:
      return fmt::format("Cast<{}>(v{})", type, step.args[0]);
    case Step::Kind::kApply:
      break;
  }
  std::vector<std::string> inputs(model::Info(step.op).arity);
  for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = fmt::format("v{}", step.args[i]);
  return CallOf(step, inlines_all, inputs);
}

// The parts of the source that the steps and stores decide.
struct Body {
  std::string inputs;
  std::string outputs;
  std::string statements;
};

Body MergeBody(const Program& program) {
  return {ListOperand(0, "Value", "kSingle"),
          ListOperand(1, TypeName(ResultType(program)), "kSingle"),
          "  return inputs.operand0.lanes[lane];\n"};
}

Body ProgramBody(const Program& program, const Variant& variant, bool inlines_all) {
  Body body{.statements = StatementsOf(program, inlines_all, [](int operand) {
              return fmt::format("inputs.operand{}.lanes[lane]", operand);
            })};
  for (const Step& step : program.steps) {
    if (step.kind == Step::Kind::kLoad) {
      body.inputs += ListOperand(step.args[0], ReadAs(step.dtype), AccessOf(variant, step.args[0]));
    } else if (step.kind == Step::Kind::kPosition) {
      body.inputs += ListOperand(step.args[0], "Int64", "kPosition");
    }
  }
  for (const ir::Store& store : program.stores) {
    const std::string_view type =
        program.fold ? TypeName(ResultType(program)) : TypeName(program.steps[store.step].dtype);
    body.outputs += ListOperand(store.operand, type, AccessOf(variant, store.operand));
    body.statements += program.fold ? fmt::format("  return Cast<Value>(v{});\n", store.step)
                                    : fmt::format("  outputs.operand{}.lanes[lane] = v{};\n",
                                                  store.operand, store.step);
  }
  return body;
}

}  // namespace

std::string_view TypeName(DType dtype) {
  constexpr std::array<std::string_view, model::kDTypes.size()> kNames = {
      "Bool",   "Int8",    "Int16",   "Int32",   "Int64",     "UInt8",      "UInt16",  "UInt32",
      "UInt64", "Float16", "Float32", "Float64", "Complex64", "Complex128", "BFloat16"};
  return kNames[static_cast<int>(dtype) - 1];
}

// A C++ bool may only be 0 or 1, and a byte that a client supplied may be anything.
std::string_view ReadAs(DType dtype) {
  return TypeName(dtype == DType::kBool ? DType::kUInt8 : dtype);
}

std::string_view AccessOf(const Variant& variant, int operand) {
  if ((variant.staged >> operand & 1) != 0) return "kStaged";
  if ((variant.broadcast >> operand & 1) != 0) return "kBroadcast";
  return variant.packed ? "kPacked" : "kSingle";
}

std::string FolderOf(const Program& program) {
  constexpr std::array<std::string_view, 6> kFolders = {
      "Sum<",           "Product<", "FoldBy<Minimum, ", "FoldBy<Maximum, ", "FindBy<ArgMin, ",
      "FindBy<ArgMax, "};
  return fmt::format("{}{}>", kFolders[static_cast<int>(*program.fold)],
                     TypeName(FoldedType(program)));
}

std::string PreambleOf(const Signature& signature, const Variant& variant) {
  const int packet_axis =
      variant.outer_rank - 1 + (variant.family == Family::kFoldColumns ? 0 : variant.inner_rank);
  return fmt::format(
      fmt::runtime(kPreamble), fmt::arg("index_bits", variant.wide_index ? 64 : 32),
      fmt::arg("operands", signature.operands.size()), fmt::arg("scalars", signature.scalars),
      fmt::arg("outer_rank", variant.outer_rank), fmt::arg("inner_rank", variant.inner_rank),
      fmt::arg("packet_axis", packet_axis), fmt::arg("width", variant.width),
      fmt::arg("unroll", variant.unroll));
}

bool InlinesAll(int instructions) { return instructions <= kMaxInlinedCost; }

std::string CallOf(const Step& step, bool inlines_all, std::span<const std::string> inputs) {
  if (!inlines_all && ir::InstructionsIn(step) >= kLeastCalledCost) {
    return OutOfLineCallOf(step.op, inputs);
  }
  return fmt::format("scalar::{}::Apply({})", model::Info(step.op).functor,
                     fmt::join(inputs, ", "));
}

std::string OutOfLineCallOf(model::Op op, std::span<const std::string> inputs) {
  return fmt::format("OutOfLine<scalar::{}>({})", model::Info(op).functor, fmt::join(inputs, ", "));
}

std::string StatementsOf(const Program& program, bool inlines_all, ElementOf element_of,
                         int first_scalar) {
  std::string statements;
  for (size_t i = 0; i < program.steps.size(); ++i) {
    const Step& step = program.steps[i];
    statements += fmt::format("  const {} v{} = {};\n", TypeName(step.dtype), i,
                              Expression(step, inlines_all, element_of, first_scalar));
  }
  return statements;
}

std::string GenerateSource(const Program& program, const Variant& variant) {
  const Signature signature = variant.merges ? MergeSignatureOf(program) : SignatureOf(program);
  const Body body = variant.merges
                        ? MergeBody(program)
                        : ProgramBody(program, variant, InlinesAll(signature.cost.instructions));
  const std::string_view evaluate =
      program.fold ? "Value Evaluate(const Bindings& bindings, const Inputs& inputs, int lane)"
                   : "void Evaluate(const Bindings& bindings, const Inputs& inputs, int lane, "
                     "Outputs& outputs)";
  return fmt::format(fmt::runtime(kTemplate), fmt::arg("preamble", PreambleOf(signature, variant)),
                     fmt::arg("fold", program.fold ? FoldDefinitions(program, variant) : ""),
                     fmt::arg("inputs", body.inputs), fmt::arg("outputs", body.outputs),
                     fmt::arg("evaluate", evaluate), fmt::arg("body", body.statements),
                     fmt::arg("skeleton", SkeletonOf(variant.family)));
}

}  // namespace arrayd::kernels::cuda
