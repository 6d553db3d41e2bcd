#pragma once

#include <atomic>
#include <chrono>
#include <list>
#include <memory>
#include <mutex>
#include <optional>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "client/src/transport/credentials.h"
#include "client/src/transport/fork.h"
#include "client/src/transport/message.h"
#include "proto/local/conveyor.h"
#include "proto/model/descriptor.h"

// gRPC calls as state machines, which whoever waits drives. gRPC's own library is not used: its
// threads, locks and one set of descriptors for the whole process do not survive a fork.
namespace arrayd::client {

class CallStream;
class Channel;
class Http2;
class StreamSocket;

// A count in shared memory that a call waits on, and how much of it the call has dealt with.
struct Awaited {
  bool has_news() const { return tally->count > seen; }

  local::Tally* tally = nullptr;
  int64_t seen = 0;
};

// One call. It reads every message that comes, once it has room.
class Call {
 public:
  // `method` is a literal.
  explicit Call(const char* method) : method_(method) {}
  virtual ~Call() = default;
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;

  // One at a time: the next may follow OnSent.
  void Send(const Message& message, bool last = false);
  void Cancel();

 private:
  friend class Channel;

  virtual void OnStarted() {}
  virtual void OnSent() {}
  virtual void OnReceived(const Message& /*message*/) {}
  // While this is false, the next message waits, and so in the end does its sender.
  virtual bool HasRoom() const { return true; }
  // These three are for a call whose work goes through shared memory. Pump does a little of it, and
  // says whether there was any.
  virtual bool Pump() { return false; }
  virtual void OfferRoom() {}
  virtual std::optional<Awaited> awaited() const { return std::nullopt; }
  // The last handler to run. A failure that the daemon did not describe has the kind kConnection.
  virtual void OnFinished(const absl::Status& status) = 0;

  bool is_sent() const;
  bool has_news() const;
  void Advance();
  void Mute();

  const char* method_;
  Channel* channel_ = nullptr;
  std::shared_ptr<Http2> http2_;
  std::shared_ptr<CallStream> stream_;
  bool awaits_sending_ = false;
  bool muted_ = false;
};

// The calls to one address. Only Poll may run outside the owner's lock, on one thread at a time.
class Channel {
 public:
  // What a Poll has found.
  struct Event {
    bool is_readable = false;
  };

  // It has no connection yet.
  explicit Channel(Credentials credentials);
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;

  // Aborts every call. Later ones go over `socket`.
  void Renew(std::unique_ptr<StreamSocket> socket);
  // Whether a new call could start, as far as it has heard.
  bool is_connected() const;

  // The call lives at least until its OnFinished, or until Abort.
  void Start(std::unique_ptr<Call> call) { Start(std::move(call), credentials_.ForCall()); }
  void Start(std::unique_ptr<Call> call, const Credentials::Metadata& metadata);

  // Cancels every call. None of their handlers runs again.
  void Abort();

  size_t calls() const { return calls_.size(); }
  // Pumps each call once, and says whether any had work.
  bool Pump();
  // What the calls wait on in shared memory. Those that are sending are left out unless `all`.
  absl::InlinedVector<Awaited, 4> awaited(bool all) const;

  // Must come before each Poll, and after making room.
  void ResumeReading();
  // Waits until there is something to dispatch, or `timeout` is over.
  std::optional<Event> Poll(std::chrono::nanoseconds timeout);
  // Moves bytes, and runs the calls' handlers.
  void Dispatch(const Event& event);

 private:
  friend class Call;

  // What the next Poll waits for.
  struct Watched {
    std::shared_ptr<const Http2> http2;  // Keeps `fd` open.
    int fd = -1;
    bool writes = false;
  };

  bool has_news() const;
  // Writes what handlers or callers have queued, and has a Poll that is under way take note.
  void Flush();
  void Wake();

  const Credentials credentials_;
  std::shared_ptr<Http2> http2_;
  std::list<std::unique_ptr<Call>> calls_;
  bool in_handler_ = false;

  const model::Descriptor wake_;
  const ClosedInChildren wake_guard_{wake_.get()};
  std::atomic<bool> is_woken_ = false;
  std::atomic<bool> is_polling_ = false;
  std::mutex watched_mutex_;
  Watched watched_;
};

}  // namespace arrayd::client
