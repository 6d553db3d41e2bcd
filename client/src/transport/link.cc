#include "client/src/transport/link.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "client/src/transport/errors.h"

namespace arrayd::client {
namespace {

using model::ErrorKind;

constexpr std::chrono::milliseconds kInterruptPeriod{50};
constexpr std::chrono::milliseconds kFarewellPatience{1000};
// Not for long, because nothing interrupts it.
constexpr std::chrono::milliseconds kAttachPatience{2000};

}  // namespace

void RunBlocking(const ConnectOptions& options, const std::function<void()>& block) {
  if (!options.around_blocking) return block();
  options.around_blocking(block);
}

absl::Status Silence(Clock::duration duration) {
  const auto milliseconds = std::chrono::duration_cast<std::chrono::milliseconds>(duration);
  return model::Error(
      ErrorKind::kConnection, absl::StatusCode::kDeadlineExceeded,
      fmt::format("no answer in {} ms, so it is stopped or cut off", milliseconds.count()));
}

Link::Link(std::mutex& mutex, const model::Address& address, const ConnectOptions& options,
           Credentials credentials, std::unique_ptr<PrivateDaemon> daemon,
           SessionStream::Handlers handlers, Finished on_failure)
    : endpoint_(address),
      address_(model::ToString(address)),
      options_(options),
      credentials_(std::move(credentials)),
      daemon_(std::move(daemon)),
      on_failure_(std::move(on_failure)),
      mutex_(mutex),
      stream_(channel_, options_, std::move(handlers)),
      keepalive_(options.keepalive_interval, options.keepalive_timeout) {}

void Link::Connect() {
  absl::StatusOr<std::unique_ptr<StreamSocket>> socket;
  absl::StatusOr<Credentials::Metadata> proof;
  RunBlocking(options_, [&] {
    proof = credentials_.ForHandshake(options_.connect_timeout, options_.check_interrupt);
    socket = proof.ok() ? StreamSocket::Dial(credentials_, options_.connect_timeout,
                                             options_.check_interrupt)
                        : proof.status();
  });
  if (!socket.ok()) Throw(Explain(socket.status()));

  Lock lock(mutex_);
  channel_.Renew(*std::move(socket));
  stream_.Open(*proof);
  const auto answered = [this] { return stream_.welcomed() || failed(); };
  if (!Block(lock, answered, Clock::now() + options_.connect_timeout)) {
    Lose(Silence(options_.connect_timeout));
  }
  CheckAlive();
  if (!endpoint_.is_unix()) return;
  side_socket_.emplace(endpoint_.socket_path, welcome().session_id, kAttachPatience, nullptr,
                       credentials_.secrets());
}

absl::StatusOr<std::unique_ptr<StreamSocket>> Link::DialUntilFailure(
    std::chrono::milliseconds patience) {
  try {
    return StreamSocket::Dial(credentials_, patience, [this] {
      const Lock lock(mutex_);
      CheckAlive();
    });
  } catch (const Error& failure) {
    return ToStatus(failure);
  }
}

void Link::AttachRings(Lock& lock) {
  if (!side_socket_ || !stream_.open()) return;
  const uint64_t breaks = stream_.breaks();
  lock.unlock();
  auto rings = side_socket_->AttachMessageRings();
  lock.lock();
  if (rings.ok() && stream_.breaks() == breaks) stream_.UseRings(*std::move(rings));
}

std::thread Link::StartThread(std::function<void(Lock&)> body) {
  return std::thread([this, body = std::move(body)] {
    Lock lock(mutex_);
    try {
      body(lock);
    } catch (const std::bad_alloc&) {
      Fail(model::Error(ErrorKind::kMemory, "the session ended: this process is out of memory"));
    }
  });
}

void Link::CheckAlive() const {
  if (failed()) Throw(failure_);
}

void Link::Fail(const absl::Status& failure) {
  if (failed()) return;
  failure_ = failure;
  channel_.Abort();
  stream_.Break();
  on_failure_(failure_);
  poller_.WakeSatisfied();
  attention_.notify_one();
}

bool Link::Block(Lock& lock, absl::FunctionRef<bool()> done, Clock::time_point deadline,
                 Tracer::Wait kind) {
  if (done()) return true;
  if (tracer_ == nullptr || deadline == Clock::time_point())
    return BlockUntraced(lock, done, deadline);
  // Another thread may end the profile meanwhile.
  const std::shared_ptr<Tracer> tracer = tracer_;
  const Tracer::Waiting waiting = tracer->BeginWait(kind);
  // Also when it is interrupted.
  const absl::Cleanup end = [&] {
    if (tracer == tracer_) tracer->EndWait(waiting);
  };
  return BlockUntraced(lock, done, deadline);
}

bool Link::BlockUntraced(Lock& lock, absl::FunctionRef<bool()> done, Clock::time_point deadline) {
  const bool may_wait = deadline == kNever || deadline > Clock::now();
  if (may_wait && poller_.AwaitBriefly(done)) return true;
  const bool hooked = options_.around_blocking || options_.check_interrupt;
  if (!hooked || !may_wait) return poller_.Await(lock, done, deadline);

  bool satisfied = false;
  lock.unlock();
  const absl::Cleanup relock = [&lock] { lock.lock(); };
  RunBlocking(options_, [&] {
    while (true) {
      const Clock::time_point pause = std::min(deadline, Clock::now() + kInterruptPeriod);
      if (Forks() != forks_) {
        Throw(model::Error(ErrorKind::kConnection,
                           "this process was forked during the wait, which is its parent's"));
      }
      Lock inner(mutex_);
      satisfied = poller_.Await(inner, done, pause);
      if (satisfied || pause == deadline) return;
      inner.unlock();
      if (options_.check_interrupt) options_.check_interrupt();
    }
  });
  return satisfied;
}

void Link::SayFarewell(Lock& lock, bool when_broken) {
  // Otherwise the daemon would keep the session for all of its grace period.
  if (failed() && !channel_.is_connected()) {
    lock.unlock();
    auto socket = StreamSocket::Dial(credentials_, kFarewellPatience, nullptr);
    lock.lock();
    if (socket.ok()) channel_.Renew(*std::move(socket));
  }
  const auto answered = std::make_shared<bool>(false);
  channel_.Start(MakeFarewell(welcome().session_id, when_broken,
                              [answered](const absl::Status& /*status*/) { *answered = true; }));
  poller_.Await(lock, [&] { return *answered; }, Clock::now() + kFarewellPatience);
}

absl::Status Link::Explain(const absl::Status& cause) const {
  std::string reason(cause.message());
  const ErrorKind kind = model::KindOf(cause);
  const absl::StatusCode code = cause.code();
  const bool welcomed = stream_.welcomed();
  std::string advice;
  if (const std::optional<std::string> own = AdviceOf(cause); own && !daemon_) {
    advice = *own;
  } else if (!welcomed && kind == ErrorKind::kValue) {
    advice = "Check the options of connect.";
  } else if (!welcomed && code == absl::StatusCode::kFailedPrecondition) {
    advice = "Use a client and a daemon of the same release.";
  } else if (!welcomed && kind == ErrorKind::kPermission) {
    advice = "Check this client's token or certificate.";
  } else if (!welcomed && kind == ErrorKind::kMemory) {
    advice = "Close another session, or ask for a larger quota.";
  } else if (daemon_) {
    const std::string last_words = daemon_->LastWords();
    advice = "Connect again to start another private daemon.";
    if (!last_words.empty()) advice += " This one's log ends:\n" + last_words;
  } else if (welcomed) {
    advice = "This session's arrays are gone. See the daemon's log, and connect again.";
  } else {
    advice = fmt::format(
        "Check that `arrayd --listen {}` is running, or set ARRAYD_ADDRESS to another address; "
        "`private` starts a daemon for this program alone.",
        address_);
  }
  std::string_view what = welcomed ? "lost" : "cannot connect to";
  if (welcomed && code == absl::StatusCode::kNotFound) what = "lost the session with";
  return model::Error(kind, code,
                      fmt::format("{} the daemon at {}: {}. {}", what, address_, reason, advice));
}

}  // namespace arrayd::client
