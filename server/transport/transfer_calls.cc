// The calls that carry a large transfer's bytes, in messages or through the session's ring.
#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/wire_format_lite.h>
#include <grpcpp/support/method_handler.h>
#include <grpcpp/support/proto_buffer_reader.h>

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "proto/codec/grpc_status.h"
#include "proto/model/error.h"
#include "server/auth/authenticator.h"
#include "server/transport/pieces.h"
#include "server/transport/service.h"

namespace arrayd::transport {
namespace {

using google::protobuf::internal::WireFormatLite;
using google::protobuf::io::CodedInputStream;
using google::protobuf::io::CodedOutputStream;
using session::Transfers;
using Bytes = std::span<const std::byte>;

constexpr WireFormatLite::WireType kSized = WireFormatLite::WIRETYPE_LENGTH_DELIMITED;

absl::Status ClientGone() { return absl::CancelledError("the client stopped reading"); }

// An UploadChunk whose data stays where gRPC received it.
struct ReceivedChunk {
  absl::Status Parse();

  grpc::ByteBuffer message;
  v1::UploadChunk fields;  // All but the data.
  std::vector<Bytes> data;
};

bool PointAtData(CodedInputStream& input, std::vector<Bytes>& parts) {
  parts.clear();
  int left = 0;
  if (!input.ReadVarintSizeAsInt(&left)) return false;
  for (int size = 0; left > 0; left -= size) {
    const void* start = nullptr;
    if (!input.GetDirectBufferPointer(&start, &size)) return false;
    size = std::min(size, left);
    parts.emplace_back(static_cast<const std::byte*>(start), size);
    input.Skip(size);
  }
  return true;
}

absl::Status ReceivedChunk::Parse() {
  data.clear();
  std::string others;
  bool sound = true;
  {
    grpc::ProtoBufferReader reader(&message);
    CodedInputStream input(&reader);
    google::protobuf::io::StringOutputStream text(&others);
    CodedOutputStream output(&text);
    const uint32_t data_tag = WireFormatLite::MakeTag(v1::UploadChunk::kDataFieldNumber, kSized);
    for (uint32_t tag = input.ReadTag(); sound && tag != 0; tag = input.ReadTag()) {
      sound = tag == data_tag ? PointAtData(input, data)
                              : WireFormatLite::SkipField(&input, tag, &output);
    }
    sound = sound && input.ConsumedEntireMessage();
  }
  if (sound && fields.ParseFromString(others)) return absl::OkStatus();
  return absl::InvalidArgumentError("a message is not an UploadChunk");
}

// The bytes are copied, not lent: gRPC may hold on to those of a failed call beyond their session.
grpc::ByteBuffer DownloadChunkOf(int64_t offset, Bytes data) {
  std::array<uint8_t, 32> head{};
  uint8_t* end =
      WireFormatLite::WriteInt64ToArray(v1::DownloadChunk::kOffsetFieldNumber, offset, head.data());
  end = WireFormatLite::WriteTagToArray(v1::DownloadChunk::kDataFieldNumber, kSized, end);
  end = CodedOutputStream::WriteVarint64ToArray(data.size(), end);
  const std::array slices = {grpc::Slice(head.data(), static_cast<size_t>(end - head.data())),
                             grpc::Slice(data.data(), data.size())};
  return {slices.data(), slices.size()};
}

}  // namespace

// The generated handlers would copy every chunk through a string.
void Service::ServeChunksUnparsed() {
  const auto* service = v1::Hello::descriptor()->file()->FindServiceByName("ArrayService");
  MarkMethodStreamed(
      service->FindMethodByName("Upload")->index(),
      new grpc::internal::BidiStreamingHandler<Service, grpc::ByteBuffer, v1::UploadResponse>(
          [](Service* self, grpc::ServerContext* context, UploadStream* stream) {
            return codec::ToGrpc(self->ServeUpload(*context, *stream));
          },
          this));
  MarkMethodStreamed(
      service->FindMethodByName("Download")->index(),
      new grpc::internal::BidiStreamingHandler<Service, v1::DownloadRequest, grpc::ByteBuffer>(
          [](Service* self, grpc::ServerContext* context, DownloadStream* stream) {
            return codec::ToGrpc(self->ServeDownload(*context, *stream));
          },
          this));
}

grpc::Status Service::UploadShared(grpc::ServerContext* context, RingStream* stream) {
  return codec::ToGrpc(ServeUploadShared(*context, *stream));
}

grpc::Status Service::DownloadShared(grpc::ServerContext* context, RingStream* stream) {
  return codec::ToGrpc(ServeDownloadShared(*context, *stream));
}

std::function<bool()> Service::UploadPatience(const grpc::ServerContext& context,
                                              const session::Session& session) const {
  return
      [&context, &session, timeout = resources_.timeout, start = std::chrono::steady_clock::now()] {
        return context.IsCancelled() || (std::chrono::steady_clock::now() - start > timeout &&
                                         session.time_without_batches() > timeout);
      };
}

absl::Status Service::ServeUpload(grpc::ServerContext& context, UploadStream& stream) {
  ARRAYD_ASSIGN_OR_RETURN(const tenant::Tenant* tenant, authenticator_.Identify(context));
  ReceivedChunk chunk;
  if (!stream.Read(&chunk.message)) {
    return absl::InvalidArgumentError("an upload needs at least one chunk");
  }
  ARRAYD_RETURN_IF_ERROR(chunk.Parse());
  ARRAYD_ASSIGN_OR_RETURN(const auto entry,
                          registry_.Use(chunk.fields.session_id(), *tenant, &context));
  if (chunk.fields.ask_offset()) {
    ARRAYD_ASSIGN_OR_RETURN(const int64_t offset,
                            entry->session->transfers().Received(chunk.fields.transfer()));
    v1::UploadResponse response;
    response.set_offset(offset);
    stream.WriteLast(response, grpc::WriteOptions());
    return absl::OkStatus();
  }

  bool first = true;
  const auto next = [&]() -> absl::StatusOr<std::optional<Transfers::Chunk>> {
    if (!std::exchange(first, false)) {
      chunk.message.Clear();
      if (!stream.Read(&chunk.message)) return std::nullopt;
      ARRAYD_RETURN_IF_ERROR(chunk.Parse());
    }
    if (chunk.fields.cancel()) return CancelledByClient();
    return Transfers::Chunk{chunk.fields.offset(), chunk.data};
  };
  ARRAYD_RETURN_IF_ERROR(entry->session->transfers().Upload(
      chunk.fields.transfer(), next, UploadPatience(context, *entry->session)));
  stream.WriteLast(v1::UploadResponse(), grpc::WriteOptions());
  return absl::OkStatus();
}

absl::Status Service::ServeDownload(grpc::ServerContext& context, DownloadStream& stream) {
  ARRAYD_ASSIGN_OR_RETURN(const tenant::Tenant* tenant, authenticator_.Identify(context));
  v1::DownloadRequest request;
  if (!stream.Read(&request)) return absl::InvalidArgumentError("a download needs a request");
  ARRAYD_ASSIGN_OR_RETURN(const auto entry, registry_.Use(request.session_id(), *tenant, &context));
  return entry->session->transfers().Download(
      request.transfer(), request.offset(), [&](int64_t offset, Bytes data) {
        return stream.Write(DownloadChunkOf(offset, data)) ? absl::OkStatus() : ClientGone();
      });
}

absl::Status Service::ServeUploadShared(grpc::ServerContext& context, RingStream& stream) {
  ARRAYD_ASSIGN_OR_RETURN(const tenant::Tenant* tenant, authenticator_.Identify(context));
  v1::RingPiece piece;
  if (!stream.Read(&piece)) return absl::InvalidArgumentError("an upload needs at least one piece");
  ARRAYD_ASSIGN_OR_RETURN(const auto entry, registry_.Use(piece.session_id(), *tenant, &context));
  Transfers& transfers = entry->session->transfers();

  Pieces pieces(context, stream, transfers, piece);
  int64_t offset = 0;
  Bytes data;
  const auto next = [&]() -> absl::StatusOr<std::optional<Transfers::Chunk>> {
    ARRAYD_ASSIGN_OR_RETURN(const Pieces::Piece filled, pieces.Next());
    if (!filled) return std::nullopt;
    offset += std::ssize(std::exchange(data, *filled));
    return Transfers::Chunk{offset, {&data, 1}};
  };
  return transfers.Upload(piece.transfer(), next, UploadPatience(context, *entry->session),
                          [&] { pieces.Done(); });
}

absl::Status Service::ServeDownloadShared(grpc::ServerContext& context, RingStream& stream) {
  ARRAYD_ASSIGN_OR_RETURN(const tenant::Tenant* tenant, authenticator_.Identify(context));
  v1::RingPiece piece;
  if (!stream.Read(&piece))
    return absl::InvalidArgumentError("a download needs at least one piece");
  ARRAYD_ASSIGN_OR_RETURN(const auto entry, registry_.Use(piece.session_id(), *tenant, &context));
  Transfers& transfers = entry->session->transfers();

  Pieces pieces(context, stream, transfers, piece);
  const auto next = [&]() -> absl::StatusOr<std::span<std::byte>> {
    ARRAYD_ASSIGN_OR_RETURN(const Pieces::Piece room, pieces.Next());
    if (!room) return ClientGone();
    return *room;
  };
  return transfers.DownloadShared(piece.transfer(), next, [&] { pieces.Done(); });
}

}  // namespace arrayd::transport
