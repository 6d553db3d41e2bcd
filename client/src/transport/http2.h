#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "absl/status/status.h"
#include "client/src/transport/call_stream.h"
#include "client/src/transport/credentials.h"
#include "client/src/transport/stream_socket.h"

struct nghttp2_session;

namespace arrayd::client {

// One connection's streams, by libnghttp2. It never blocks, and has no thread and no global state.
class Http2 {
 public:
  using StreamPtr = std::shared_ptr<CallStream>;

  explicit Http2(std::unique_ptr<StreamSocket> socket);
  ~Http2();
  Http2(const Http2&) = delete;
  Http2& operator=(const Http2&) = delete;

  // These four only queue, until the next Write. A stream that cannot be opened has ended.
  StreamPtr Open(std::string_view method, const Credentials::Metadata& metadata);
  void Send(CallStream& stream, const Message& message, bool last);
  // Takes the first of its inbox, and lets the peer send as much again.
  Message Take(CallStream& stream);
  // Nothing more happens to the stream.
  void Drop(const CallStream& stream);

  // Each moves what the socket allows now, up to a bound. A failure ends every stream.
  void Write();
  void Read();

  bool has_sent(const CallStream& stream) const {
    return stream.unsent_bytes() == 0 && written_bytes_ >= stream.gone_at;
  }
  int fd() const { return socket_->fd(); }
  bool failed() const { return !failure_.ok(); }
  bool takes_streams() const;
  bool wants_to_write() const { return !output_.empty(); }
  // Whether to Read though the descriptor may show nothing.
  bool may_have_more() const { return may_have_more_ && !failed(); }

 private:
  struct Callbacks;

  // Null once it has been dropped.
  CallStream* Find(int32_t id) const;
  void Emit(Slice bytes);
  void Frame();
  std::span<char> RoomToRead();
  void Fail(const absl::Status& failure);

  const std::unique_ptr<StreamSocket> socket_;
  nghttp2_session* session_ = nullptr;
  std::unordered_map<int32_t, StreamPtr> streams_;
  absl::Status failure_;
  bool greeted_ = false;  // By the peer's settings.

  std::deque<Slice> output_;
  uint64_t emitted_bytes_ = 0;
  uint64_t written_bytes_ = 0;
  absl::Status write_failure_;

  // Messages point into the blocks that they were read into. The first is the present one.
  std::vector<Slice::Block> blocks_;
  size_t block_used_ = 0;
  bool may_have_more_ = false;
};

}  // namespace arrayd::client
