// A connection's handshake, its two threads, and its end.
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "client/src/transport/connection.h"
#include "client/src/transport/errors.h"

namespace arrayd::client {
namespace {

using model::ErrorKind;

// An operation leaves within two of these.
constexpr std::chrono::microseconds kFlushPeriod{450};

// The flusher keeps its beat through this many empty periods, so that a busy session never pays
// for waking it.
constexpr int kIdlePeriodsBeforeSleep = 20;

constexpr std::chrono::milliseconds kIdlePoll{1};

}  // namespace

absl::Status Connection::Silence(Clock::duration duration) {
  const auto milliseconds = std::chrono::duration_cast<std::chrono::milliseconds>(duration);
  return model::Error(
      ErrorKind::kConnection, absl::StatusCode::kDeadlineExceeded,
      fmt::format("no answer in {} ms, so it is stopped or cut off", milliseconds.count()));
}

std::shared_ptr<Connection> Connection::Open(const model::Address& address,
                                             const ConnectOptions& options,
                                             std::unique_ptr<PrivateDaemon> daemon) {
  const auto destroy = [](Connection* connection) {
    // A child has none of its threads, and what it owns is the parent's.
    if (IsForkedChild()) return;
    const ConnectOptions hooks = connection->options_;
    RunBlocking(hooks, [connection] { delete connection; });
  };
  return {new Connection(address, options, std::move(daemon)), destroy};
}

Connection::Connection(const model::Address& address, const ConnectOptions& options,
                       std::unique_ptr<PrivateDaemon> daemon)
    : endpoint_(address),
      address_(model::ToString(address)),
      options_(options),
      credentials_(Check("connect", Credentials::For(address, options))),
      daemon_(std::move(daemon)),
      channel_(Channel::Open(model::GrpcTarget(address), credentials_)),
      keepalive_(options.keepalive_interval, options.keepalive_timeout) {
  const std::vector<Socket> earlier = SocketsTo(address);
  absl::StatusOr<Credentials::Metadata> proof;
  RunBlocking(options_, [&] {
    proof = credentials_.ForHandshake(options.connect_timeout, options.check_interrupt);
  });
  if (!proof.ok()) Throw(Explain(proof.status()));

  Lock lock(mutex_);
  stream_.Open(*proof);
  if (!Block(
          lock, [this] { return welcome_ || failed(); }, Clock::now() + options.connect_timeout)) {
    Fail(Explain(Silence(options.connect_timeout)));
  }
  CheckAlive();
  GuardNewSockets(earlier);
  lock.unlock();
  if (address.is_unix()) ShareMemory(address.socket_path);

  try {
    flusher_ = StartThread(&Connection::FlushInBackground);
    watcher_ = StartThread(&Connection::WatchInBackground);
  } catch (const std::system_error& error) {
    Close();
    Throw("connect: cannot start a thread", ErrorKind::kMemory, error.what());
  }
  if (owes_farewell()) RememberForExit();
}

Connection::~Connection() { Close(); }

SessionStream::Handlers Connection::StreamHandlers() {
  const auto welcomed = [this](const Welcome& welcome) {
    keepalive_.Heard();
    if (!welcome_) {
      welcome_ = welcome;
      return;
    }
    uploads_.Resume();
    downloads_.Resume();
  };
  return {.welcomed = welcomed,
          .rejected = [this](const absl::Status& failure) { Defer(failure); },
          .completed = [this](model::Completion done) { OnCompletion(std::move(done)); },
          .ended = [this](const absl::Status& cause) { OnSessionCallEnded(cause); }};
}

void Connection::GuardNewSockets(const std::vector<Socket>& earlier) {
  sockets_.clear();
  for (const Socket& socket : SocketsTo(endpoint_)) {
    if (std::ranges::count(earlier, socket) == 0) sockets_.emplace_back(socket.fd);
  }
}

// Whatever stands in the way, transfers still work in messages.
void Connection::ShareMemory(const std::string& socket_path) {
  const SideSocket& side_socket =
      side_socket_.emplace(socket_path, welcome().session_id, options_.connect_timeout,
                           options_.check_interrupt, credentials_.token());
  RunBlocking(options_, [&] {
    ring_ = side_socket.AttachRing(2 * TransferQueue::kRingBytes).value_or(nullptr);
  });
  if (!can_share() || !stream_.open()) return;
  uploads_.Share(ring_->bytes(), 0);
  downloads_.Share(ring_->bytes(), TransferQueue::kRingBytes);
}

// The flusher and the watcher run none of the user's code, so neither can be the caller.
void Connection::Close() {
  ForgetForExit();
  Lock lock(mutex_);
  const bool says_farewell = !failed() && owes_farewell();
  Fail(model::Error(ErrorKind::kConnection, absl::StatusCode::kCancelled,
                    "the session was closed first: keep it, or the event, until it happens"));
  lock.unlock();
  if (flusher_.joinable()) flusher_.join();
  if (watcher_.joinable()) watcher_.join();
  lock.lock();
  if (says_farewell) SayFarewell(lock, /*when_broken=*/false);
}

absl::Status Connection::Explain(const absl::Status& cause) const {
  std::string reason(cause.message());
  ErrorKind kind = model::KindOf(cause);
  absl::StatusCode code = cause.code();
  std::string advice;
  if (!welcome_ && code == absl::StatusCode::kFailedPrecondition) {
    advice = "Use a client and a daemon of the same release.";
  } else if (!welcome_ && kind == ErrorKind::kPermission) {
    advice = "Check this client's token or certificate.";
  } else if (!welcome_ && kind == ErrorKind::kMemory) {
    advice = "Close another session, or ask for a larger quota.";
  } else if (daemon_) {
    const std::string last_words = daemon_->LastWords();
    advice = "Connect again to start another private daemon.";
    if (!last_words.empty()) advice += " This one's log ends:\n" + last_words;
  } else if (welcome_) {
    advice = "This session's arrays are gone. See the daemon's log, and connect again.";
  } else if (reason.find("Permission denied") != std::string::npos) {
    // gRPC gives the socket's errno only as text.
    kind = ErrorKind::kPermission;
    code = absl::StatusCode::kPermissionDenied;
    advice = "Ask for write access to the socket.";
  } else {
    advice = fmt::format(
        "Check that `arrayd --listen {}` is running, or set ARRAYD_ADDRESS to another address; "
        "`private` starts a daemon for this program alone.",
        address_);
  }
  std::string_view what = welcome_ ? "lost" : "cannot connect to";
  if (welcome_ && code == absl::StatusCode::kNotFound) what = "lost the session with";
  return model::Error(kind, code,
                      fmt::format("{} the daemon at {}: {}. {}", what, address_, reason, advice));
}

// From here on nothing touches the user's memory, and nobody waits.
void Connection::Fail(const absl::Status& failure) {
  if (failed()) return;
  failure_ = failure;
  channel_->Abort();
  stream_.Break();
  while (!replies_.empty()) Finish(replies_.begin()->first, failure_);
  poller_.WakeSatisfied();
  wake_flusher_.notify_one();
  wake_watcher_.notify_one();
}

std::thread Connection::StartThread(void (Connection::*body)(Lock&)) {
  return std::thread([this, body] {
    Lock lock(mutex_);
    try {
      (this->*body)(lock);
    } catch (const std::bad_alloc&) {
      Fail(model::Error(ErrorKind::kMemory, "the session ended: this process is out of memory"));
    }
  });
}

void Connection::FlushInBackground(Lock& lock) {
  for (int idle_periods = 0; !failed();) {
    wake_flusher_.wait(lock, [this] { return !flusher_asleep_ || failed(); });
    const uint64_t operations = batch_.operations_added();
    const uint64_t batches = batch_.batches_sealed();
    wake_flusher_.wait_for(lock, kFlushPeriod, [this] { return failed(); });

    if (batch_.operations_added() == operations) {
      Seal(Take::kAll);
    } else if (batch_.batches_sealed() == batches) {
      Seal(Take::kAllButNewest);
    }
    poller_.Await(lock, [this] { return Written(); });

    const bool idle = batch_.operations_added() == operations;
    idle_periods = idle ? idle_periods + 1 : 0;
    if (idle_periods == kIdlePeriodsBeforeSleep) {
      idle_periods = 0;
      flusher_asleep_ = true;
    }
  }
}

// Drives the channel for callbacks and asynchronous transfers, notices a silent daemon, and
// resumes the session after a break.
void Connection::WatchInBackground(Lock& lock) {
  const auto needed = [this] { return unattended_replies_ > 0; };
  const auto broken = [this] { return !stream_.open(); };
  for (Clock::time_point start = Clock::now(); !failed();) {
    const Clock::time_point end = start + keepalive_.period();
    while (wake_watcher_.wait_until(lock, end, [&] { return needed() || broken(); }) && !broken() &&
           Clock::now() < end) {
      poller_.Await(lock, [&] { return !needed() || broken(); }, end);
    }
    // Nobody may be reading, and an unread answer must not pass for silence.
    if (!keepalive_.heard()) poller_.Await(lock, broken, Clock::now() + kIdlePoll);
    if (broken()) {
      Reconnect(lock);
      start = Clock::now();
      continue;
    }

    const Clock::time_point now = Clock::now();
    const bool answer_owed = !replies_.empty() || !stream_.all_written();
    const Keepalive::Verdict verdict = keepalive_.Judge(now - start, answer_owed);
    start = now;
    if (verdict == Keepalive::Verdict::kSilent) {
      // On a Unix socket, no network can be to blame.
      const absl::Status silence = Silence(keepalive_.limit());
      endpoint_.is_unix() ? Fail(Explain(silence)) : OnSessionCallEnded(silence);
    } else if (verdict == Keepalive::Verdict::kProbe) {
      channel_->Start(MakeProbe([this](bool answered) { keepalive_.ProbeFinished(answered); }));
    }
  }
}

}  // namespace arrayd::client
