#pragma once

#include "arrayd/v1/service.grpc.pb.h"
#include "server/rpc/registry.h"

namespace arrayd::rpc {

// Translates between the wire and the sessions. It uses gRPC's synchronous API, so that a small
// operation is read, run and answered by one thread.
class Service final : public v1::ArrayService::Service {
 public:
  using SessionStream = grpc::ServerReaderWriter<v1::SessionResponse, v1::SessionRequest>;

  Service(session::Resources& resources, Registry& registry)
      : resources_(resources), registry_(registry) {}

  grpc::Status Session(grpc::ServerContext* context, SessionStream* stream) override;
  grpc::Status OpenSession(grpc::ServerContext* context, const v1::Hello* hello,
                           v1::Welcome* welcome) override;
  grpc::Status Execute(grpc::ServerContext* context, const v1::ExecuteRequest* request,
                       v1::Progress* progress) override;
  grpc::Status CloseSession(grpc::ServerContext* context, const v1::CloseSessionRequest* request,
                            v1::CloseSessionResponse* response) override;
  grpc::Status Upload(grpc::ServerContext* context, grpc::ServerReader<v1::UploadChunk>* chunks,
                      v1::UploadResponse* response) override;
  grpc::Status Download(grpc::ServerContext* context, const v1::DownloadRequest* request,
                        grpc::ServerWriter<v1::DownloadChunk>* chunks) override;

 private:
  absl::Status Greet(const v1::Hello& hello, session::Completions::Sink sink,
                     Registry::Entry& entry, v1::Welcome& welcome);
  absl::StatusOr<std::shared_ptr<const Registry::Entry>> UseUnary(
      const grpc::ServerContext& context, const std::string& id);
  absl::Status ServeSession(grpc::ServerContext& context, SessionStream& stream);
  absl::Status ServeExecute(grpc::ServerContext& context, const v1::ExecuteRequest& request,
                            v1::Progress& progress);
  absl::Status ServeUpload(grpc::ServerContext& context,
                           grpc::ServerReader<v1::UploadChunk>& chunks);
  absl::Status ServeDownload(const grpc::ServerContext& context, const v1::DownloadRequest& request,
                             grpc::ServerWriter<v1::DownloadChunk>& chunks);

  session::Resources& resources_;
  Registry& registry_;
};

}  // namespace arrayd::rpc
