#include "client/src/transport/resumer.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "proto/model/error.h"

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

// gRPC gives the socket's errno only as text.
bool NothingListens(const absl::Status& status) {
  const std::string text(status.message());
  return text.find("Connection refused") != std::string::npos ||
         text.find("No such file") != std::string::npos;
}

}  // namespace

void Resumer::OnSessionCallEnded(const absl::Status& cause) {
  // A daemon at one of its limits may have room again once it has dropped the broken connection.
  const bool refused_for_now = !link_.stream().open() && absl::IsResourceExhausted(cause);
  if (link_.stream().resumable() && (MayBeABreak(cause) || refused_for_now))
    return Interrupt(cause);
  link_.Lose(cause);
}

bool Resumer::InterruptsTransfer(const absl::Status& cause) {
  // gRPC may have made the call on a new connection, on which this client has yet to prove itself.
  const bool stranger = absl::IsUnauthenticated(cause) ||
                        (absl::IsNotFound(cause) && model::KindOf(cause) == ErrorKind::kConnection);
  if (!link_.stream().resumable() || !(MayBeABreak(cause) || stranger)) return false;
  Interrupt(cause);
  return true;
}

void Resumer::Interrupt(const absl::Status& cause) {
  if (link_.stream().open()) broken_at_ = Clock::now();
  interruption_ = cause;
  link_.channel().Abort();
  link_.stream().Break();
  on_break_();
  link_.keepalive().ProbeFinished(/*answered=*/false);
  link_.poller().WakeSatisfied();
  link_.attention().notify_one();
}

void Resumer::Reconnect(Lock& lock) {
  Clock::time_point last_unrefused = Clock::now();
  for (milliseconds pause{};; pause = std::clamp(2 * pause, kShortestPause, kLongestPause)) {
    if (link_.attention().wait_for(lock, pause, [this] { return link_.failed(); })) return;
    TryToResume(lock);
    if (link_.failed() || link_.stream().open()) return;

    const Clock::time_point now = Clock::now();
    const bool refused = NothingListens(interruption_);
    if (!refused) last_unrefused = now;
    const bool grace_is_over = now - broken_at_ >= link_.welcome().grace;
    if (refused && (link_.endpoint().is_unix() || grace_is_over ||
                    now - last_unrefused >= kPatienceWithRefusals)) {
      return link_.Lose(model::Error(ErrorKind::kConnection,
                                     "nothing listens there, so it has stopped or is restarting"));
    }
    if (grace_is_over) {
      return link_.Lose(model::Error(
          ErrorKind::kConnection, StatusCode::kNotFound,
          fmt::format("it expired after {} ms without a connection ({})",
                      link_.welcome().grace.count(), std::string(interruption_.message()))));
    }
  }
}

void Resumer::TryToResume(Lock& lock) {
  lock.unlock();
  const std::vector<Socket> earlier = SocketsTo(link_.endpoint());
  // Not for long, because the session's end waits for this thread.
  const absl::StatusOr<Credentials::Metadata> proof =
      link_.credentials().ForHandshake(kShortestAttempt, nullptr);
  lock.lock();
  if (link_.failed()) return;
  interruption_ = proof.status();
  if (!proof.ok()) return;

  const auto left =
      std::chrono::ceil<milliseconds>(broken_at_ + link_.welcome().grace - Clock::now());
  const milliseconds patience =
      std::max(kShortestAttempt, std::min(left, link_.options().connect_timeout));
  link_.channel().Renew();
  link_.stream().Open(*proof);
  const auto settled = [this] {
    return link_.failed() || link_.stream().open() || !interruption_.ok();
  };
  if (!link_.poller().Await(lock, settled, Clock::now() + patience)) Interrupt(Silence(patience));
  if (!link_.stream().open()) return;
  link_.GuardNewSockets(earlier);
  link_.AttachRings(lock);
}

}  // namespace arrayd::client
