#include "server/session/session.h"

#include <fmt/core.h>

#include <utility>

#include "absl/cleanup/cleanup.h"
#include "proto/model/error.h"
#include "server/engine/recorder.h"

namespace arrayd::session {

using Clock = std::chrono::steady_clock;

Session::Turn::~Turn() {
  const bool has_backlog = session_.state_ && session_.state_->engine.has_backlog();
  if (engine::Recorder* recorder = session_.state_ ? session_.state_->engine.recorder() : nullptr) {
    recorder->EndSteps();
  }
  session_.last_turn_ = Clock::now();
  --session_.turns_;
  lock_.unlock();
  if (has_backlog) session_.idle_timer_.Touch();
}

absl::StatusOr<bool> Session::Turn::Admit(uint64_t sequence, int operations) {
  if (session_.completions_.cancelled()) return SessionEnded();
  const uint64_t next = session_.acknowledged_ + 1;
  if (sequence > next) {
    return absl::FailedPreconditionError(
        fmt::format("batch {} has come where batch {} was due", sequence, next));
  }
  if (sequence != 0 && sequence < next) return false;
  session_.acknowledged_ = next;
  session_.counts().operations += operations;
  session_.state_->answers.BeginBatch();
  return true;
}

absl::StatusOr<std::shared_ptr<Session>> Session::Open(Resources& resources, tenant::Tenant& tenant,
                                                       Completions::Sink sink, bool resumable) {
  ARRAYD_RETURN_IF_ERROR(tenant.sessions().Take(1));
  absl::Cleanup give_back = [&] { tenant.sessions().Give(1); };
  std::shared_ptr<Session> session(new Session(resources, tenant, std::move(sink), resumable));
  std::move(give_back).Cancel();
  ARRAYD_RETURN_IF_ERROR(session->state_->engine.queues().Open().status());
  return session;
}

Session::Session(Resources& resources, tenant::Tenant& tenant, Completions::Sink sink,
                 bool resumable)
    : resources_(resources),
      tenant_(tenant),
      number_(++resources.last_session_number),
      meter_(tenant.activity()),
      account_(tenant.memory()),
      completions_(std::move(sink)),
      transfers_(resources.timeout + std::chrono::ceil<std::chrono::seconds>(
                                         resumable ? resources.grace : std::chrono::milliseconds()),
                 resumable),
      last_turn_(Clock::now()),
      state_(new State{resources, tenant, account_, transfers_, completions_, counts(), number_}),
      interpreter_(std::in_place, *state_),
      idle_timer_(resources.idle_delay, [this] { OnIdle(); }) {
  ++resources_.sessions;
}

Session::~Session() {
  Close();
  for (memory::Pool* pool : resources_.places.OpenPools()) pool->DropCachedOf(&account_);
  --resources_.sessions;
}

Clock::duration Session::time_without_batches() const {
  return turns_ > 0 ? Clock::duration::zero() : Clock::now() - last_turn_.load();
}

bool Session::Owes() { return turns_ > 0 || completions_.owing() || transfers_.Owes(); }

void Session::Cancel() {
  if (counted_.exchange(false)) tenant_.sessions().Give(1);
  // These two first, so that nothing which a cancelled kernel leaves behind can get out.
  completions_.Cancel();
  transfers_.Cancel();
  state_->engine.queues().Cancel();
}

void Session::Close() {
  std::call_once(closed_, [this] {
    Cancel();
    idle_timer_.Stop();
    const std::lock_guard lock(mutex_);
    interpreter_.reset();
    state_.reset();
  });
}

void Session::OnIdle() {
  // A turn that holds the lock touches the timer when it ends.
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock || completions_.cancelled()) return;
  if (transfers_.uploading()) {
    idle_timer_.Touch();
  } else {
    state_->engine.StartBacklog();
  }
}

}  // namespace arrayd::session
