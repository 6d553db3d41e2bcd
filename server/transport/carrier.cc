#include "server/transport/carrier.h"

#include <ctime>
#include <utility>

#include "proto/model/error.h"

namespace arrayd::transport {
namespace {

// A busy ring keeps the thread away from the call, whose cancellation it must notice all the same.
constexpr std::chrono::milliseconds kCancellationPoll{20};

// Right to a few milliseconds, and several times as fast as the exact one.
std::chrono::nanoseconds CoarseNow() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec);
}

std::string_view ViewOf(const grpc::Slice& slice) {
  return {reinterpret_cast<const char*>(slice.begin()), slice.size()};
}

}  // namespace

absl::StatusOr<bool> Carrier::Read(Message& message) {
  if (message.from_call.size() > 0) message.from_call = grpc::Slice();
  if (const std::chrono::nanoseconds now = CoarseNow(); came_by_ring_ && now >= next_check_) {
    if (IsCancelled()) return false;
    next_check_ = now + kCancellationPoll;
  }
  while (true) {
    local::MessageRings* const rings = attached_.load(std::memory_order_acquire);
    came_by_ring_ = rings != nullptr && Await(rings->reader) == Next::kInRing;
    message.came_by_ring = came_by_ring_;
    if (came_by_ring_) {
      in_use_.store(rings, std::memory_order_release);
      if (rings->reader.Take(message.from_ring)) {
        message.bytes = message.from_ring;
        return true;
      }
      return model::Error(model::ErrorKind::kValue,
                          "the message ring is damaged: a record has an impossible size");
    }
    if (held_ == Held::kNothing) {
      ReadFromCall();
      if (local::MessageRings* const now_attached = attached_) now_attached->reader.bell().Wake();
      continue;
    }
    if (held_ == Held::kEnd) return false;
    held_ = Held::kNothing;
    ++heard_;
    // An empty one only wakes.
    if (rings != nullptr && from_call_.size() == 0) continue;
    message.from_call = std::move(from_call_);
    message.bytes = ViewOf(message.from_call);
    return true;
  }
}

Carrier::Next Carrier::Await(local::RingReader& reader) {
  if (held_ != Held::kNothing) return reader.Peek(heard_);
  spinner_.KeepApart(reader.bell());
  const auto has_news = [&] { return reader.HasNews(heard_); };
  if (!spinner_.SpinBriefly(reader.bell(), has_news))
    spinner_.SpinYielding(reader.bell(), has_news);
  return reader.Sleep(heard_) ? Next::kOnCall : Next::kInRing;
}

void Carrier::ReadFromCall() {
  from_call_ = grpc::Slice();
  grpc::ByteBuffer message;
  const bool came = stream_.Read(&message) && (message.TrySingleSlice(&from_call_).ok() ||
                                               message.DumpToSingleSlice(&from_call_).ok());
  held_ = came ? Held::kMessage : Held::kEnd;
  spinner_.NoteWoken();
  if (came && (attached_ == nullptr || spinner_.Rests(local::Spinner::Clock::now()))) on_grpc_();
}

bool Carrier::Write(const grpc::Slice& message) {
  local::MessageRings* const rings = in_use_.load(std::memory_order_acquire);
  if (rings == nullptr || !rings->writer.Write(ViewOf(message), sent_)) {
    return WriteToCall(message, attached_);
  }
  return !rings->writer.TakeWakeRequest() || WriteToCall(grpc::Slice(), rings);
}

bool Carrier::WriteToCall(const grpc::Slice& message, local::MessageRings* rings) {
  ++sent_;
  if (rings != nullptr) rings->writer.NoteSentByCall(sent_);
  return stream_.Write(grpc::ByteBuffer(&message, 1));
}

absl::Status Carrier::Attach(std::shared_ptr<local::MessageRings> rings) {
  if (owned_rings_ != nullptr) {
    return model::Error(model::ErrorKind::kValue, "the session's call has message rings already");
  }
  owned_rings_ = std::move(rings);
  attached_ = owned_rings_.get();
  return absl::OkStatus();
}

}  // namespace arrayd::transport
