#include "server/schedule/precedence.h"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <vector>

#include "proto/model/error.h"

namespace arrayd::schedule {
namespace {

// Only for noticing a cancellation.
constexpr std::chrono::milliseconds kPollInterval{10};

struct Line {
  std::mutex mutex;
  std::condition_variable shortened;
  std::vector<const Precedence*> members;
};

Line& TheLine() {
  static Line line;
  return line;
}

bool AnyPublished(Precedence::Blocks blocks) {
  return std::ranges::any_of(blocks, &memory::Block::published);
}

}  // namespace

Precedence::Precedence(Blocks reads, Blocks writes)
    : reads_(reads), writes_(writes), in_line_(AnyPublished(reads) || AnyPublished(writes)) {
  if (!in_line_) return;
  Line& line = TheLine();
  const std::lock_guard lock(line.mutex);
  line.members.push_back(this);
}

Precedence::~Precedence() {
  if (!in_line_) return;
  Line& line = TheLine();
  const std::lock_guard lock(line.mutex);
  std::erase(line.members, this);
  line.shortened.notify_all();
}

absl::Status Precedence::Await(const memory::Requester& requester) const {
  if (!in_line_) return absl::OkStatus();
  Line& line = TheLine();
  std::unique_lock lock(line.mutex);
  while (std::any_of(line.members.begin(), std::ranges::find(line.members, this),
                     [&](const Precedence* earlier) { return ConflictsWith(*earlier); })) {
    ARRAYD_RETURN_IF_ERROR(requester.CheckWanted());
    line.shortened.wait_for(lock, kPollInterval);
  }
  return absl::OkStatus();
}

bool Precedence::Writes(Blocks blocks) const {
  return std::ranges::find_first_of(writes_, blocks) != writes_.end();
}

bool Precedence::ConflictsWith(const Precedence& other) const {
  return Writes(other.reads_) || Writes(other.writes_) || other.Writes(reads_);
}

}  // namespace arrayd::schedule
