#include "client/src/transport/resumer.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "client/src/transport/errors.h"
#include "client/src/transport/stream_socket.h"

namespace arrayd::client {
namespace {

using absl::StatusCode;
using model::ErrorKind;
using std::chrono::milliseconds;

constexpr milliseconds kShortestPause{5};
constexpr milliseconds kLongestPause{250};
constexpr milliseconds kShortestAttempt{1000};
// Where nothing listens the daemon is gone, unless a tunnel or a proxy is just restarting.
constexpr milliseconds kPatienceWithRefusals{3000};

// Whether a call may have failed only because its connection did. If the session has ended, the
// resume is how to learn why.
bool MayBeABreak(const absl::Status& status) {
  constexpr std::array kCodes = {StatusCode::kUnavailable, StatusCode::kCancelled,
                                 StatusCode::kUnknown, StatusCode::kInternal,
                                 StatusCode::kDeadlineExceeded};
  return model::KindOf(status) == ErrorKind::kConnection &&
         std::ranges::count(kCodes, status.code()) > 0;
}

}  // namespace

void Resumer::OnSessionCallEnded(const absl::Status& cause) {
  // Until the session opens no other thread wants the lock, so this may take its time.
  if (!link_.stream().welcomed()) {
    return link_.Lose(Diagnose(cause, link_.credentials(), link_.options().connect_timeout));
  }
  // A daemon at one of its limits may have room again once it has dropped the broken connection.
  const bool refused_for_now = !link_.stream().open() && absl::IsResourceExhausted(cause);
  if (link_.stream().resumable() && (MayBeABreak(cause) || refused_for_now))
    return Interrupt(cause);
  link_.Lose(absl::IsUnauthenticated(cause) ? WithStaleSecrets(cause) : cause);
}

bool Resumer::InterruptsTransfer(const absl::Status& cause) {
  // A call's token may be out of date, and a session that has ended is unknown to it.
  const bool stranger = absl::IsUnauthenticated(cause) ||
                        (absl::IsNotFound(cause) && model::KindOf(cause) == ErrorKind::kConnection);
  if (!link_.stream().resumable() || !(MayBeABreak(cause) || stranger)) return false;
  Interrupt(cause, /*of_transfer=*/true);
  return true;
}

void Resumer::Interrupt(const absl::Status& cause, bool of_transfer) {
  const bool was_open = link_.stream().open();
  interruption_ = cause;
  link_.channel().Abort();
  link_.stream().Break();
  transfers_.Suspend();
  if (was_open) NoteBreak(of_transfer);
  link_.keepalive().ProbeFinished(/*answered=*/false);
  link_.poller().WakeSatisfied();
  link_.attention().notify_one();
}

void Resumer::NoteBreak(bool of_transfer) {
  broken_at_ = Clock::now();
  const auto has_grown = [](uint64_t& mark, uint64_t now) {
    return std::exchange(mark, now) != now;
  };
  const bool stream_moved = has_grown(stream_headway_, link_.stream().headway());
  const bool transfers_moved = has_grown(transfers_headway_, transfers_.headway());
  auto load = replies_.empty() ? Setbacks::Load::kIdle : Setbacks::Load::kWaiting;
  if (!transfers_.empty() || !link_.stream().all_acknowledged()) load = Setbacks::Load::kCarrying;
  // Other threads' small work must not hide a transfer that is refused each time.
  setbacks_.NoteBreak(broken_at_ - opened_at_, load,
                      transfers_moved || (stream_moved && !of_transfer));
}

void Resumer::Reconnect(Lock& lock) {
  if (setbacks_.hopeless()) {
    return link_.Lose(
        Obstacle(fmt::format("{} connections in a row broke and made no progress ({})",
                             Setbacks::kMostStalls, std::string(interruption_.message())),
                 "If a proxy is in between, lift its limit on the size of a request's body, which "
                 "for nginx is `client_max_body_size 0`. Then connect again."));
  }
  const Clock::time_point since = broken_at_;
  milliseconds pause = std::min(setbacks_.pause(), link_.welcome().grace / 4);
  Clock::time_point last_unrefused = Clock::now() + pause;
  for (;; pause = std::clamp(2 * pause, kShortestPause, kLongestPause)) {
    if (link_.attention().wait_for(lock, pause, [this] { return link_.failed(); })) return;
    TryToResume(lock);
    // A connection that has broken already is another break, for the next call.
    if (link_.failed() || link_.stream().open() || broken_at_ != since) return;

    const bool refused = NothingListens(interruption_);
    const Clock::time_point now = Clock::now();
    if (!refused) last_unrefused = now;
    const bool grace_is_over = now - broken_at_ >= link_.welcome().grace;
    if (refused && (link_.endpoint().is_unix() || grace_is_over ||
                    now - last_unrefused >= kPatienceWithRefusals)) {
      return link_.Lose(model::Error(ErrorKind::kConnection,
                                     "nothing listens there, so it has stopped or is restarting"));
    }
    if (grace_is_over) return link_.Lose(Expiry());
  }
}

absl::Status Resumer::Expiry() const {
  const absl::Status expiry = model::Error(
      ErrorKind::kConnection, StatusCode::kNotFound,
      fmt::format("it expired after {} ms without a connection ({})", link_.welcome().grace.count(),
                  std::string(WithStaleSecrets(interruption_).message())));
  const std::optional<std::string> advice = AdviceOf(interruption_);
  return advice ? WithAdvice(expiry, *advice) : expiry;
}

absl::Status Resumer::WithStaleSecrets(const absl::Status& cause) const {
  if (reread_.ok()) return cause;
  return model::Error(model::KindOf(cause), cause.code(),
                      fmt::format("{}; a file could not be read again: {}",
                                  std::string(cause.message()), std::string(reread_.message())));
}

void Resumer::TryToResume(Lock& lock) {
  const auto left =
      std::chrono::ceil<milliseconds>(broken_at_ + link_.welcome().grace - Clock::now());
  const milliseconds patience =
      std::max(kShortestAttempt, std::min(left, link_.options().connect_timeout));
  lock.unlock();
  const absl::Status reread = link_.credentials().secrets().ReadAgain();
  // Not for long, because the session's end waits for this thread.
  const absl::StatusOr<Credentials::Metadata> proof =
      link_.credentials().ForHandshake(kShortestAttempt, nullptr);
  auto socket = proof.ok() ? link_.DialUntilFailure(patience) : proof.status();
  lock.lock();
  if (link_.failed()) return;
  reread_ = reread;
  interruption_ = socket.status();
  if (!socket.ok()) return;

  link_.channel().Renew(*std::move(socket));
  opened_at_ = Clock::now();
  link_.stream().Open(*proof);
  const auto settled = [this] {
    return link_.failed() || link_.stream().open() || !interruption_.ok();
  };
  if (!link_.poller().Await(lock, settled, Clock::now() + patience)) Interrupt(Silence(patience));
  if (!link_.stream().open()) return;
  link_.AttachRings(lock);
}

}  // namespace arrayd::client
