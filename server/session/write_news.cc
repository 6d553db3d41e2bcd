#include "server/session/write_news.h"

#include "proto/model/array_identity.h"

namespace arrayd::session {

std::shared_ptr<void> WriteNews::Follow(memory::NamedBuffer& buffer) const {
  return buffer.Watch([untold = untold_, &buffer] {
    const std::lock_guard lock(untold->mutex);
    untold->writes[buffer.identity().buffer] = buffer.writes();
    untold->is_due = true;
  });
}

void WriteNews::Deliver(model::Completion& completion, absl::FunctionRef<void()> send) {
  // About 200 KiB, which leaves a message room for the answer itself.
  constexpr size_t kMostAtOnce = 4096;
  // Counters show no elements, and a client would take the news for more of them.
  const bool has_counters =
      !completion.stats.empty() && completion.stats.begin()->first != model::kWritesPendingKey;
  if (has_counters) return send();
  const std::lock_guard delivering(delivering_);
  std::unique_lock lock(untold_->mutex);
  auto& writes = untold_->writes;
  for (auto next = writes.begin(); next != writes.end() && completion.stats.size() < kMostAtOnce;) {
    completion.stats.emplace(model::WritesKey(next->first), next->second);
    writes.erase(next++);
  }
  // A client that is slow to read must hold up no writer.
  lock.unlock();
  send();
  lock.lock();
  untold_->is_due = !writes.empty();
}

}  // namespace arrayd::session
