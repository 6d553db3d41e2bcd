#include "client/src/ops/ranks.h"

#include "arrayd/device.h"
#include "client/src/array/access.h"
#include "client/src/ops/routine_call.h"

namespace arrayd::client {

using model::action::Select;

bool IsWorthSelecting(const Array& lines, int64_t ranks) {
  // Up to these lengths, the back ends sort many lines side by side.
  constexpr int64_t kShortOnHost = 512;
  constexpr int64_t kShortOnGpu = 2048;
  const model::Layout& layout = LayoutOf("select", lines);
  const int64_t length = layout.shape.back();
  if (length <= kShortOnHost || !Select::Takes(layout.dtype)) return false;
  return ranks >= 1 && ranks <= Select::kMaxRanks &&
         (length > kShortOnGpu || lines.device().is_host());
}

Array Selected(std::string_view caller, const Array& lines, const Array& ranks,
               const Select& action) {
  return CallRoutine(caller, action, lines, {ranks});
}

}  // namespace arrayd::client
