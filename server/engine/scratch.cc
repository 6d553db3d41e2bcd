#include "server/engine/scratch.h"

#include <algorithm>
#include <utility>

#include "proto/model/error.h"

namespace arrayd::engine {

Scratch::Scratch(schedule::Queue& queue, memory::Room& room, memory::Pins& pins,
                 tenant::Memory& payer, const memory::Requester& requester, const void* user)
    : queue_(queue), room_(room), pins_(pins), payer_(payer), requester_(requester), user_(user) {
  queue_.stream().TakeScratchFrom(*this);
}

Scratch::~Scratch() {
  if (charged_ > 0) payer_.Refund(requester_.place, charged_);
  memory::Allocation& memory = pins_.scratch();
  if (memory.data == nullptr) return;
  memory.user = user_;
  // Even work that failed may have been queued in part. A stream that has no event to give has
  // waited for its work.
  if (auto end = queue_.stream().Record(kernels::Timing::kUntimed); end.ok()) {
    memory.fences.assign(1, {queue_.id(), *std::move(end)});
    payer_.NoteDraining(memory, requester_.place, std::min(charged_, memory.bytes));
  }
}

absl::Status Scratch::Charge(int64_t bytes) {
  const absl::Status status = payer_.Charge(requester_.place, bytes);
  over_quota_ = !status.ok();
  if (status.ok()) charged_ += bytes;
  return model::InContext("working memory", status);
}

absl::StatusOr<std::byte*> Scratch::Take(int64_t bytes) {
  ARRAYD_RETURN_IF_ERROR(Charge(bytes));
  if (bytes > pins_.scratch().bytes) {
    if (const absl::Status status = room_.TryScratch(bytes, requester_, pins_); !status.ok()) {
      lacking_ = bytes;
      return model::InContext("working memory", status);
    }
  }
  return pins_.scratch().data;
}

}  // namespace arrayd::engine
