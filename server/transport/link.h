#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>

#include "absl/status/status.h"
#include "arrayd/v1/service.pb.h"
#include "proto/model/operation.h"
#include "server/session/resources.h"
#include "server/transport/carrier.h"

namespace arrayd::transport {

// What joins a session to its Session call, and to the calls that take over from that one: each
// Progress reaches the client once, and one call at a time reads batches. Thread-safe.
class Link {
 public:
  // One call's part in the link, for as long as this lives.
  class Call {
   public:
    Call(Link& link, Carrier& carrier);
    ~Call();
    Call(const Call&) = delete;
    Call& operator=(const Call&) = delete;

    // Cancels the call before it, and sends `welcome` and then each Progress after `received`.
    absl::Status TakeOver(const v1::SessionResponse& welcome, uint64_t received);
    // Waits for earlier calls to finish the batch that they are in. False if this one breaks first.
    bool StartReading();
    void StopReading();

   private:
    friend class Link;

    // One write at a time. The caller has set `writing_`; this lets go of the lock.
    void Write(std::unique_lock<std::mutex>& lock, const grpc::Slice& response);

    Link& link_;
    Carrier& carrier_;
    bool writing_ = false;
  };

  // With no grace it is not resumable, and keeps nothing. What it keeps counts against `kept`.
  Link(std::chrono::milliseconds grace, tenant::Quota& kept)
      : resumable_(grace.count() > 0), grace_(grace), charged_(kept) {}

  bool resumable() const { return resumable_; }

  // While a resumable session has no call, this waits, as it does for a client that does not read.
  void Send(v1::Progress progress);
  void Send(model::Completion&& completion);
  // The client has each Progress up to this one.
  void Confirm(uint64_t received);

  // For the present call, with which they end.
  absl::Status Attach(std::shared_ptr<local::MessageRings> rings);

  // Whether the client's call is alive.
  bool Connected();
  // Whether the session has been without a call for longer than it may.
  bool Expired();
  void ForfeitGrace();
  // Whether the thread of some call, alive or not, is still in the session.
  bool attended();

  // Cancels the call, and drops whatever is sent from now on.
  void Close();

  // The last batch that has been carried out to its end.
  std::atomic<uint64_t> acknowledged = 0;

 private:
  using Clock = std::chrono::steady_clock;

  // `serialize` is given the number of the Progress.
  template <class Serialize>
  void SendNumbered(Serialize serialize);

  // These need the lock.
  void Drop(const Call* call);
  void DropIfBroken();
  void Forget(uint64_t received);
  int64_t BytesToCharge() const;
  uint64_t forgotten() const { return sent_ - kept_.size(); }

  const bool resumable_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::chrono::milliseconds grace_;
  Call* current_ = nullptr;
  const Call* reader_ = nullptr;
  int calls_ = 0;
  // In the future until the first call has come and gone.
  Clock::time_point broken_at_ = Clock::time_point::max();
  bool closed_ = false;

  uint64_t sent_ = 0;
  std::deque<grpc::Slice> kept_;  // The latest of those sent.
  size_t kept_bytes_ = 0;
  tenant::Holding charged_;
};

}  // namespace arrayd::transport
