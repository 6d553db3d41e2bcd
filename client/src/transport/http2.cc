#include "client/src/transport/http2.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <new>
#include <string>
#include <utility>

#include <nghttp2/nghttp2.h>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/escaping.h"
#include "proto/model/error.h"
#include "proto/model/protocol.h"

namespace arrayd::client {
namespace {

using absl::StatusCode;

// What one stream may have in flight, which over a long link bounds a download's speed.
constexpr int32_t kStreamWindowBytes = 32 << 20;
static_assert(kStreamWindowBytes > 2 * model::kMaxMessageBytes);
// Other streams' frames, and answers to pings, wait behind no more than about this much.
constexpr size_t kMostOutputBytes = 1 << 20;
constexpr size_t kFrameHeaderBytes = 9;

constexpr size_t kBlockBytes = 512 << 10;
constexpr size_t kShortestRead = 32 << 10;
constexpr size_t kMostBlocksKept = 6;

absl::Status Failure(StatusCode code, std::string_view cause) {
  return model::Error(model::ErrorKind::kConnection, code, cause);
}

absl::Status FromReset(uint32_t error) {
  const StatusCode code = error == NGHTTP2_REFUSED_STREAM ? StatusCode::kUnavailable
                          : error == NGHTTP2_CANCEL       ? StatusCode::kCancelled
                                                          : StatusCode::kInternal;
  return Failure(code, fmt::format("the call was reset with {}", nghttp2_http2_strerror(error)));
}

std::string_view Text(const uint8_t* bytes, size_t size) {
  return {reinterpret_cast<const char*>(bytes), size};
}

nghttp2_nv Header(std::string_view name, std::string_view value,
                  uint8_t flags = NGHTTP2_NV_FLAG_NONE) {
  const auto bytes = [](std::string_view text) {
    return reinterpret_cast<uint8_t*>(const_cast<char*>(text.data()));
  };
  return {bytes(name), bytes(value), name.size(), value.size(), flags};
}

void Require(int result) {
  if (result != 0) throw std::bad_alloc();
}

}  // namespace

struct Http2::Callbacks {
  // No exception may pass through the library.
  static int With(void* self, int32_t id, absl::FunctionRef<void(Http2&, CallStream&)> act) {
    try {
      Http2& http2 = *static_cast<Http2*>(self);
      if (CallStream* stream = http2.Find(id)) act(http2, *stream);
      return 0;
    } catch (const std::bad_alloc&) {
      return NGHTTP2_ERR_CALLBACK_FAILURE;
    }
  }

  static int OnHeader(nghttp2_session* /*session*/, const nghttp2_frame* frame, const uint8_t* name,
                      size_t name_size, const uint8_t* value, size_t value_size, uint8_t /*flags*/,
                      void* self) {
    return With(self, frame->hd.stream_id, [&](Http2& /*http2*/, CallStream& stream) {
      stream.OnHeader(Text(name, name_size), Text(value, value_size));
    });
  }

  static int OnData(nghttp2_session* session, uint8_t /*flags*/, int32_t id, const uint8_t* data,
                    size_t size, void* self) {
    // Only streams push back, so that one which is not read holds up no other.
    nghttp2_session_consume_connection(session, size);
    return With(self, id, [&](Http2& http2, CallStream& stream) {
      if (!stream.OnData({http2.blocks_.front(), Text(data, size)})) http2.Drop(stream);
    });
  }

  static int OnFrame(nghttp2_session* /*session*/, const nghttp2_frame* frame, void* self) {
    const nghttp2_frame_hd& head = frame->hd;
    static_cast<Http2*>(self)->greeted_ |= head.type == NGHTTP2_SETTINGS;
    const bool is_answer = head.type == NGHTTP2_HEADERS || head.type == NGHTTP2_DATA;
    if (!is_answer || (head.flags & NGHTTP2_FLAG_END_STREAM) == 0) return 0;
    return With(self, head.stream_id,
                [](Http2& /*http2*/, CallStream& stream) { stream.OnEndOfAnswer(); });
  }

  static int OnClose(nghttp2_session* /*session*/, int32_t id, uint32_t error, void* self) {
    return With(self, id, [&](Http2& http2, CallStream& stream) {
      if (!stream.end()) stream.End(FromReset(error));
      http2.streams_.erase(id);
    });
  }

  static ssize_t LongestData(nghttp2_session* /*session*/, uint8_t /*type*/, int32_t /*id*/,
                             int32_t /*window*/, int32_t /*stream_window*/, uint32_t peers_limit,
                             void* /*self*/) {
    return static_cast<ssize_t>(std::min<size_t>(peers_limit, kMostOutputBytes));
  }

