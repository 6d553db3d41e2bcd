#pragma once

#include "arrayd/v1/service.grpc.pb.h"
#include "server/rpc/registry.h"

namespace arrayd::rpc {

// Translates between the wire and the sessions. It uses gRPC's synchronous API, so that a small
// operation is read, run and answered by one thread.
class Service final : public v1::ArrayService::Service {
 public:
  using SessionStream = grpc::ServerReaderWriter<v1::SessionResponse, v1::SessionRequest>;
  using RingStream = grpc::ServerReaderWriter<v1::RingPieceDone, v1::RingPiece>;

  Service(session::Resources& resources, Registry& registry)
      : resources_(resources), registry_(registry) {
    ServeChunksUnparsed();
  }

  grpc::Status Session(grpc::ServerContext* context, SessionStream* stream) override;
  grpc::Status OpenSession(grpc::ServerContext* context, const v1::Hello* hello,
                           v1::Welcome* welcome) override;
  grpc::Status Execute(grpc::ServerContext* context, const v1::ExecuteRequest* request,
                       v1::Progress* progress) override;
  grpc::Status CloseSession(grpc::ServerContext* context, const v1::CloseSessionRequest* request,
                            v1::CloseSessionResponse* response) override;
  grpc::Status UploadShared(grpc::ServerContext* context, RingStream* stream) override;
  grpc::Status DownloadShared(grpc::ServerContext* context, RingStream* stream) override;

 private:
  using UploadStream = grpc::ServerReaderWriter<v1::UploadResponse, grpc::ByteBuffer>;
  using DownloadStream = grpc::ServerReaderWriter<grpc::ByteBuffer, v1::DownloadRequest>;

  absl::Status Greet(const v1::Hello& hello, session::Completions::Sink sink,
                     Registry::Entry& entry, v1::Welcome& welcome);
  absl::StatusOr<std::shared_ptr<const Registry::Entry>> Use(const grpc::ServerContext& context,
                                                             const std::string& id);
  absl::StatusOr<std::shared_ptr<const Registry::Entry>> UseUnary(
      const grpc::ServerContext& context, const std::string& id);
  absl::Status ServeSession(grpc::ServerContext& context, SessionStream& stream);
  absl::Status ServeExecute(grpc::ServerContext& context, const v1::ExecuteRequest& request,
                            v1::Progress& progress);

  // transfer_calls.cc
  void ServeChunksUnparsed();
  // Whether an upload's call has waited long enough for its operation.
  std::function<bool()> UploadPatience(const grpc::ServerContext& context,
                                       const session::Session& session) const;
  absl::Status ServeUpload(const grpc::ServerContext& context, UploadStream& stream);
  absl::Status ServeDownload(const grpc::ServerContext& context, DownloadStream& stream);
  absl::Status ServeUploadShared(const grpc::ServerContext& context, RingStream& stream);
  absl::Status ServeDownloadShared(const grpc::ServerContext& context, RingStream& stream);

  session::Resources& resources_;
  Registry& registry_;
};

}  // namespace arrayd::rpc
