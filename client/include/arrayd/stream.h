#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>

#include "arrayd/error.h"

namespace arrayd {

class Array;

namespace client {
struct Access;
struct EventState;
struct StreamState;
}  // namespace client

using Deadline = std::chrono::steady_clock::time_point;

struct TransferProgress {
  std::int64_t moved_bytes = 0;
  std::int64_t total_bytes = 0;
};

// A point in a stream's work, or the end of an asynchronous transfer. It keeps its session alive.
class Event {
 public:
  // Gets the error, if the event failed.
  using Callback = std::function<void(const std::optional<Error>&)>;

  // Names no event: only `valid` and assignment work.
  Event() = default;
  bool valid() const noexcept { return state_ != nullptr; }

  // Whether the event has happened or failed. Does not block.
  bool ready() const;

  // These throw if the event failed. The timed ones return false if time ran out first.
  void wait() const;
  [[nodiscard]] bool wait_for(std::chrono::nanoseconds timeout) const;
  [[nodiscard]] bool wait_until(Deadline deadline) const;

  // Calls `callback` exactly once, when the event is ready, on a thread of the session that runs
  // callbacks one at a time. It may use the session, wait, and drop the last reference to it. If
  // the session ends first, the callback gets a `connection` error. What it throws is thrown by the
  // session's next read or wait.
  void then(Callback callback) const;

  // Waits for both events, and gives the device's time from `start` to this one.
  std::chrono::nanoseconds elapsed_since(const Event& start) const;

  // How far the event's transfer has got; zeros if it has none. Does not block.
  TransferProgress progress() const;

  // Stops the event's transfer, or returns false if there is none or it is too late. Does not
  // block. After true, the host memory is not touched again, and the event fails with `cancelled`:
  // a new array holds that error, the target of set_async is unchanged, and the destination of
  // get_async holds nothing of use.
  bool cancel() const;  // NOLINT(modernize-use-nodiscard): the event tells the outcome too.

 private:
  friend struct client::Access;
  std::shared_ptr<const client::EventState> state_;
};

// The event of the from_host_async that made `array`, or the array that it is a view of. For any
// other array it has happened already. It belongs to no stream, so it cannot be timed.
Event upload_event(const Array& array);

// A queue of work that may overlap the session's other streams. Streams never change a result: the
// daemon still orders work that touches the same array. A stream keeps its session alive.
class Stream {
 public:
  // Names no stream. As an argument it means the calling thread's current stream.
  Stream() = default;
  bool valid() const noexcept { return state_ != nullptr; }

  // An event that happens when everything sent to this stream so far is computed.
  Event record() const;

  // Makes later work on this stream start after `event`. Does not block the caller.
  void wait(const Event& event) const;

  // Blocks until everything sent to this stream so far is computed.
  void synchronize() const;

 private:
  friend struct client::Access;
  std::shared_ptr<const client::StreamState> state_;
};

// While it lives, the work that this thread sends to the stream's session goes to that stream.
// Guards nest, and each must be destroyed by the thread that made it.
class StreamGuard {
 public:
  [[nodiscard]] explicit StreamGuard(Stream stream);
  ~StreamGuard();
  StreamGuard(const StreamGuard&) = delete;
  StreamGuard& operator=(const StreamGuard&) = delete;

 private:
  friend struct client::Access;
  Stream stream_;
  StreamGuard* outer_;
};

}  // namespace arrayd
