#pragma once

#include <grpcpp/server_context.h>
#include <grpcpp/support/sync_stream.h>

#include <cstddef>
#include <mutex>
#include <optional>
#include <span>
#include <utility>

#include "arrayd/v1/service.pb.h"
#include "proto/local/conveyor.h"
#include "proto/local/spinner.h"
#include "server/session/transfers.h"

namespace arrayd::transport {

absl::Status CancelledByClient();

// The pieces of the transfer ring that one UploadShared or DownloadShared call offers: a message
// for each, or a conveyor for all.
class Pieces {
 public:
  using Stream = grpc::ServerReaderWriterInterface<v1::RingPieceDone, v1::RingPiece>;
  using Piece = std::optional<std::span<std::byte>>;

  Pieces(const grpc::ServerContext& context, Stream& stream, session::Transfers& transfers,
         v1::RingPiece first)
      : context_(context), stream_(stream), transfers_(transfers), message_(std::move(first)) {}

  // Nothing if no more come.
  absl::StatusOr<Piece> Next();
  // Tells the client that one more has been copied. Any thread may call it.
  void Done();

 private:
  absl::StatusOr<Piece> NextOnConveyor();

  const grpc::ServerContext& context_;
  Stream& stream_;
  session::Transfers& transfers_;
  v1::RingPiece message_;
  std::optional<local::Conveyor> conveyor_;
  local::Spinner spinner_;
  int64_t taken_ = 0;
  bool ended_ = false;
  std::mutex writing_;
};

}  // namespace arrayd::transport
