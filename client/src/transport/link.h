#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "client/src/transport/channel.h"
#include "client/src/transport/fork.h"
#include "client/src/transport/keepalive.h"
#include "client/src/transport/poller.h"
#include "client/src/transport/private_daemon.h"
#include "client/src/transport/session_stream.h"
#include "client/src/transport/side_socket.h"
#include "client/src/transport/stream_socket.h"
#include "client/src/transport/tracer.h"
#include "proto/model/address.h"

namespace arrayd::client {

using Lock = std::unique_lock<std::mutex>;

// Calls `block`, inside the binding's around_blocking if there is one.
void RunBlocking(const ConnectOptions& options, const std::function<void()>& block);

// The error for a daemon that has said nothing for so long.
absl::Status Silence(Clock::duration duration);

// The way to one daemon: it connects, lets threads wait, and knows why it was lost. Its lock, which
// it shares with later sessions, guards every part, and all methods from `failed` on need it.
class Link {
 public:
  // `on_failure` runs once, inside Fail.
  Link(std::mutex& mutex, const model::Address& address, const ConnectOptions& options,
       Credentials credentials, std::unique_ptr<PrivateDaemon> daemon,
       SessionStream::Handlers handlers, Finished on_failure);

  // Returns with the session open, or throws.
  void Connect();
  // For a later connection, without the lock. It gives up soon once the link has failed.
  absl::StatusOr<std::unique_ptr<StreamSocket>> DialUntilFailure(
      std::chrono::milliseconds patience);

  std::mutex& mutex() { return mutex_; }
  // The body runs under the lock.
  std::thread StartThread(std::function<void(Lock&)> body);

  const model::Address& endpoint() const { return endpoint_; }
  const std::string& address() const { return address_; }
  const ConnectOptions& options() const { return options_; }
  const Credentials& credentials() const { return credentials_; }
  const Welcome& welcome() const { return stream_.welcome(); }

  bool failed() const { return !failure_.ok(); }
  const absl::Status& failure() const { return failure_; }
  void CheckAlive() const;
  // From here on nothing touches the user's memory, and nobody waits.
  void Fail(const absl::Status& failure);
  // For a forked child, in which no part of it may be used.
  void Disown(const absl::Status& failure) { failure_ = failure; }
  // As Fail, with advice on what to do about `cause`.
  void Lose(const absl::Status& cause) { Fail(Explain(cause)); }

  // How a caller waits: as Poller::Await, but with the binding's hooks, which may throw.
  bool Block(Lock& lock, absl::FunctionRef<bool()> done, Clock::time_point deadline = kNever,
             Tracer::Wait kind = Tracer::Wait::kWork);

  // Null unless the session is being profiled.
  Tracer* tracer() const { return tracer_.get(); }
  void TraceWith(std::shared_ptr<Tracer> tracer) { tracer_ = std::move(tracer); }

  // Gives the present call its message rings, and lets go of the lock meanwhile. Whatever stands in
  // the way, the call still works.
  void AttachRings(Lock& lock);

  // Without the lock, once it has failed.
  void EndPrivateDaemon() { daemon_.reset(); }

  // Whether the daemon would keep the session if it just fell silent. A private one ends with it.
  bool owes_farewell() const { return stream_.resumable() && daemon_ == nullptr; }
  // Ends the session: now, or as soon as its call breaks.
  void SayFarewell(Lock& lock, bool when_broken);

  Channel& channel() { return channel_; }
  Poller& poller() { return poller_; }
  SessionStream& stream() { return stream_; }
  const SessionStream& stream() const { return stream_; }
  Keepalive& keepalive() { return keepalive_; }
  // What the watcher sleeps on.
  std::condition_variable& attention() { return attention_; }

 private:
  bool BlockUntraced(Lock& lock, absl::FunctionRef<bool()> done, Clock::time_point deadline);
  absl::Status Explain(const absl::Status& cause) const;

  const model::Address endpoint_;
  const std::string address_;
  const ConnectOptions options_;
  const Credentials credentials_;
  std::unique_ptr<PrivateDaemon> daemon_;
  const Finished on_failure_;
  const uint64_t forks_ = Forks();
  std::optional<SideSocket> side_socket_;

  std::mutex& mutex_;
  std::condition_variable attention_;
  absl::Status failure_;
  std::shared_ptr<Tracer> tracer_;
  Channel channel_{credentials_};
  SessionStream stream_;
  Poller poller_{channel_, stream_};
  Keepalive keepalive_;
};

}  // namespace arrayd::client
