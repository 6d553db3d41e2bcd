#include "proto/ir/program.h"

#include <string_view>

#include "absl/strings/str_join.h"

namespace arrayd::ir {
namespace {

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

Fold FoldOf(model::ReduceOp op) {
  using model::ReduceOp;
  switch (op) {
    case ReduceOp::kProd:
    case ReduceOp::kAll:
      return Fold::kProduct;
    case ReduceOp::kMin:
      return Fold::kMin;
    case ReduceOp::kMax:
      return Fold::kMax;
    case ReduceOp::kArgmin:
      return Fold::kArgMin;
    case ReduceOp::kArgmax:
      return Fold::kArgMax;
    default:
      return Fold::kSum;
  }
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

}  // namespace arrayd::ir
