#include "proto/local/message_ring.h"

#include <algorithm>
#include <cstring>

#include "proto/model/error.h"

namespace arrayd::local {
namespace {

// A record is a header and a message, and starts a cache line. The header has the message's size
// in its low half, and the count of those sent by the call in its high half. It is zero until the
// record is whole, so a reader that waits for a short message fetches just one line.
constexpr size_t kHeaderBytes = 8;
constexpr size_t kLineBytes = 64;
constexpr size_t kControlSpacing = 512;
static_assert(sizeof(RingControl) <= kControlSpacing);

size_t RecordBytes(size_t message_bytes) {
  return (kHeaderBytes + message_bytes + kLineBytes - 1) / kLineBytes * kLineBytes;
}

// The line after the last record always holds the next header.
bool Fits(size_t message_bytes, uint64_t used) {
  return used <= kMessageRingBytes &&
         RecordBytes(message_bytes) + kLineBytes <= kMessageRingBytes - used;
}

std::atomic_ref<uint64_t> HeaderAt(std::byte* data, uint64_t position) {
  return std::atomic_ref(*reinterpret_cast<uint64_t*>(data + position % kMessageRingBytes));
}

// Where the message of the record at `position` starts, and how much of it lies before the end.
std::pair<size_t, size_t> FirstPart(uint64_t position, size_t message_bytes) {
  const size_t start = position % kMessageRingBytes + kHeaderBytes;
  return {start, std::min(message_bytes, kMessageRingBytes - start)};
}

// The counts wrap round.
bool IsAfter(uint32_t count, uint32_t other) { return static_cast<int32_t>(count - other) > 0; }

}  // namespace

bool RingWriter::HasRoom(size_t message_bytes) {
  if (Fits(message_bytes, written_ - taken_)) return true;
  taken_ = control_.taken.load(std::memory_order_acquire);
  return Fits(message_bytes, written_ - taken_);
}

bool RingWriter::Write(std::string_view message, uint32_t sent_by_call) {
  if (message.empty() || !HasRoom(message.size())) return false;
  const uint64_t next = written_ + RecordBytes(message.size());
  HeaderAt(data_, next).store(0, std::memory_order_relaxed);
  control_.bell.Announce();
  const auto [start, first] = FirstPart(written_, message.size());
  std::memcpy(data_ + start, message.data(), first);
  if (first < message.size()) std::memcpy(data_, message.data() + first, message.size() - first);
  HeaderAt(data_, written_).store(uint64_t{sent_by_call} << 32 | message.size());
  written_ = next;
  return true;
}

void RingWriter::NoteSentByCall(uint32_t sent_by_call) {
  control_.sent_by_call = sent_by_call;
  TakeWakeRequest();
}

RingReader::Next RingReader::Peek(uint32_t heard) const {
  // So that a record of two lines takes no longer to arrive than one.
  __builtin_prefetch(data_ + (taken_ + kLineBytes) % kMessageRingBytes);
  // In this order, because a message in the ring may be older than one on the call.
  const uint32_t sent_by_call = control_.sent_by_call;
  if (const uint64_t header = HeaderAt(data_, taken_); header != 0) {
    return IsAfter(header >> 32, heard) ? Next::kOnCall : Next::kInRing;
  }
  return IsAfter(sent_by_call, heard) ? Next::kOnCall : Next::kNowhere;
}

bool RingReader::Take(std::string& message) {
  const size_t size = static_cast<uint32_t>(HeaderAt(data_, taken_).load());
  if (size == 0 || !Fits(size, 0)) return false;
  const auto [start, first] = FirstPart(taken_, size);
  const auto* bytes = reinterpret_cast<const char*>(data_);
  message.assign(bytes + start, first);
  if (first < size) message.append(bytes, size - first);
  taken_ += RecordBytes(size);
  control_.taken.store(taken_, std::memory_order_release);
  return true;
}

bool RingReader::Sleep(uint32_t heard) {
  // What is on the call will wake it.
  if (const Next next = Peek(heard); next != Next::kNowhere) return next == Next::kOnCall;
  bell().Sleep();
  if (Peek(heard) != Next::kInRing) return true;
  bell().Wake();
  return false;
}

absl::StatusOr<std::shared_ptr<MessageRings>> MessageRings::Map(const model::Descriptor& memory,
                                                                End end) {
  ARRAYD_ASSIGN_OR_RETURN(std::shared_ptr<const Ring> mapped, Ring::Map(memory, kBytes));
  std::byte* const start = mapped->bytes().data();
  const auto control = [&](int ring) -> RingControl& {
    return *reinterpret_cast<RingControl*>(start + ring * kControlSpacing);
  };
  const auto data = [&](int ring) { return start + kControlBytes + ring * kMessageRingBytes; };
  const int out = end == End::kClient ? 0 : 1;
  return std::make_shared<MessageRings>(MessageRings{
      std::move(mapped), {control(out), data(out)}, {control(1 - out), data(1 - out)}});
}

}  // namespace arrayd::local
