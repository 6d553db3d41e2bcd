#include "client/src/transport/unseen_failures.h"

#include <algorithm>
#include <cstdio>
#include <string>
#include <utility>

namespace arrayd::client {

void UnseenFailures::AddWrite(uint64_t reply, model::Handle buffer, absl::Status status) {
  const std::lock_guard lock(mutex_);
  entries_.push_back({reply, buffer, std::move(status)});
}

// One cause can reject thousands of operations, so the first few stand for the rest.
void UnseenFailures::AddGeneral(absl::Status status) {
  constexpr int kMost = 16;
  const std::lock_guard lock(mutex_);
  if (std::ranges::count(entries_, 0U, &Entry::reply) < kMost &&
      std::ranges::count(entries_, status, &Entry::status) == 0) {
    entries_.push_back({.status = std::move(status)});
  }
}

// A rejection also reaches whatever was computed from its result, and once is enough.
void UnseenFailures::MarkSeen(uint64_t reply, const absl::Status& status) {
  const std::lock_guard lock(mutex_);
  std::erase_if(entries_, [&](const Entry& entry) {
    if (entry.reply != 0) return entry.reply == reply;
    return status.message().find(entry.status.message()) != absl::string_view::npos;
  });
}

absl::Status UnseenFailures::TakeFor(model::Handle buffer, uint64_t reply) {
  return Take([=](const Entry& entry) {
    return entry.reply == 0 || (buffer != 0 && entry.buffer == buffer && entry.reply <= reply);
  });
}

absl::Status UnseenFailures::TakeAny() {
  return Take([](const Entry& /*entry*/) { return true; });
}

void UnseenFailures::Print() {
  const std::lock_guard lock(mutex_);
  for (; !entries_.empty(); entries_.pop_front()) {
    const Entry& entry = entries_.front();
    std::fprintf(stderr, "arrayd: %s, and the session ended before anything raised it: %s\n",
                 entry.reply != 0 ? "a write failed" : "there was an error",
                 std::string(entry.status.message()).c_str());
  }
}

absl::Status UnseenFailures::Take(absl::FunctionRef<bool(const Entry&)> wanted) {
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find_if(entries_, wanted);
  if (found == entries_.end()) return absl::OkStatus();
  absl::Status status = std::move(found->status);
  entries_.erase(found);
  return status;
}

}  // namespace arrayd::client
