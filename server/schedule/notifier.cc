#include "server/schedule/notifier.h"

#include <algorithm>
#include <utility>

#include "proto/model/threads.h"

namespace arrayd::schedule {
namespace {

constexpr int64_t kMaxWaitingBytes = 64 << 20;
// Roughly what an entry and its events cost by themselves.
constexpr int64_t kEntryBytes = 512;

}  // namespace

void Notifier::Entry::Run() const {
  absl::Status status;
  for (const auto& event : events) status.Update(event->Wait());
  callback(std::move(status));
}

Notifier::~Notifier() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_all();
  if (thread_.joinable()) thread_.join();
}

void Notifier::After(Events events, Callback callback, int64_t held_bytes) {
  Entry entry{std::move(events), std::move(callback), kEntryBytes + held_bytes};
  // While earlier ones wait, the device is too far behind for polling to pay.
  const auto ready = unanswered_ == 0 ? &kernels::Event::ReadySoon : &kernels::Event::Ready;
  if (std::ranges::all_of(entry.events, std::mem_fn(ready))) {
    entry.Run();
    return;
  }
  std::unique_lock lock(mutex_);
  if (!thread_.joinable()) {
    absl::Status started = model::StartThread(thread_, "an answer", [this] { Serve(); });
    if (!started.ok()) {
      lock.unlock();
      if (fallback_ == WithoutThread::kWaitHere) return entry.Run();
      return entry.callback(std::move(started));
    }
  }
  changed_.wait(lock, [&] { return waiting_bytes_ < kMaxWaitingBytes; });
  waiting_bytes_ += entry.bytes;
  ++unanswered_;
  entries_.push_back(std::move(entry));
  lock.unlock();
  changed_.notify_all();
}

void Notifier::Serve() {
  while (true) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return stopping_ || !entries_.empty(); });
    if (entries_.empty()) return;
    const Entry entry = std::move(entries_.front());
    entries_.pop_front();
    waiting_bytes_ -= entry.bytes;
    lock.unlock();
    changed_.notify_all();
    entry.Run();
    --unanswered_;
  }
}

}  // namespace arrayd::schedule
