#include "server/session/completions.h"

#include <fmt/core.h>

#include <utility>

#include "proto/model/error.h"

namespace arrayd::session {
namespace {

constexpr int64_t kMaxOwed = 65536;

}  // namespace

absl::Status SessionEnded() {
  return model::Error(model::ErrorKind::kConnection,
                      "the session has ended: it was closed, or the daemon is stopping");
}

absl::Status Completions::CheckRoom() const {
  if (owed_ < kMaxOwed) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      fmt::format("a session may wait for {} completions at once", kMaxOwed));
}

void Completions::Promise() {
  const std::lock_guard lock(mutex_);
  ++owed_;
}

void Completions::SendNow(model::Completion&& completion) {
  if (cancelled_) completion = {completion.id, SessionEnded()};
  const auto send = [&] { sink_(std::move(completion)); };
  news_.is_due() ? news_.Deliver(completion, send) : send();
}

void Completions::Send(model::Completion completion) {
  SendNow(std::move(completion));
  const std::lock_guard lock(mutex_);
  if (--owed_ == 0) settled_.notify_all();
}

bool Completions::Settle(std::chrono::milliseconds patience) {
  std::unique_lock lock(mutex_);
  return settled_.wait_for(lock, patience, [&] { return owed_ == 0; });
}

}  // namespace arrayd::session
