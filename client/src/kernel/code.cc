#include "client/src/kernel/code.h"

#include <fmt/core.h>

#include "client/src/transport/errors.h"

namespace arrayd::client::kernel {
namespace {

using Role = ir::Variable::Role;

// Far more than a function may keep, since many come to nothing. It bounds the time of building.
constexpr size_t kMostVariablesMade = 32 * size_t{ir::kMaxVariables};

}  // namespace

int Code::AddParameter(const ir::Parameter& parameter) {
  function_.parameters.push_back(parameter);
  return static_cast<int>(function_.parameters.size()) - 1;
}

int Code::AddVariable(const ir::Variable& variable) {
  if (function_.variables.size() == kMostVariablesMade) {
    Throw(function_.labels[0], model::ErrorKind::kValue,
          fmt::format("the kernel is far beyond the limit of {} statements, or has too many loops "
                      "within each other",
                      ir::kMaxStatements));
  }
  function_.variables.push_back(variable);
  return static_cast<int>(function_.variables.size()) - 1;
}

int Code::Constant(model::DType dtype, const model::Element& value) {
  const auto [entry, is_new] = constants_.try_emplace({dtype, value.bytes});
  if (is_new)
    entry->second = AddVariable({.role = Role::kConstant, .dtype = dtype, .value = value});
  return entry->second;
}

int Code::Extent(int parameter, int axis) {
  const auto [entry, is_new] = extents_.try_emplace({parameter, axis});
  if (is_new) entry->second = AddVariable({Role::kExtent, model::DType::kInt64, parameter, axis});
  return entry->second;
}

int Code::Label(std::string_view text) {
  size_t size = std::min<size_t>(text.size(), ir::kMaxLabelBytes);
  // The wire takes only whole UTF-8 characters.
  while (size > 0 && size < text.size() && (text[size] & 0xc0) == 0x80) --size;
  const auto [entry, is_new] =
      labels_.try_emplace(std::string(text.substr(0, size)), function_.labels.size());
  if (is_new) function_.labels.push_back(entry->first);
  return entry->second;
}

int Code::Compute(Step step, model::DType dtype) {
  if (is_dead_end) return AddLocal(dtype);
  const auto [entry, is_new] = results_.try_emplace(Key{step.kind,
                                                        step.op,
                                                        dtype,
                                                        step.source,
                                                        step.checked,
                                                        {step.inputs.begin(), step.inputs.end()}});
  if (!is_new) return entry->second;
  remembered_.push_back(entry);
  step.target = entry->second = AddLocal(dtype);
  definitions_.emplace(step.target, step);
  steps_.push_back(std::move(step));
  return entry->second;
}

const Step* Code::DefinitionOf(int variable) const {
  const auto found = definitions_.find(variable);
  return found != definitions_.end() ? &found->second : nullptr;
}

void Code::ForgetSince(size_t count) {
  for (; remembered_.size() > count; remembered_.pop_back()) results_.erase(remembered_.back());
}

}  // namespace arrayd::client::kernel
