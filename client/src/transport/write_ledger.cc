#include "client/src/transport/write_ledger.h"

#include <cstdio>
#include <new>

namespace arrayd::client {

void WriteLedger::Settle(Lock& lock) {
  bool settled = false;
  try {
    // A daemon that was lost earlier has taken the session's arrays with it.
    settled = link_.failed() || AwaitAll(lock);
    replies_.unseen().Print();
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): it is told below.
  }
  if (settled) return;
  std::fprintf(stderr, "arrayd: the daemon at %s did not confirm this session's last writes\n",
               link_.address().c_str());
}

bool WriteLedger::AwaitAll(Lock& lock) {
  const auto is_upload = [](const Reply& reply) {
    return !reply.destination && reply.transit.total_bytes > 0 && !reply.transit.withdrawn;
  };
  for (const ReplyPtr& upload : replies_.Matching(is_upload)) {
    if (!Await(lock, *upload)) return false;
  }
  // Each answer reports one array's failures. The count ends this though other threads write on.
  const uint64_t count = sent_;
  for (uint64_t asked = confirmed_; asked < count; ++asked) {
    const ReplyPtr reply = replies_.Expect(/*stream=*/0);
    batcher_.Add({.action = model::action::Wait{.writes_only = true}, .completion = reply->id});
    if (!Await(lock, *reply)) return false;
    if (!reply->completion.write_failed) break;
  }
  Confirm(count);
  return true;
}

// Long work is waited for, as the watcher notices silence. A broken connection gets only as long as
// a new one would, and not the whole grace period.
bool WriteLedger::Await(Lock& lock, const Reply& reply) {
  const SessionStream& stream = link_.stream();
  batcher_.SendAll();
  while (!reply.done) {
    link_.poller().Await(lock, [&] { return reply.done || !stream.open(); });
    if (!link_.poller().Await(
            lock, [&] { return reply.done || stream.open(); },
            Clock::now() + link_.options().connect_timeout)) {
      return false;
    }
  }
  return !link_.failed();
}

}  // namespace arrayd::client
