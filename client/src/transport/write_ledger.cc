#include "client/src/transport/write_ledger.h"

#include <cstdio>
#include <new>

#include "absl/cleanup/cleanup.h"
#include "client/src/transport/patience.h"

namespace arrayd::client {

void WriteLedger::Settle(Lock& lock, Meanwhile meanwhile) {
  bool settled = false;
  const absl::Cleanup tell = [&] {
    if (settled) return;
    Confirm(sent_);  // A destructor that runs after the exit's handler need not wait again.
    std::fprintf(stderr, "arrayd: the daemon at %s did not confirm this session's last writes\n",
                 link_.address().c_str());
  };
  try {
    // A daemon that was lost earlier has taken the session's arrays with it.
    settled = link_.failed() || AwaitAll(lock, meanwhile);
    replies_.unseen().Print();
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): `tell` says so.
  }
}

bool WriteLedger::AwaitAll(Lock& lock, Meanwhile meanwhile) {
  const auto is_upload = [](const Reply& reply) {
    return !reply.destination && reply.transit.total_bytes > 0 && !reply.transit.withdrawn;
  };
  for (const ReplyPtr& upload : replies_.Matching(is_upload)) {
    if (!Await(lock, *upload, kNever, meanwhile)) return false;
  }
  // Private writes end with the session, so only their failures matter. The question may be stuck
  // behind a computation that was abandoned, and they are not worth waiting that out.
  constexpr std::chrono::seconds kPatienceWithPrivateWrites{3};
  const Clock::time_point deadline =
      last_seen_by_others_ > confirmed_ ? kNever : Clock::now() + kPatienceWithPrivateWrites;
  // Each answer reports one array's failures. The count ends this though other threads write on.
  const uint64_t count = sent_;
  for (uint64_t asked = confirmed_; asked < count; ++asked) {
    const ReplyPtr reply = replies_.Expect(/*stream=*/0);
    batcher_.Add({.action = model::action::Wait{.writes_only = true}, .completion = reply->id});
    if (!Await(lock, *reply, deadline, meanwhile)) return false;
    if (!reply->completion.write_failed) break;
  }
  Confirm(count);
  return true;
}

// Long work is waited for, as the watcher notices silence. A broken connection gets only as long as
// a new one would, and not the whole grace period.
bool WriteLedger::Await(Lock& lock, const Reply& reply, Clock::time_point deadline,
                        Meanwhile meanwhile) {
  const SessionStream& stream = link_.stream();
  batcher_.SendAll();
  const auto done_or_broken = [&] { return reply.done || !stream.open(); };
  const auto done_or_open = [&] { return reply.done || stream.open(); };
  const auto await = [&](absl::FunctionRef<bool()> done, Clock::time_point until) {
    while (true) {
      const Clock::time_point pause = std::min(until, Clock::now() + Patience::kInterruptPeriod);
      if (link_.poller().Await(lock, done, pause)) return true;
      if (pause == until) return false;
      meanwhile();
    }
  };
  while (!reply.done) {
    if (!await(done_or_broken, deadline)) return false;
    const Clock::time_point given_up = Clock::now() + link_.options().connect_timeout;
    if (!await(done_or_open, std::min(given_up, deadline))) return false;
  }
  return !link_.failed();
}

}  // namespace arrayd::client
