#include "server/session/session.h"

#include <fmt/core.h>

#include <thread>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "proto/model/error.h"
#include "server/engine/recorder.h"

namespace arrayd::session {

using Clock = std::chrono::steady_clock;

namespace {

// A loop of small steps ends a batch far more often.
constexpr std::chrono::milliseconds kLongBatch{5};
constexpr std::chrono::milliseconds kCancellingPoll{1};

absl::StatusOr<tenant::Homes::Home> ChooseHome(Resources& resources, tenant::Tenant& tenant,
                                               std::string_view device) {
  const auto named_bytes = [&] {
    std::vector<tenant::Homes::NamedBytes> bytes(resources.places.size());
    for (const model::NamedArray& array : resources.catalog.All()) {
      if (array.owner == tenant.name()) bytes[array.device].own += array.buffer_bytes;
      bytes[array.device].everyones += array.buffer_bytes;
    }
    return bytes;
  };
  return resources.homes.Choose(tenant, {device, resources.spreads_tenants, named_bytes});
}

}  // namespace

Session::Turn::~Turn() {
  if (session_.state_) session_.state_->cancelling.Attend();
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
  session_.state_->cancelling.BeginBatch(next);
  session_.state_->answers.BeginBatch();
  return true;
}

absl::StatusOr<std::shared_ptr<Session>> Session::Open(Resources& resources, tenant::Tenant& tenant,
                                                       Completions::Sink sink, bool resumable,
                                                       std::optional<std::string_view> device) {
  ARRAYD_RETURN_IF_ERROR(tenant.sessions().Take(1));
  absl::Cleanup give_back = [&] { tenant.sessions().Give(1); };
  tenant::Homes::Home home;
  if (device) {
    ARRAYD_ASSIGN_OR_RETURN(home, ChooseHome(resources, tenant, *device));
  }
  std::shared_ptr<Session> session(
      new Session(resources, tenant, std::move(sink), resumable, std::move(home)));
  std::move(give_back).Cancel();
  ARRAYD_RETURN_IF_ERROR(session->state_->engine.queues().Open().status());
  return session;
}

Session::Session(Resources& resources, tenant::Tenant& tenant, Completions::Sink sink,
                 bool resumable, tenant::Homes::Home home)
    : resources_(resources),
      tenant_(tenant),
      number_(++resources.last_session_number),
      home_(std::move(home)),
      meter_(tenant.activity()),
      account_(tenant.memory()),
      completions_(std::move(sink)),
      transfers_(resources.timeout + std::chrono::ceil<std::chrono::seconds>(
                                         resumable ? resources.grace : std::chrono::milliseconds()),
                 resumable),
      last_turn_(Clock::now()),
      state_(new State{resources, tenant, account_, transfers_, completions_, counts(), number_,
                       this->home()}),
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

void Session::CancelWork(uint64_t through, absl::FunctionRef<bool()> give_up) {
  std::unique_lock outside(outside_);
  if (!closing_) state_->cancelling.Cancel(through);
  while (!closing_ && state_->cancelling.is_due() && !give_up()) {
    if (const std::unique_lock lock(mutex_, std::try_to_lock); lock) {
      return state_->cancelling.Attend();
    }
    // Whoever has the turn is between long operations, and will attend to it.
    outside.unlock();
    std::this_thread::sleep_for(kCancellingPoll);
    outside.lock();
  }
}

void Session::Abandon(std::span<const uint64_t> completions) {
  const std::lock_guard outside(outside_);
  if (!closing_) state_->cancelling.Abandon(completions);
}

bool Session::StopUnwanted() {
  // Its holder may be waiting for a client that does not read.
  const std::unique_lock outside(outside_, std::try_to_lock);
  if (!outside) return true;
  if (closing_) return false;
  const bool is_held_up = turns_ > 0 && Clock::now() - last_turn_.load() > kLongBatch;
  if (std::exchange(was_held_up_, is_held_up) && is_held_up && look_) look_();
  return state_->engine.StopUnwanted();
}

void Session::WhenHeldUp(std::function<void()> look) {
  const std::lock_guard outside(outside_);
  look_ = std::move(look);
}

void Session::CatchUp() {
  const std::lock_guard outside(outside_);
  if (!closing_) state_->cancelling.CatchUp();
}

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
    {
      const std::lock_guard outside(outside_);
      closing_ = true;
    }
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
    StartBacklog();
  }
}

void Session::StartBacklog() {
  const Cancelling::Scope scope(state_->cancelling, nullptr);
  state_->engine.StartBacklog();
}

}  // namespace arrayd::session
