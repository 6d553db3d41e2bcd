#include "server/engine/errands.h"

#include <algorithm>
#include <iterator>
#include <set>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "server/plan/effort.h"

namespace arrayd::engine {
namespace {

using kernels::Errand;

void Hold(std::vector<Errands::Holder>& holders, const Errands::Holder& holder) {
  while (!holders.empty() && holders.back().expired()) holders.pop_back();
  holders.push_back(holder);
}

bool AnyLives(const std::vector<Errands::Holder>& holders) {
  return !std::ranges::all_of(holders, &Errands::Holder::expired);
}

}  // namespace

Errands::Writing::Writing(Errands& errands, const plan::NodePtr& version,
                          std::weak_ptr<Buffer> target)
    : errands_(errands), version_(version), target_(std::move(target)) {
  errands_.writing_from_.store(errands_.next_number_, std::memory_order_relaxed);
}

Errands::Writing::~Writing() {
  if (errands_.any()) {
    // A new version takes over the memory of a copy.
    const auto last =
        version_->block() != nullptr ? version_->block()->last_write().event : nullptr;
    const std::lock_guard lock(errands_.mutex_);
    for (auto entry = errands_.entries_.rbegin();
         entry != errands_.entries_.rend() && entry->number >= errands_.writing_from_; ++entry) {
      if (!entry->is_write && entry->end != last) continue;
      entry->results.emplace_back(version_);
      entry->target = target_;
    }
  }
  errands_.writing_from_.store(kNoWrite, std::memory_order_release);
}

absl::StatusOr<memory::Fence> Errands::Submit(schedule::Queue& queue, const Uses& uses,
                                              absl::FunctionRef<absl::Status()> enqueue) {
  const auto reads = uses.blocks.first(uses.reads);
  const auto writes = uses.blocks.subspan(uses.reads);
  if (!queue.cancellable()) return queue.Submit(reads, writes, enqueue);

  Entry entry{.errand = std::make_shared<Errand>(
                  std::ranges::any_of(writes, &memory::Block::exposed) ? Errand::Kind::kAllOrNothing
                                                                       : Errand::Kind::kStoppable)};
  if (any()) {
    for (const memory::Block* block : uses.blocks) {
      if (const auto source = block->last_write().event) entry.sources.push_back(source.get());
    }
  }
  {
    const std::lock_guard lock(mutex_);
    if (queues_.interrupted()) return Cancelled();
    current_ = entry.errand;
  }
  absl::StatusOr<memory::Fence> end = queue.Submit(reads, writes, [&] {
    queue.stream().WorkFor(&entry.errand);
    absl::Status status = enqueue();
    queue.stream().WorkFor(nullptr);
    return status;
  });

  const std::lock_guard lock(mutex_);
  current_.reset();
  const bool stopped = entry.errand->stopped();
  // A stream shares in the errand for as long as it could still stop it.
  if (stopped ? entry.errand->begun() : end.ok() && entry.errand.use_count() > 1) {
    if (end.ok()) entry.end = end->event;
    entry.stream = uses.stream;
    entry.is_write = uses.is_write;
    entry.is_given = !uses.is_write && reads.empty() &&
                     std::ranges::all_of(uses.results, [](const plan::Node* result) {
                       return plan::IsGiven(*result);
                     });
    // Those of a launch that fails keep their recipes.
    if (!stopped) {
      for (plan::Node* result : uses.results) entry.results.push_back(result->weak_from_this());
    }
    Add(std::move(entry));
  }
  if (stopped) return Cancelled();
  return end;
}

void Errands::Keep(const schedule::Events& ends, const Holder& holder) {
  if (!any()) return;
  const std::lock_guard lock(mutex_);
  for (const auto& end : ends) {
    const auto entry = std::ranges::find(entries_.rbegin(), entries_.rend(), end, &Entry::end);
    if (entry != entries_.rend()) Hold(entry->readers, holder);
  }
}

void Errands::KeepStream(int stream, const Holder& event) {
  if (!any()) return;
  const std::lock_guard lock(mutex_);
  const auto last = std::ranges::find(entries_.rbegin(), entries_.rend(), stream, &Entry::stream);
  if (last != entries_.rend()) Hold(last->events, event);
}

std::shared_ptr<const Errand> Errands::WriterOf(const memory::Block& block) {
  if (!any()) return nullptr;
  const auto end = block.last_write().event;
  const std::lock_guard lock(mutex_);
  const auto entry = std::ranges::find(entries_.rbegin(), entries_.rend(), end, &Entry::end);
  return entry != entries_.rend() ? entry->errand : nullptr;
}

std::shared_ptr<const kernels::Event> Errands::EndOfPrivateWork(int stream) {
  if (!any()) return nullptr;
  const std::lock_guard lock(mutex_);
  const auto last = std::find_if(entries_.rbegin(), entries_.rend(), [&](const Entry& entry) {
    return entry.stream == stream && entry.errand->kind() == Errand::Kind::kStoppable;
  });
  return last != entries_.rend() ? last->end : nullptr;
}

schedule::Events Errands::EndsOfSharedWrites() {
  schedule::Events ends;
  if (!any()) return ends;
  const std::lock_guard lock(mutex_);
  for (const Entry& entry : entries_) {
    if (entry.errand->kind() == Errand::Kind::kAllOrNothing && entry.end != nullptr) {
      ends.push_back(entry.end);
    }
  }
  return ends;
}

bool Errands::StopUnwanted(absl::FunctionRef<std::vector<Holder>()> unwanted) {
  if (!any()) return false;
  const std::vector<Holder> listed = unwanted();
  const std::set<Holder, std::owner_less<>> gone(listed.begin(), listed.end());
  const auto lives = [&](const std::weak_ptr<plan::Node>& value) {
    return !value.expired() && !gone.contains(value);
  };

  const std::lock_guard lock(mutex_);
  ForgetEnded();
  const bool has_lasted = !entries_.empty() && entries_.front().seen;
  absl::flat_hash_set<const kernels::Event*> read;
  absl::flat_hash_set<int> awaited_streams;
  std::deque<Entry> wanted;
  // The latest first, so that a reader has stopped before its source does.
  for (; !entries_.empty(); entries_.pop_back()) {
    Entry& entry = entries_.back();
    entry.seen = true;
    if (AnyLives(entry.events)) awaited_streams.insert(entry.stream);
    if (has_lasted && entry.errand->kind() == Errand::Kind::kStoppable &&
        !entry.errand->stopped() && entry.number < writing_from_ &&
        !awaited_streams.contains(entry.stream) && !read.contains(entry.end.get()) &&
        !AnyLives(entry.readers) && std::ranges::none_of(entry.results, lives)) {
      entry.errand->Stop();
      continue;
    }
    read.insert(entry.sources.begin(), entry.sources.end());
    wanted.push_front(std::move(entry));
  }
  entries_ = std::move(wanted);
  queues_.NoteStopped();
  return any_ = !entries_.empty();
}

void Errands::StopCurrent() {
  const std::lock_guard lock(mutex_);
  if (current_ != nullptr && current_->Stop()) queues_.NoteStopped();
}

void Errands::StopAll() {
  const std::lock_guard lock(mutex_);
  if (current_ != nullptr) current_->Stop();
  for (auto entry = entries_.rbegin(); entry != entries_.rend(); ++entry) {
    if (!entry->is_given && !entry->errand->stopped() && !entry->end->Ready())
      entry->errand->Stop();
  }
  queues_.NoteStopped();
}

Errands::Damage Errands::TakeDamage() {
  Damage damage;
  const std::lock_guard lock(mutex_);
  std::erase_if(entries_, [&](const Entry& entry) {
    if (!entry.errand->stopped()) return false;
    const bool has_changed_nothing =
        entry.errand->kind() == Errand::Kind::kAllOrNothing && entry.is_write;
    if (has_changed_nothing) damage.unwritten.push_back(entry.target.lock());
    for (const auto& result : entry.results) {
      const plan::NodePtr value = result.lock();
      if (value == nullptr) continue;
      if (has_changed_nothing && &result == &entry.results.back()) {
        // What has been made of the buffer since would lack the write.
        std::ranges::move(plan::Dependents(*value), std::back_inserter(damage.unfinished));
      } else {
        damage.unfinished.push_back(value);
      }
    }
    return true;
  });
  return damage;
}

void Errands::Add(Entry entry) {
  constexpr size_t kSlack = 16;
  if (entries_.size() >= 2 * size_after_pruning_ + kSlack) ForgetEnded();
  entry.number = next_number_++;
  entries_.push_back(std::move(entry));
  any_.store(true, std::memory_order_relaxed);
}

void Errands::ForgetEnded() {
  std::erase_if(entries_,
                [](const Entry& entry) { return !entry.errand->stopped() && entry.end->Ready(); });
  size_after_pruning_ = entries_.size();
}

}  // namespace arrayd::engine
