#pragma once

#include "arrayd/v1/service.grpc.pb.h"
#include "server/transport/registry.h"

namespace arrayd::auth {
class Authenticator;
}

namespace arrayd::transport {

class Lookout;

// Translates between the wire and the sessions. It uses gRPC's synchronous API, so that a small
// operation is read, run and answered by one thread.
class Service final : public v1::ArrayService::Service {
 public:
  using SessionStream = grpc::ServerReaderWriter<grpc::ByteBuffer, grpc::ByteBuffer>;
  using RingStream = grpc::ServerReaderWriter<v1::RingPieceDone, v1::RingPiece>;

  Service(session::Resources& resources, Registry& registry, auth::Authenticator& authenticator,
          Lookout& lookout);

  grpc::Status OpenSession(grpc::ServerContext* context, const v1::Hello* hello,
                           v1::Welcome* welcome) override;
  grpc::Status Execute(grpc::ServerContext* context, const v1::ExecuteRequest* request,
                       v1::Progress* progress) override;
  grpc::Status CloseSession(grpc::ServerContext* context, const v1::CloseSessionRequest* request,
                            v1::CloseSessionResponse* response) override;
  grpc::Status CancelWork(grpc::ServerContext* context, const v1::CancelWorkRequest* request,
                          v1::CancelWorkResponse* response) override;
  grpc::Status UploadShared(grpc::ServerContext* context, RingStream* stream) override;
  grpc::Status DownloadShared(grpc::ServerContext* context, RingStream* stream) override;

 private:
  using UploadStream = grpc::ServerReaderWriter<v1::UploadResponse, grpc::ByteBuffer>;
  using DownloadStream = grpc::ServerReaderWriter<grpc::ByteBuffer, v1::DownloadRequest>;

  // Fills in what does not depend on the session.
  absl::Status Greet(const v1::Hello& hello, const tenant::Tenant& caller, v1::Welcome& welcome);
  // Completes `entry` with a new session, and returns its id.
  absl::StatusOr<std::string> Open(const grpc::ServerContext& context, const v1::Hello& hello,
                                   tenant::Tenant& caller, session::Completions::Sink sink,
                                   Registry::Entry entry);
  absl::Status ServeOpen(grpc::ServerContext& context, const v1::Hello& hello,
                         v1::Welcome& welcome);
  absl::Status ServeClose(grpc::ServerContext& context, const v1::CloseSessionRequest& request);
  absl::Status ServeCancel(grpc::ServerContext& context, const v1::CancelWorkRequest& request);
  absl::Status ServeExecute(grpc::ServerContext& context, const v1::ExecuteRequest& request,
                            v1::Progress& progress);

  // session_call.cc
  void ServeBatchesUnparsed();
  absl::Status ServeSession(grpc::ServerContext& context, SessionStream& stream);

  // transfer_calls.cc
  void ServeChunksUnparsed();
  // Whether an upload's call has waited long enough for its operation.
  std::function<bool()> UploadPatience(const grpc::ServerContext& context,
                                       const session::Session& session) const;
  absl::Status ServeUpload(grpc::ServerContext& context, UploadStream& stream);
  absl::Status ServeDownload(grpc::ServerContext& context, DownloadStream& stream);
  absl::Status ServeUploadShared(grpc::ServerContext& context, RingStream& stream);
  absl::Status ServeDownloadShared(grpc::ServerContext& context, RingStream& stream);

  session::Resources& resources_;
  Registry& registry_;
  auth::Authenticator& authenticator_;
  Lookout& lookout_;
  const absl::StatusOr<std::string> daemon_id_ = RandomId();
};

}  // namespace arrayd::transport
