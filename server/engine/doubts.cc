#include "server/engine/doubts.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "proto/model/error.h"

namespace arrayd::engine {

struct Doubts::FailedWrite {
  absl::Status error;
  uint64_t buffer = 0;
  int64_t count = 1;  // With later ones that there was no room to list.
  bool reported = false;
};

struct Doubt {
  // While it is open: what it depends on. For a write, these are the target's and the operands'.
  DoubtPtr first;
  DoubtPtr second;
  uint64_t written_buffer = 0;
  int stream = 0;
  schedule::Queue::Readback readback;
  Doubts::Describer describe;
  std::shared_ptr<const kernels::Errand> writer;
  // Its own word, or one that sums up those of `first` and `second`.
  std::weak_ptr<plan::Node> word;
  uint64_t limit = 1;

  bool settled = false;
  absl::Status spoiled;
  std::vector<std::shared_ptr<Doubts::FailedWrite>> failed_writes;
};

namespace {

// A session that is this far ahead of its device waits for it.
constexpr size_t kMaxOpen = 512;
// Further failed writes are counted, with the last one listed.
constexpr size_t kMaxListedPerDoubt = 64;
constexpr size_t kMaxListedPerSession = 1024;

bool IsOpen(const DoubtPtr& doubt) { return doubt != nullptr && !doubt->settled; }

bool IsClear(const DoubtPtr& doubt) {
  return doubt == nullptr ||
         (doubt->settled && doubt->spoiled.ok() &&
          std::ranges::all_of(doubt->failed_writes, &Doubts::FailedWrite::reported));
}

// Visits each open doubt once, starting with `next`, to which `visit` may add.
template <class Visit>
void WalkOpen(std::vector<Doubt*> next, Visit visit) {
  absl::flat_hash_set<const Doubt*> seen;
  while (!next.empty()) {
    Doubt* doubt = next.back();
    next.pop_back();
    if (doubt != nullptr && !doubt->settled && seen.insert(doubt).second) visit(*doubt, next);
  }
}

void AddEventsBehind(std::vector<Doubt*> roots, schedule::Events& events) {
  WalkOpen(std::move(roots), [&](const Doubt& doubt, std::vector<Doubt*>& next) {
    if (doubt.readback.filled != nullptr) events.push_back(doubt.readback.filled);
    next.insert(next.end(), {doubt.first.get(), doubt.second.get()});
  });
}

}  // namespace

DoubtPtr Doubts::Check(StatusWord word, schedule::Queue::Readback readback, Describer describe,
                       std::shared_ptr<const kernels::Errand> writer) {
  DoubtPtr doubt = Add(std::make_shared<Doubt>(Doubt{.readback = std::move(readback),
                                                     .describe = std::move(describe),
                                                     .writer = std::move(writer),
                                                     .limit = word.limit}));
  if (doubt != nullptr) Summarize(doubt, std::move(word));
  return doubt;
}

DoubtPtr Doubts::Spoiled(absl::Status error) {
  return std::make_shared<Doubt>(Doubt{.settled = true, .spoiled = std::move(error)});
}

DoubtPtr Doubts::MergeAny(DoubtPtr a, DoubtPtr b) {
  {
    const std::lock_guard lock(mutex_);
    if (IsClear(a)) return IsClear(b) ? nullptr : b;
    const bool includes = a->first == b || (a->second == b && a->written_buffer == 0);
    if (a == b || IsClear(b) || includes) return a;
  }
  return Add(std::make_shared<Doubt>(Doubt{.first = std::move(a), .second = std::move(b)}));
}

DoubtPtr Doubts::AfterWrite(DoubtPtr target, DoubtPtr operands, uint64_t buffer, int stream) {
  if (operands == nullptr || operands == target) return target;
  return Add(std::make_shared<Doubt>(Doubt{.first = std::move(target),
                                           .second = std::move(operands),
                                           .written_buffer = buffer,
                                           .stream = stream}));
}

absl::StatusOr<std::vector<StatusWord>> Doubts::OpenWords(const DoubtPtr& doubt) {
  std::vector<StatusWord> words;
  const std::lock_guard lock(mutex_);
  absl::Status known = doubt->spoiled;
  WalkOpen({doubt.get()}, [&](const Doubt& open, std::vector<Doubt*>& next) {
    if (plan::NodePtr word = open.word.lock())
      return words.push_back({std::move(word), open.limit});
    // A write's operands cannot spoil its target.
    for (Doubt* cause :
         {open.first.get(), open.written_buffer == 0 ? open.second.get() : nullptr}) {
      if (cause != nullptr) known.Update(cause->spoiled);
      next.push_back(cause);
    }
  });
  ARRAYD_RETURN_IF_ERROR(known);
  return words;
}

void Doubts::Summarize(const DoubtPtr& doubt, StatusWord word) {
  const std::lock_guard lock(mutex_);
  if (doubt->settled || !doubt->word.expired()) return;
  doubt->word = word.node;
  doubt->limit = word.limit;
  words_.emplace_back(doubt, std::move(word.node));
}

void Doubts::AddEvents(const DoubtPtr& doubt, schedule::Events& events) {
  const std::lock_guard lock(mutex_);
  AddEventsBehind({doubt.get()}, events);
}

void Doubts::AddEventsOfWrites(absl::FunctionRef<bool(int stream)> chosen,
                               schedule::Events& events) {
  const std::lock_guard lock(mutex_);
  std::vector<Doubt*> writes;
  for (const DoubtPtr& doubt : open_) {
    if (doubt->written_buffer != 0 && chosen(doubt->stream)) {
      writes.push_back(doubt.get());
    }
  }
  AddEventsBehind(std::move(writes), events);
}

Verdict Doubts::Judge(const DoubtPtr& doubt) {
  const std::lock_guard lock(mutex_);
  if (!doubt->settled) SettleAll();
  if (!doubt->spoiled.ok()) return {doubt->spoiled};
  return Report(doubt->failed_writes);
}

Verdict Doubts::JudgeWrites() {
  const std::lock_guard lock(mutex_);
  SettleAll();
  return Report(unreported_);
}

void Doubts::Tidy() {
  const std::lock_guard lock(mutex_);
  while (!open_.empty() && TrySettle(*open_.front())) open_.pop_front();
  while (!words_.empty() && words_.front().first->settled) words_.pop_front();
}

std::vector<std::weak_ptr<const void>> Doubts::UnwantedWords() {
  const std::lock_guard lock(mutex_);
  // The references that give nobody a way to ask: this class's own, and those of unwanted doubts.
  absl::flat_hash_map<const Doubt*, int64_t> idle;
  for (const auto& [doubt, word] : words_) ++idle[doubt.get()];
  absl::flat_hash_set<const Doubt*> unwanted;
  for (auto next = open_.rbegin(); next != open_.rend(); ++next) {
    const DoubtPtr& doubt = *next;
    if (doubt->written_buffer != 0 || doubt.use_count() > 1 + idle[doubt.get()]) continue;
    unwanted.insert(doubt.get());
    ++idle[doubt->first.get()];
    ++idle[doubt->second.get()];
  }
  std::vector<std::weak_ptr<const void>> words;
  for (const auto& [doubt, word] : words_) {
    if (unwanted.contains(doubt.get()) && word.use_count() == 1) words.emplace_back(word);
  }
  return words;
}

DoubtPtr Doubts::Add(DoubtPtr doubt) {
  std::unique_lock lock(mutex_);
  if (TrySettle(*doubt)) return IsClear(doubt) ? nullptr : doubt;
  open_.push_back(doubt);
  while (open_.size() > kMaxOpen) {
    if (TrySettle(*open_.front())) {
      open_.pop_front();
      continue;
    }
    const std::shared_ptr<const kernels::Event> oldest = open_.front()->readback.filled;
    lock.unlock();
    if (!oldest->WaitUnless(*interrupted_)) break;
    lock.lock();
  }
  return doubt;
}

bool Doubts::TrySettle(Doubt& doubt) {
  if (doubt.settled) return true;
  if (IsOpen(doubt.first) || IsOpen(doubt.second)) return false;
  if (const auto& filled = doubt.readback.filled) {
    if (!filled->Ready()) return false;
    // The word of a stopped kernel is another tenant's bytes.
    doubt.spoiled = doubt.writer && doubt.writer->stopped() ? kernels::Cancelled() : filled->Wait();
    uint64_t word = 0;
    std::memcpy(&word, doubt.readback.bytes.get(), sizeof(word));
    if (doubt.spoiled.ok() && word >= doubt.limit) doubt.spoiled = doubt.describe(word);
  }
  for (const Doubt* cause : {doubt.first.get(), doubt.second.get()}) {
    if (cause == nullptr) continue;
    if (doubt.written_buffer != 0 && cause == doubt.second.get()) {
      // The operands' own failed writes are no fault of this one.
      if (!cause->spoiled.ok() && doubt.spoiled.ok()) NoteFailedWrite(doubt, cause->spoiled);
      continue;
    }
    doubt.spoiled.Update(cause->spoiled);
    for (const auto& write : cause->failed_writes) {
      FailedWrites& own = doubt.failed_writes;
      if (write->reported || own.size() == kMaxListedPerDoubt) continue;
      if (std::ranges::find(own, write) == own.end()) own.push_back(write);
    }
  }
  doubt.settled = true;
  doubt.first = doubt.second = nullptr;
  doubt.readback = {};
  return true;
}

void Doubts::NoteFailedWrite(Doubt& doubt, const absl::Status& error) {
  if (doubt.failed_writes.size() == kMaxListedPerDoubt) {
    ++doubt.failed_writes.back()->count;
    return;
  }
  const auto write = std::make_shared<FailedWrite>(FailedWrite{error, doubt.written_buffer});
  doubt.failed_writes.push_back(write);
  std::erase_if(unreported_, [](const auto& earlier) { return earlier->reported; });
  if (unreported_.size() < kMaxListedPerSession) {
    unreported_.push_back(write);
  } else {
    ++unreported_.back()->count;
  }
}

void Doubts::SettleAll() {
  if (open_.empty()) return;
  std::deque<DoubtPtr> still_open;
  for (DoubtPtr& doubt : open_) {
    if (!TrySettle(*doubt)) still_open.push_back(std::move(doubt));
  }
  open_ = std::move(still_open);
}

Verdict Doubts::Report(const FailedWrites& writes) {
  const FailedWrite* first = nullptr;
  const FailedWrite* last = nullptr;
  int64_t count = 0;
  for (const auto& write : writes) {
    if (write->reported || (first != nullptr && write->buffer != first->buffer)) continue;
    if (first == nullptr) first = write.get();
    last = write.get();
    count += write->count;
    write->reported = true;
  }
  if (first == nullptr) return {};
  if (count == 1) return {first->error, true};
  return {model::Error(model::KindOf(first->error), first->error.code(),
                       fmt::format("{} (the first of {} failed writes; a later one: {})",
                                   std::string(first->error.message()), count,
                                   std::string(last->error.message()))),
          true};
}

}  // namespace arrayd::engine
