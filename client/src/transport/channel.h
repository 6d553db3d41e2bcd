#pragma once

#include <grpc/grpc.h>

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "client/src/transport/credentials.h"
#include "client/src/transport/message.h"
#include "proto/local/conveyor.h"

// Calls as state machines on one completion queue, over gRPC's core API. The C++ API does part of
// its work in headers on whichever thread polls, ordered only by locks inside the library, which
// ThreadSanitizer cannot see. Here every access follows the lock of the Channel's owner.
namespace arrayd::client {

class Channel;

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
  virtual ~Call();
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;

  // One at a time: the next may follow OnSent.
  void Send(Message message, bool last = false);
  void Cancel();

 private:
  friend class Channel;

  // The address of one of these is the tag of a batch of gRPC operations.
  struct Step {
    Call* call;
    bool in_flight = false;
  };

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

  void Start(grpc_channel* channel, grpc_completion_queue* queue,
             const Credentials::Metadata& metadata);
  void Begin(Step& step, std::span<const grpc_op> operations);
  void Receive();
  // Returns whether it wants to Receive again.
  bool Advance(Step& step, bool succeeded);
  absl::Status FinalStatus() const;
  bool idle() const { return !sending_.in_flight && !receiving_.in_flight && !ending_.in_flight; }

  const char* method_;
  grpc_call* call_ = nullptr;
  Step sending_{this};
  Step receiving_{this};
  Step ending_{this};
  bool muted_ = false;
  Message outgoing_;
  grpc_byte_buffer* incoming_ = nullptr;
  std::vector<grpc_metadata> metadata_;
  grpc_metadata_array headers_{};
  grpc_metadata_array trailers_{};
  grpc_status_code code_ = GRPC_STATUS_UNKNOWN;
  grpc_slice reason_ = grpc_empty_slice();
};

// A connection of its own to one address. Only Poll may run outside the owner's lock.
class Channel {
 public:
  // Cancels every call, and returns soon even if the peer is stuck.
  struct Close {
    void operator()(Channel* channel) const;
  };
  using Ptr = std::unique_ptr<Channel, Close>;

  static Ptr Open(std::string target, Credentials credentials);

  // Later calls go over a new connection, made at once however often the last ones failed.
  void Renew();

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

  // Must come before each Poll, and after making room. A call asks for its next message only now,
  // because gRPC would answer an earlier request with a window update of its own, which could have
  // gone with a send.
  void ResumeReading();
  // Moves bytes until a step of some call is over, or `timeout` is.
  std::optional<grpc_event> Poll(std::chrono::nanoseconds timeout);
  // Runs the handlers for what Poll returned.
  void Dispatch(const grpc_event& event);

 private:
  Channel(std::string target, Credentials credentials);
  ~Channel();

  // False if a call is left and nothing has happened for `patience`.
  bool Drain(std::chrono::nanoseconds patience);

  const std::string target_;
  const Credentials credentials_;
  grpc_channel* channel_ = nullptr;
  grpc_completion_queue* queue_;
  std::unordered_map<Call*, std::unique_ptr<Call>> calls_;
  std::vector<Call*> paused_;  // Those that ResumeReading is for.
};

}  // namespace arrayd::client
