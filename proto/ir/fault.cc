#include "proto/ir/fault.h"

#include <fmt/core.h>

#include <cstdlib>
#include <string>

#include "absl/strings/ascii.h"
#include "proto/model/error.h"

namespace arrayd::ir {
namespace {

std::string OnOneLine(std::string label) {
  std::ranges::replace_if(label, absl::ascii_iscntrl, ' ');
  return label;
}

}  // namespace

absl::Status DescribeFault(const Function& function, uint64_t word,
                           std::span<const model::Dims> shapes, int64_t most_steps) {
  using model::ErrorKind;
  const uint64_t place = word >> kFaultIndexBits;
  const uint64_t position = (place >> kFaultAxisBits) - 1;
  const size_t axis = place & ((1 << kFaultAxisBits) - 1);
  const int64_t index =
      static_cast<int64_t>(word << (64 - kFaultIndexBits)) >> (64 - kFaultIndexBits);

  if (position < function.statements.size()) {
    const Statement& statement = function.statements[position];
    const std::string label = OnOneLine(function.labels[statement.label]);
    if (statement.kind == Statement::Kind::kFail) return model::Error(ErrorKind::kValue, label);
    if (statement.kind == Statement::Kind::kLoop) {
      return model::Error(
          ErrorKind::kValue,
          fmt::format("{}: this loop did not end within the limit of {} steps for one element "
                      "(the daemon's --tenant-kernel-steps)",
                      label, most_steps));
    }
    if (statement.kind == Statement::Kind::kGather && axis < statement.inputs.size()) {
      return model::Error(ErrorKind::kIndex,
                          fmt::format("{}: index {}{} is out of bounds for axis {} with size {}",
                                      label, std::abs(index) == kMostFaultIndex ? "beyond " : "",
                                      index, axis, shapes[statement.source][axis]));
    }
  }
  return model::Error(ErrorKind::kInternal, fmt::format("a kernel reported {:#x}", word));
}

}  // namespace arrayd::ir
