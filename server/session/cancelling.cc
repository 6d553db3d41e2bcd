#include "server/session/cancelling.h"

#include <algorithm>
#include <utility>

#include "proto/model/error.h"
#include "server/session/actions.h"

namespace arrayd::session {
namespace {

namespace action = model::action;

constexpr size_t kMaxAbandoned = 4096;

const model::Operation& IdleWork() {
  static const model::Operation operation{.action = action::Wait{}};
  return operation;
}

}  // namespace

Cancelling::Scope::Scope(Cancelling& cancelling, const model::Operation* operation)
    : cancelling_(cancelling) {
  cancelling.current_ = operation != nullptr ? operation : &IdleWork();
  if (!cancelling.attention_) return;
  const std::lock_guard lock(cancelling.mutex_);
  if (cancelling.due_) cancelling.StopAll();
  if (cancelling.has_stopped_all_) cancelling.Settle();
  if (operation == nullptr) return;
  is_forsaken_ = cancelling.IsPointless(*operation);
  if (cancelling.batch_ <= cancelling.through_) cancelling.engine_.queues().Interrupt();
}

Cancelling::Scope::~Scope() {
  const model::Operation& operation = *cancelling_.current_.exchange(nullptr);
  if (!cancelling_.attention_) return;
  {
    const std::lock_guard lock(cancelling_.mutex_);
    if (cancelling_.engine_.queues().interrupted()) cancelling_.Settle();
    std::set<uint64_t>& abandoned = cancelling_.forsaken_.completions;
    if (abandoned.contains(operation.completion)) {
      cancelling_.answers_.Revoke([&](uint64_t id) { return id == operation.completion; });
    }
    abandoned.erase(abandoned.begin(), abandoned.upper_bound(operation.completion));
  }
  cancelling_.answers_.SendRevoked();
}

void Cancelling::AttendToRequests() {
  {
    const std::lock_guard lock(mutex_);
    if (due_) {
      StopAll();
      Settle();
    } else if (batch_ <= through_) {
      engine_.FailUnstarted();
    }
    attention_ = batch_ < through_ || !forsaken_.handles.empty() || !forsaken_.completions.empty();
  }
  answers_.SendRevoked();
}

absl::Status Cancelling::CheckWanted() {
  const std::lock_guard lock(mutex_);
  if (forsaken_.completions.contains(current_.load()->completion)) return engine::Cancelled();
  return engine_.queues().CheckWanted();
}

absl::Status Cancelling::Await(const schedule::Events& ends, absl::FunctionRef<void()> on_news) {
  for (const auto& end : ends) {
    while (!end->Ready()) {
      has_news_ = false;
      ARRAYD_RETURN_IF_ERROR(CheckWanted());
      on_news();
      if (end->WaitUnless(has_news_)) break;
    }
  }
  return CheckWanted();
}

std::vector<model::Handle> Cancelling::ForsakenHandles() {
  const std::lock_guard lock(mutex_);
  return {forsaken_.handles.begin(), forsaken_.handles.end()};
}

void Cancelling::Cancel(uint64_t through) {
  {
    const std::lock_guard lock(mutex_);
    through_ = std::max({through_, through, batch_.load()});
    due_ = true;
    attention_ = true;
    if (current_ != nullptr) StopAll();
  }
  answers_.SendRevoked();
}

void Cancelling::Abandon(std::span<const uint64_t> completions) {
  {
    const std::lock_guard lock(mutex_);
    for (const uint64_t id : completions) {
      if (id != 0) forsaken_.completions.insert(id);
      if (forsaken_.completions.size() > kMaxAbandoned)
        forsaken_.completions.erase(forsaken_.completions.begin());
    }
    attention_ = has_news_ = true;
    answers_.Revoke([&](uint64_t id) { return forsaken_.completions.contains(id); });
  }
  answers_.SendRevoked();
}

void Cancelling::LookAhead(absl::FunctionRef<void(ForsakenSearch&)> search) {
  std::unique_lock lock(mutex_);
  ForsakenSearch coming(forsaken_);
  lock.unlock();
  search(coming);
  Forsaken found = std::move(coming).Finish();
  lock.lock();
  forsaken_.handles = std::move(found.handles);
  if (forsaken_.handles.empty()) return;
  attention_ = has_news_ = true;
  const model::Operation* operation = current_;
  if (operation == nullptr) return;
  if (IsPointless(*operation)) {
    engine_.queues().Interrupt();
    engine_.errands().StopCurrent();
  }
}

void Cancelling::CatchUp() {
  const std::lock_guard lock(mutex_);
  forsaken_.handles.clear();
}

void Cancelling::StopAll() {
  engine_.queues().Interrupt();
  answers_.Revoke([](uint64_t /*id*/) { return true; });
  engine_.errands().StopAll();
  has_stopped_all_ = has_news_ = true;
  due_ = false;
}

void Cancelling::Settle() {
  engine_.FailStopped();
  if (std::exchange(has_stopped_all_, false)) engine_.FailUnstarted();
  engine_.queues().Resume();
}

bool Cancelling::IsPointless(const model::Operation& operation) const {
  if (forsaken_.Covers(operation)) return true;
  // It starts whatever is pending, for nobody who waits, and some of that may be forsaken. What is
  // still held stays pending, and starts again later.
  return !forsaken_.handles.empty() && IsOneOf<action::Wait>(operation.action) &&
         (&operation == &IdleWork() || forsaken_.completions.contains(operation.completion)) &&
         operation.operands.empty();
}

}  // namespace arrayd::session
