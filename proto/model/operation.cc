#include "proto/model/operation.h"

#include <fmt/core.h>

#include "proto/model/error.h"

namespace arrayd::model {
namespace {

struct Namer {
  using Text = std::string_view;
  Text operator()(const IsRoutine auto& routine) const { return routine.name(); }
  Text operator()(const action::Release&) const { return "release"; }
  Text operator()(const action::Elementwise& action) const { return Info(action.op).name; }
  Text operator()(const action::Copy&) const { return "copy"; }
  Text operator()(const action::Reduce& action) const { return Name(action.op); }
  Text operator()(const action::Fill&) const { return "fill"; }
  Text operator()(const action::Range&) const { return "range"; }
  Text operator()(const action::Reshape&) const { return "reshape"; }
  Text operator()(const action::Transpose&) const { return "transpose"; }
  Text operator()(const action::Subscript&) const { return "slice"; }
  Text operator()(const action::Upload&) const { return "upload"; }
  Text operator()(const action::Download&) const { return "download"; }
  Text operator()(const action::Wait&) const { return "wait"; }
  Text operator()(const action::OpenStream&) const { return "open_stream"; }
  Text operator()(const action::RecordEvent&) const { return "record_event"; }
  Text operator()(const action::AwaitEvent&) const { return "await_event"; }
  Text operator()(const action::Elapsed&) const { return "elapsed"; }
  Text operator()(const action::Stats&) const { return "stats"; }
  Text operator()(const action::Take&) const { return "take"; }
  Text operator()(const action::Put&) const { return "put"; }
  Text operator()(const action::Combine&) const { return "at"; }
  Text operator()(const action::OpenPool&) const { return "open_pool"; }
  Text operator()(const action::Map&) const { return "map"; }
  Text operator()(const action::Publish&) const { return "publish"; }
  Text operator()(const action::Attach&) const { return "attach"; }
  Text operator()(const action::Unpublish&) const { return "unpublish"; }
  Text operator()(const action::ListNames&) const { return "list_names"; }
  Text operator()(const action::CallKernel&) const { return "kernel"; }
  Text operator()(const action::Profile&) const { return "profile"; }
  Text operator()(const action::Address&) const { return "address"; }
};

}  // namespace

std::string_view Name(const Action& action) { return std::visit(Namer(), action); }

absl::Status CheckPool(const action::OpenPool& pool) {
  constexpr size_t kMaxNameBytes = 256;
  if (pool.name.size() > kMaxNameBytes) {
    return Error(ErrorKind::kValue, fmt::format("a pool's name has {} bytes, but may have {}",
                                                pool.name.size(), kMaxNameBytes));
  }
  if (pool.limit_bytes.value_or(0) >= 0) return absl::OkStatus();
  return Error(ErrorKind::kValue,
               fmt::format("a pool's limit cannot be negative, but is {}", *pool.limit_bytes));
}

}  // namespace arrayd::model