  static ssize_t OfferData(nghttp2_session* /*session*/, int32_t id, uint8_t* /*buffer*/,
                           size_t most, uint32_t* flags, nghttp2_data_source* /*source*/,
                           void* self) {
    const CallStream* stream = static_cast<Http2*>(self)->Find(id);
    if (stream == nullptr || stream->unsent_bytes() == 0) return NGHTTP2_ERR_DEFERRED;
    *flags |= NGHTTP2_DATA_FLAG_NO_COPY;
    if (stream->has_queued_last() && stream->unsent_bytes() <= most)
      *flags |= NGHTTP2_DATA_FLAG_EOF;
    return static_cast<ssize_t>(std::min(most, stream->unsent_bytes()));
  }

  static int EmitData(nghttp2_session* /*session*/, nghttp2_frame* frame, const uint8_t* header,
                      size_t size, nghttp2_data_source* /*source*/, void* self) {
    const int result = With(self, frame->hd.stream_id, [&](Http2& http2, CallStream& stream) {
      http2.Emit({Text(header, kFrameHeaderBytes)});
      stream.gone_at = http2.emitted_bytes_ + size;
      while (http2.emitted_bytes_ < stream.gone_at)
        http2.Emit(stream.TakeUnsent(stream.gone_at - http2.emitted_bytes_));
    });
    return result != 0 ? result : NGHTTP2_ERR_PAUSE;
  }
};

Http2::Http2(std::unique_ptr<StreamSocket> socket) : socket_(std::move(socket)) {
  nghttp2_session_callbacks* callbacks = nullptr;
  Require(nghttp2_session_callbacks_new(&callbacks));
  const absl::Cleanup free_callbacks = [&] { nghttp2_session_callbacks_del(callbacks); };
  nghttp2_session_callbacks_set_on_header_callback(callbacks, Callbacks::OnHeader);
  nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, Callbacks::OnData);
  nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, Callbacks::OnFrame);
  nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, Callbacks::OnClose);
  nghttp2_session_callbacks_set_data_source_read_length_callback(callbacks, Callbacks::LongestData);
  nghttp2_session_callbacks_set_send_data_callback(callbacks, Callbacks::EmitData);

  nghttp2_option* options = nullptr;
  Require(nghttp2_option_new(&options));
  const absl::Cleanup free_options = [&] { nghttp2_option_del(options); };
  nghttp2_option_set_no_auto_window_update(options, 1);
  // Its checks would refuse an error message that ends in a space.
  nghttp2_option_set_no_http_messaging(options, 1);
  Require(nghttp2_session_client_new2(&session_, callbacks, this, options));

  const std::array<nghttp2_settings_entry, 3> settings = {
      {{NGHTTP2_SETTINGS_ENABLE_PUSH, 0},
       {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, kStreamWindowBytes},
       {NGHTTP2_SETTINGS_MAX_FRAME_SIZE, model::kMaxMessageBytes}}};
  nghttp2_submit_settings(session_, NGHTTP2_FLAG_NONE, settings.data(), settings.size());
  nghttp2_session_set_local_window_size(session_, NGHTTP2_FLAG_NONE, 0, 8 * kStreamWindowBytes);
}

Http2::~Http2() { nghttp2_session_del(session_); }

Http2::StreamPtr Http2::Open(std::string_view method, const Credentials::Metadata& metadata) {
  auto stream = std::make_shared<CallStream>();
  if (!takes_streams()) {
    stream->End(failed() ? failure_
                         : Failure(StatusCode::kUnavailable, "it is closing the connection"));
    return stream;
  }
  std::vector headers = {Header(":method", "POST"),
                         Header(":scheme", socket_->encrypts() ? "https" : "http"),
                         Header(":path", method),
                         Header(":authority", socket_->authority()),
                         Header("content-type", "application/grpc"),
                         Header("te", "trailers"),
                         Header("grpc-accept-encoding", "identity"),
                         Header("user-agent", "arrayd")};
  Credentials::Metadata encoded = metadata;
  for (auto& [name, value] : encoded) {
    if (name.ends_with("-bin")) value = absl::Base64Escape(value);
    headers.push_back(Header(name, value, NGHTTP2_NV_FLAG_NO_INDEX));
  }
  const nghttp2_data_provider provider{.read_callback = Callbacks::OfferData};
  stream->id =
      nghttp2_submit_request(session_, nullptr, headers.data(), headers.size(), &provider, nullptr);
  if (stream->id < 0) throw std::bad_alloc();
  streams_.emplace(stream->id, stream);
  return stream;
}

