#include "kernels/cuda/bands/joined_bands.h"

#include <algorithm>
#include <span>
#include <utility>

namespace arrayd::kernels::cuda {
namespace {

using Link = JoinedBands::Link;
using Varies = JoinedBands::Varies;

int TemporaryOf(const Bands::Stage& stage, int operand) {
  const auto use = std::ranges::find(stage.uses, operand, &Bands::Use::operand);
  return use == stage.uses.end() ? -1 : use->temporary;
}

class Joiner {
 public:
  explicit Joiner(const Bands& bands) : bands_(bands) {
    const Arguments& fold = std::ranges::find_if(bands.stages, [](const Bands::Stage& stage) {
                              return stage.program.fold.has_value();
                            })->arguments;
    joined_.arguments = {.shape = fold.shape, .reduced_rank = fold.reduced_rank};
  }

  JoinedBands Run() && {
    for (const Bands::Stage& stage : bands_.stages) AddStage(stage);
    joined_.signature.scalars = std::max<int>(std::ssize(joined_.arguments.scalars), 1);
    CollapseAxes(joined_.arguments);
    return std::move(joined_);
  }

 private:
  void AddStage(const Bands::Stage& stage) {
    const Program& program = stage.program;
    std::vector<model::Element>& scalars = joined_.arguments.scalars;
    JoinedBands::Stage joined{.program = &program,
                              .covers_row = std::ssize(stage.arguments.shape) > bands_.rank,
                              .first_scalar = static_cast<int>(scalars.size())};
    scalars.insert(scalars.end(), stage.arguments.scalars.begin(), stage.arguments.scalars.end());
    joined.links.resize(stage.arguments.operands.size());
    for (const Step& step : program.steps) {
      if (step.kind == Step::Kind::kLoad) joined.links[step.args[0]] = LinkOfLoad(stage, step);
    }
    for (const ir::Store& store : program.stores) {
      const Operand& operand = stage.arguments.operands[store.operand];
      if (TemporaryOf(stage, store.operand) >= 0) continue;
      const model::DType dtype = program.fold ? joined.dtype() : program.steps[store.step].dtype;
      joined.links[store.operand].operand = OperandFor(operand, dtype, Role::kStored);
    }

    Signature& signature = joined_.signature;
    if (joined.covers_row) {
      const ir::Cost cost = ir::CostOf(program);
      signature.cost.instructions += cost.instructions;
      signature.cost.wide_instructions += cost.wide_instructions;
    }
    if (joined.yields_row() && &stage != &bands_.stages.back()) {
      signature.input_bytes += model::SizeOf(joined.dtype());
    }
    joined_.stages.push_back(std::move(joined));
  }

  Link LinkOfLoad(const Bands::Stage& stage, const Step& load) {
    const Operand& operand = stage.arguments.operands[load.args[0]];
    const int temporary = TemporaryOf(stage, load.args[0]);
    for (int i = 0; i < std::ssize(joined_.stages); ++i) {
      const Bands::Stage& earlier = bands_.stages[i];
      const int result = earlier.program.stores[0].operand;
      if (TemporaryOf(earlier, result) == temporary &&
          earlier.arguments.operands[result].data == operand.data) {
        return {.stage = i};
      }
    }
    return {.operand = OperandFor(operand, load.dtype, Role::kLoaded)};
  }

  int OperandFor(Operand operand, model::DType dtype, Role role) {
    std::vector<Operand>& operands = joined_.arguments.operands;
    operand.strides.resize(joined_.arguments.shape.size());
    for (int i = 0; i < std::ssize(operands); ++i) {
      if (operands[i].data == operand.data && operands[i].strides == operand.strides &&
          joined_.operands[i].dtype == dtype) {
        return i;
      }
    }
    const auto stands_still = [](std::span<const int64_t> strides) {
      return std::ranges::all_of(strides, [](int64_t stride) { return stride == 0; });
    };
    const std::span<const int64_t> strides(operand.strides);
    Varies varies = Varies::kEverywhere;
    if (stands_still(strides.first(bands_.rank))) varies = Varies::kAlongRowOnly;
    if (stands_still(strides.subspan(bands_.rank))) varies = Varies::kByRowOnly;
    if (role == Role::kLoaded && varies == Varies::kEverywhere) {
      joined_.signature.input_bytes += model::SizeOf(dtype);
    }
    joined_.signature.operands.push_back({role, model::SizeOf(dtype), model::AlignmentOf(dtype)});
    joined_.operands.push_back({dtype, varies});
    operands.push_back(std::move(operand));
    return static_cast<int>(operands.size()) - 1;
  }

  const Bands& bands_;
  JoinedBands joined_;
};

}  // namespace

model::DType JoinedBands::Stage::dtype() const {
  return program->fold ? ResultType(*program) : program->steps[program->stores[0].step].dtype;
}

JoinedBands Join(const Bands& bands) { return Joiner(bands).Run(); }

}  // namespace arrayd::kernels::cuda
