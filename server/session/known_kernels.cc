#include "server/session/known_kernels.h"

#include <utility>

#include "proto/codec/function.h"
#include "proto/ir/straight.h"
#include "proto/model/error.h"

namespace arrayd::session {

absl::StatusOr<const KnownKernels::Kernel*> KnownKernels::Get(std::string_view bytes) {
  const auto known = kernels_.find(absl::string_view(bytes.data(), bytes.size()));
  if (known != kernels_.end()) return &known->second;

  ARRAYD_ASSIGN_OR_RETURN(ir::Function function, codec::DecodeFunction(bytes));
  Kernel kernel;
  ARRAYD_ASSIGN_OR_RETURN(kernel.verified, ir::Verify(std::move(function)));
  kernel.straight = ir::Straighten(*kernel.verified);
  if (bytes_ + bytes.size() > ir::kMaxFunctionBytes) {
    for (auto& [stream, ends] : std::exchange(last_calls_, {})) {
      engine::Outcome{std::move(ends)}.Await().status.IgnoreError();
    }
    kernels_.clear();
    bytes_ = 0;
  }
  bytes_ += bytes.size();
  return &(kernels_[std::string(bytes)] = std::move(kernel));
}

}  // namespace arrayd::session