void Http2::Send(CallStream& stream, const Message& message, bool last) {
  stream.Queue(message, last);
  if (Find(stream.id) == &stream) nghttp2_session_resume_data(session_, stream.id);
}

Message Http2::Take(CallStream& stream) {
  Message message = std::move(stream.inbox().front());
  stream.inbox().pop_front();
  if (Find(stream.id) == &stream)
    nghttp2_session_consume_stream(session_, stream.id, CallStream::kPrefixBytes + message.size());
  return message;
}

void Http2::Drop(const CallStream& stream) {
  const int32_t id = stream.id;
  if (Find(id) != &stream) return;
  nghttp2_submit_rst_stream(session_, NGHTTP2_FLAG_NONE, id, NGHTTP2_CANCEL);
  streams_.erase(id);
}

void Http2::Write() {
  if (failed() || !write_failure_.ok()) return;
  Frame();
  if (output_.empty()) return;
  std::array<std::string_view, 64> parts;
  const size_t count = std::min(parts.size(), output_.size());
  for (size_t i = 0; i < count; ++i) parts[i] = output_[i].bytes();
  const absl::StatusOr<size_t> written = socket_->Write(std::span(parts).first(count));
  if (!written.ok()) {
    // What the peer sent before it hung up may say why.
    write_failure_ = written.status();
    output_.clear();
    may_have_more_ = true;
    return;
  }
  written_bytes_ += *written;
  for (size_t left = *written; left > 0;) {
    left -= output_.front().Split(left).bytes().size();
    if (output_.front().bytes().empty()) output_.pop_front();
  }
  Frame();
}

void Http2::Read() {
  if (failed()) return;
  const std::span<char> room = RoomToRead();
  const absl::StatusOr<size_t> count = socket_->Read(room);
  if (!count.ok()) return Fail(count.status());
  if (*count == 0 && !write_failure_.ok()) return Fail(write_failure_);
  may_have_more_ = *count == room.size() || !write_failure_.ok();
  block_used_ += *count;
  const ssize_t result =
      nghttp2_session_mem_recv(session_, reinterpret_cast<const uint8_t*>(room.data()), *count);
  if (result < 0)
    return Fail(Failure(StatusCode::kUnavailable, nghttp2_strerror(static_cast<int>(result))));
  Frame();
  if (nghttp2_session_want_read(session_) != 0) return;
  Fail(Failure(StatusCode::kUnavailable,
               greeted_ ? "it closed the connection" : "what answers there does not speak HTTP/2"));
}

bool Http2::takes_streams() const {
  return !failed() && nghttp2_session_check_request_allowed(session_) != 0;
}

CallStream* Http2::Find(int32_t id) const {
  const auto found = streams_.find(id);
  return found != streams_.end() ? found->second.get() : nullptr;
}

void Http2::Emit(Slice bytes) {
  emitted_bytes_ += bytes.bytes().size();
  output_.push_back(std::move(bytes));
}

// Turns what is queued into frames, while the output has room.
void Http2::Frame() {
  while (!failed() && write_failure_.ok() && emitted_bytes_ - written_bytes_ < kMostOutputBytes) {
    const uint64_t before = emitted_bytes_;
    const uint8_t* bytes = nullptr;
    const ssize_t size = nghttp2_session_mem_send(session_, &bytes);
    if (size < 0)
      return Fail(Failure(StatusCode::kUnavailable, nghttp2_strerror(static_cast<int>(size))));
    if (size > 0) Emit({Text(bytes, size)});
    if (emitted_bytes_ == before) return;
  }
}

std::span<char> Http2::RoomToRead() {
  const auto is_free = [](const Slice::Block& block) { return block.use_count() == 1; };
  if (!blocks_.empty() && is_free(blocks_.front())) block_used_ = 0;
  if (blocks_.empty() || kBlockBytes - block_used_ < kShortestRead) {
    auto next = std::ranges::find_if(blocks_, is_free);
    if (next == blocks_.end()) {
      if (blocks_.size() == kMostBlocksKept) blocks_.pop_back();
      next = blocks_.insert(blocks_.end(), Slice::NewBlock(kBlockBytes));
    }
    std::rotate(blocks_.begin(), next, next + 1);
    block_used_ = 0;
  }
  return {blocks_.front().get() + block_used_, kBlockBytes - block_used_};
}

void Http2::Fail(const absl::Status& failure) {
  failure_ = failure;
  output_.clear();
  for (const auto& [id, stream] : std::exchange(streams_, {})) stream->End(failure);
}

}  // namespace arrayd::client
