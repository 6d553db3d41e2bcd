#include "server/schedule/queues.h"

#include <fmt/core.h>

#include <utility>

#include "proto/model/error.h"

namespace arrayd::schedule {
namespace {

// Each may cost two threads.
constexpr int kMaxOpened = 64;

}  // namespace

absl::StatusOr<int> Queues::Open() {
  if (!closed_.empty()) {
    const int number = closed_.front();
    closed_.pop_front();
    return number;
  }
  if (size() > kMaxOpened) {
    return model::Error(model::ErrorKind::kMemory,
                        fmt::format("a session can have {} streams open at once", kMaxOpened));
  }
  ARRAYD_ASSIGN_OR_RETURN(auto stream, device_.OpenStream());
  const std::lock_guard lock(growing_);
  if (cancelled_) stream->Cancel();
  queues_.push_back(std::make_unique<Queue>(std::move(stream)));
  return size() - 1;
}

void Queues::Cancel() {
  const std::lock_guard lock(growing_);
  cancelled_ = true;
  for (const auto& queue : queues_) queue->stream().Cancel();
}

}  // namespace arrayd::schedule
