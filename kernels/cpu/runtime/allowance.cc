#include "kernels/cpu/runtime/allowance.h"

#include <chrono>
#include <condition_variable>
#include <mutex>

#include "absl/container/flat_hash_map.h"
#include "kernels/cpu/runtime/scratch.h"

namespace arrayd::kernels::cpu {
namespace {

// Nothing announces a cancellation.
constexpr std::chrono::milliseconds kPollInterval{10};

struct Ledger {
  static Ledger& OfProcess() {
    static auto* const ledger = new Ledger;
    return *ledger;
  }

  std::mutex mutex;
  std::condition_variable returned;
  absl::flat_hash_map<const Share*, int64_t> held;
};

thread_local int held_by_this_thread = 0;

}  // namespace

Allowance::Allowance(const Crew& crew, int64_t bytes)
    : share_(crew.share), bytes_(crew.pool != nullptr && bytes > Scratch::kOwnBytes ? bytes : 0) {
  if (bytes_ == 0) return;
  Ledger& ledger = Ledger::OfProcess();
  std::unique_lock lock(ledger.mutex);
  const auto fits = [&] {
    const auto found = ledger.held.find(&share_);
    return found == ledger.held.end() || found->second + bytes_ <= kMostBytes;
  };
  while (held_by_this_thread == 0 && !fits() && !crew.cancelled) {
    ledger.returned.wait_for(lock, kPollInterval);
  }
  ledger.held[&share_] += bytes_;
  ++held_by_this_thread;
}

Allowance::~Allowance() {
  if (bytes_ == 0) return;
  --held_by_this_thread;
  Ledger& ledger = Ledger::OfProcess();
  const std::lock_guard lock(ledger.mutex);
  int64_t& held = ledger.held[&share_];
  held -= bytes_;
  if (held == 0) ledger.held.erase(&share_);
  ledger.returned.notify_all();
}

}  // namespace arrayd::kernels::cpu
