#include "kernels/program.h"

#include <algorithm>
#include <string_view>

#include "absl/strings/str_join.h"

namespace arrayd::kernels {
namespace {

bool StepsEvenly(const Arguments& arguments, int outer, int inner) {
  return std::ranges::all_of(arguments.operands, [&](const Operand& operand) {
    return operand.strides[outer] == operand.strides[inner] * arguments.shape[inner];
  });
}

std::string_view Name(const Step& step) {
  switch (step.kind) {
    case Step::Kind::kLoad:
      return "load";
    case Step::Kind::kScalar:
      return "scalar";
    case Step::Kind::kPosition:
      return "position";
    case Step::Kind::kCast:
      return model::Name(step.dtype);
    case Step::Kind::kApply:
      break;
  }
  return model::Info(step.op).name;
}

std::string_view Name(Fold fold) {
  constexpr std::array<std::string_view, 6> kNames = {"sum", "prod",   "min",
                                                      "max", "argmin", "argmax"};
  return kNames[static_cast<int>(fold)];
}

}  // namespace

void CollapseAxes(Arguments& arguments) {
  model::Dims& shape = arguments.shape;
  const int rank = static_cast<int>(shape.size());
  const int first_reduced = rank - arguments.reduced_rank;
  int kept = 0;
  int reduced = 0;
  for (int axis = 0; axis < rank; ++axis) {
    if (shape[axis] == 1) continue;
    int& group = axis < first_reduced ? kept : reduced;
    if (group > 0 && StepsEvenly(arguments, kept + reduced - 1, axis)) {
      shape[kept + reduced - 1] *= shape[axis];
    } else {
      ++group;
      shape[kept + reduced - 1] = shape[axis];
    }
    for (Operand& operand : arguments.operands) {
      operand.strides[kept + reduced - 1] = operand.strides[axis];
    }
  }
  shape.resize(kept + reduced);
  for (Operand& operand : arguments.operands) operand.strides.resize(kept + reduced);
  arguments.reduced_rank = reduced;
}

std::string CacheKey(const Program& program) {
  constexpr size_t kWordsPerStep = 2 + model::kMaxArity;
  std::vector<uint16_t> words;
  words.reserve(2 + kWordsPerStep * program.steps.size() + 2 * program.stores.size());
  words.push_back(program.fold ? 1 + static_cast<int>(*program.fold) : 0);
  words.push_back(program.steps.size());
  for (const Step& step : program.steps) {
    words.push_back(static_cast<int>(step.kind) << 8 | static_cast<int>(step.dtype));
    words.push_back(static_cast<int>(step.op));
    for (uint16_t arg : step.args) words.push_back(arg);
  }
  for (const Store& store : program.stores) {
    words.push_back(store.step);
    words.push_back(store.operand);
  }
  return {reinterpret_cast<const char*>(words.data()), words.size() * sizeof(uint16_t)};
}

std::string ToString(const Program& program) {
  std::vector<std::string> words;
  words.reserve(program.steps.size() + program.stores.size() + 1);
  for (const Step& step : program.steps) words.emplace_back(Name(step));
  if (program.fold) words.emplace_back(Name(*program.fold));
  words.insert(words.end(), program.stores.size(), "store");
  return absl::StrJoin(words, " ");
}

}  // namespace arrayd::kernels
