// How a connection carries on after a break, and tells the daemon when it will not.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <utility>

#include "client/src/transport/connection.h"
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
constexpr milliseconds kFarewellPatience{1000};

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

struct Remembered {
  std::mutex mutex;
  std::set<Connection*> connections;
};

// Never destroyed: sessions may end during exit, in any order.
Remembered& TheRemembered() {
  static auto* const remembered = new Remembered;
  return *remembered;
}

}  // namespace

void Connection::OnSessionCallEnded(const absl::Status& cause) {
  // A daemon at one of its limits may have room again once it has dropped the broken connection.
  const bool refused_for_now = !stream_.open() && absl::IsResourceExhausted(cause);
  if (stream_.resumable() && (MayBeABreak(cause) || refused_for_now)) return Interrupt(cause);
  Fail(Explain(cause));
}

bool Connection::InterruptsTransfer(const absl::Status& cause) {
  // gRPC may have made the call on a new connection, on which this client has yet to prove itself.
  const bool stranger = absl::IsUnauthenticated(cause) ||
                        (absl::IsNotFound(cause) && model::KindOf(cause) == ErrorKind::kConnection);
  if (!stream_.resumable() || !(MayBeABreak(cause) || stranger)) return false;
  Interrupt(cause);
  return true;
}

void Connection::Interrupt(const absl::Status& cause) {
  if (stream_.open()) broken_at_ = Clock::now();
  interruption_ = cause;
  channel_->Abort();
  stream_.Break();
  uploads_.Suspend();
  downloads_.Suspend();
  keepalive_.ProbeFinished(/*answered=*/false);
  poller_.WakeSatisfied();
  wake_watcher_.notify_one();
}

void Connection::Reconnect(Lock& lock) {
  Clock::time_point last_unrefused = Clock::now();
  for (milliseconds pause{};; pause = std::clamp(2 * pause, kShortestPause, kLongestPause)) {
    if (wake_watcher_.wait_for(lock, pause, [this] { return failed(); })) return;
    TryToResume(lock);
    if (failed() || stream_.open()) return;

    const Clock::time_point now = Clock::now();
    const bool refused = NothingListens(interruption_);
    if (!refused) last_unrefused = now;
    const bool grace_is_over = now - broken_at_ >= welcome().grace;
    if (refused &&
        (endpoint_.is_unix() || grace_is_over || now - last_unrefused >= kPatienceWithRefusals)) {
      return Fail(Explain(model::Error(
          ErrorKind::kConnection, "nothing listens there, so it has stopped or is restarting")));
    }
    if (grace_is_over) {
      return Fail(Explain(model::Error(
          ErrorKind::kConnection, StatusCode::kNotFound,
          fmt::format("it expired after {} ms without a connection ({})", welcome().grace.count(),
                      std::string(interruption_.message())))));
    }
  }
}

void Connection::TryToResume(Lock& lock) {
  lock.unlock();
  const std::vector<Socket> earlier = SocketsTo(endpoint_);
  // Not for long, because Close waits for this thread.
  const absl::StatusOr<Credentials::Metadata> proof =
      credentials_.ForHandshake(kShortestAttempt, nullptr);
  lock.lock();
  if (failed()) return;
  interruption_ = proof.status();
  if (!proof.ok()) return;

  const auto left = std::chrono::ceil<milliseconds>(broken_at_ + welcome().grace - Clock::now());
  const milliseconds patience =
      std::max(kShortestAttempt, std::min(left, options_.connect_timeout));
  channel_->Renew();
  stream_.Open(*proof);
  const auto settled = [this] { return failed() || stream_.open() || !interruption_.ok(); };
  if (!poller_.Await(lock, settled, Clock::now() + patience)) Interrupt(Silence(patience));
  if (stream_.open()) GuardNewSockets(earlier);
}

void Connection::SayFarewell(Lock& lock, bool when_broken) {
  const auto answered = std::make_shared<bool>(false);
  channel_->Start(MakeFarewell(welcome().session_id, when_broken,
                               [answered](const absl::Status& /*status*/) { *answered = true; }));
  poller_.Await(lock, [&] { return *answered; }, Clock::now() + kFarewellPatience);
}

// The sessions go on meanwhile, because other threads and later destructors may still use them.
void Connection::ForfeitGraceAtExit() {
  if (IsForkedChild()) return;
  const std::lock_guard all(TheRemembered().mutex);
  for (Connection* connection : TheRemembered().connections) {
    // A signal handler may have called exit with the lock held.
    Lock lock(connection->mutex_, std::defer_lock);
    const Clock::time_point deadline = Clock::now() + kFarewellPatience;
    while (!lock.try_lock() && Clock::now() < deadline) std::this_thread::yield();
    if (lock && !connection->failed()) connection->SayFarewell(lock, /*when_broken=*/true);
  }
}

void Connection::RememberForExit() {
  // Handlers run newest first, and this must come before OpenSSL's, which its first use registers.
  static std::array<std::once_flag, 2> registered;
  std::call_once(registered[credentials_.encrypts() ? 1 : 0],
                 [] { static_cast<void>(std::atexit(ForfeitGraceAtExit)); });
  const std::lock_guard all(TheRemembered().mutex);
  TheRemembered().connections.insert(this);
}

void Connection::ForgetForExit() {
  const std::lock_guard all(TheRemembered().mutex);
  TheRemembered().connections.erase(this);
}

}  // namespace arrayd::client
