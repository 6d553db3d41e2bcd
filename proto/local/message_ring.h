#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "proto/local/bell.h"
#include "proto/local/ring.h"

// A short cut for the messages of one Session call: a ring in shared memory for each direction.
// docs/protocol.md has the layout.
//
// The call stays in use. It takes the messages that find no room in the ring, and an empty one
// wakes a reader that sleeps. So a sleeper waits in one place, where it also hears of the call's
// end. Each message in a ring says how many went by the call before it, which orders the two ways.
//
// The other end can write anything here at any time. Each end keeps its own position, and checks
// what it reads.
namespace arrayd::local {

inline constexpr size_t kMessageRingBytes = 1 << 20;

// What the two ends of a ring tell each other. Words that change at different times lie apart.
struct RingControl {
  Bell bell;
  // The reader's: the bytes that it has passed.
  alignas(128) std::atomic<uint64_t> taken;
  // The writer's.
  alignas(128) std::atomic<uint32_t> sent_by_call;
};

// One thread at a time.
class RingWriter {
 public:
  RingWriter(RingControl& control, std::byte* data) : control_(control), data_(data) {}

  bool HasRoom(size_t message_bytes);
  // False if there is no room. `sent_by_call` counts the call's messages so far, from its first.
  bool Write(std::string_view message, uint32_t sent_by_call);
  // After Write. If true, the reader sleeps until something is sent by the call.
  bool TakeWakeRequest() { return control_.bell.TakeWakeRequest(); }
  // Before each message that goes by the call, with the count that includes it.
  void NoteSentByCall(uint32_t sent_by_call);

 private:
  RingControl& control_;
  std::byte* const data_;
  uint64_t written_ = 0;
  uint64_t taken_ = 0;  // As last seen.
};

// One thread at a time. `heard` counts the messages that have been taken from the call.
class RingReader {
 public:
  // Where the next message is.
  enum class Next : uint8_t { kNowhere, kInRing, kOnCall };

  RingReader(RingControl& control, std::byte* data) : control_(control), data_(data) {}

  Next Peek(uint32_t heard) const;
  bool HasNews(uint32_t heard) const { return Peek(heard) != Next::kNowhere; }
  // Copies out the message that Peek has found. False if the ring holds none that is well formed.
  bool Take(std::string& message);

  // Before waiting for the call: asks to be woken. False if a message is in the ring after all.
  bool Sleep(uint32_t heard);
  Bell& bell() const { return control_.bell; }

 private:
  RingControl& control_;
  std::byte* const data_;
  uint64_t taken_ = 0;
};

// One end's mapping of both rings.
struct MessageRings {
  enum class End : uint8_t { kClient, kDaemon };
  static constexpr size_t kControlBytes = 4096;
  static constexpr size_t kBytes = kControlBytes + 2 * kMessageRingBytes;

  // Of a memfd that is zero throughout. Refuses what is not safe to map.
  static absl::StatusOr<std::shared_ptr<MessageRings>> Map(const model::Descriptor& memory,
                                                           End end);

  std::shared_ptr<const Ring> memory;
  RingWriter writer;
  RingReader reader;
};

}  // namespace arrayd::local
