#pragma once

#include <grpcpp/server_context.h>
#include <grpcpp/support/byte_buffer.h>
#include <grpcpp/support/sync_stream.h>

#include <atomic>
#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "proto/local/message_ring.h"
#include "proto/local/spinner.h"

namespace arrayd::transport {

// Carries the serialized messages of one Session call, in order, by gRPC or through the rings that
// its client has attached. One thread may read while another writes.
class Carrier {
 public:
  using Stream = grpc::ServerReaderWriterInterface<grpc::ByteBuffer, grpc::ByteBuffer>;

  // `on_grpc` is called for each message that gRPC brings, if the next will be awaited there too.
  Carrier(grpc::ServerContext& context, Stream& stream, std::function<void()> on_grpc)
      : context_(context), stream_(stream), on_grpc_(std::move(on_grpc)) {}

  // `bytes` points into it, so it stays where it is.
  struct Message {
    std::string_view bytes;
    bool came_by_ring = false;
    std::string from_ring;
    grpc::Slice from_call;
  };

  // False if no more come.
  absl::StatusOr<bool> Read(Message& message);
  // Blocks while the client does not read. False if the call is over.
  bool Write(const grpc::Slice& message);

  // These are for any thread, but for one Attach at a time.
  absl::Status Attach(std::shared_ptr<local::MessageRings> rings);
  void Cancel() { context_.TryCancel(); }
  bool IsCancelled() const { return context_.IsCancelled(); }

 private:
  using Next = local::RingReader::Next;

  // Spins while that pays. Unless it gives kInRing, it is time to turn to the call.
  Next Await(local::RingReader& reader);
  void ReadFromCall();
  bool WriteToCall(const grpc::Slice& message, local::MessageRings* rings);

  grpc::ServerContext& context_;
  Stream& stream_;
  const std::function<void()> on_grpc_;
  std::shared_ptr<local::MessageRings> owned_rings_;
  std::atomic<local::MessageRings*> attached_ = nullptr;
  // Only a client that has written to its rings is sure to read them.
  std::atomic<local::MessageRings*> in_use_ = nullptr;

  // The reader's.
  local::Spinner spinner_;
  uint32_t heard_ = 0;
  // What the call has brought waits for the ring's older messages, and so does its end.
  enum class Held : uint8_t { kNothing, kMessage, kEnd } held_ = Held::kNothing;
  grpc::Slice from_call_;
  bool came_by_ring_ = false;
  std::chrono::nanoseconds next_check_{};

  // The writer's.
  uint32_t sent_ = 0;
};

}  // namespace arrayd::transport
