#include "client/src/transport/watcher.h"

namespace arrayd::client {

constexpr std::chrono::milliseconds kIdlePoll{1};

void Watch(Lock& lock, Link& link, const Replies& replies, Resumer& resumer) {
  const auto needed = [&] { return replies.any_unattended(); };
  const auto broken = [&] { return !link.stream().open(); };
  for (Clock::time_point start = Clock::now(); !link.failed();) {
    const Clock::time_point end = start + link.keepalive().period();
    while (link.attention().wait_until(lock, end, [&] { return needed() || broken(); }) &&
           !broken() && Clock::now() < end) {
      link.poller().Await(lock, [&] { return !needed() || broken(); }, end);
    }
    // Nobody may be reading, and an unread answer must not pass for silence.
    if (!link.keepalive().heard()) link.poller().Await(lock, broken, Clock::now() + kIdlePoll);
    // The daemon's pings come by the channel.
    if (link.stream().has_rings()) link.poller().TendChannel(lock);
    if (broken()) {
      resumer.Reconnect(lock);
      start = Clock::now();
      continue;
    }

    const Clock::time_point now = Clock::now();
    const bool answer_owed =
        !replies.empty() || !link.stream().all_written() || link.stream().has_backlog();
    const Keepalive::Verdict verdict = link.keepalive().Judge(now - start, answer_owed);
    start = now;
    if (verdict == Keepalive::Verdict::kSilent) {
      // On a Unix socket, no network can be to blame.
      const absl::Status silence = Silence(link.keepalive().limit());
      link.endpoint().is_unix() ? link.Lose(silence) : resumer.OnSessionCallEnded(silence);
    } else if (verdict == Keepalive::Verdict::kProbe) {
      link.channel().Start(
          MakeProbe([&link](bool answered) { link.keepalive().ProbeFinished(answered); }));
    }
  }
}

}  // namespace arrayd::client
