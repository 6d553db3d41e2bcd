// bare_server ADDRESS: parses the daemon's own messages and does nothing with them, to show what
// gRPC itself costs. It answers a batch only if the batch asks for an acknowledgement.
#include <grpcpp/grpcpp.h>

#include <cstdio>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "arrayd/v1/service.grpc.pb.h"

namespace {

namespace v1 = arrayd::v1;

class BareService : public v1::ArrayService::Service {
  grpc::Status Session(
      grpc::ServerContext* /*context*/,
      grpc::ServerReaderWriter<v1::SessionResponse, v1::SessionRequest>* stream) override {
    std::vector<char> first_block(256 << 10);
    google::protobuf::Arena arena(first_block.data(), first_block.size());
    const v1::SessionResponse response;
    while (true) {
      arena.Reset();
      auto* request = google::protobuf::Arena::CreateMessage<v1::SessionRequest>(&arena);
      if (!stream->Read(request)) return grpc::Status::OK;
      if (request->batch().acknowledge()) stream->Write(response);
    }
  }
};

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  // As in the daemon.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  BareService service;
  const auto server = grpc::ServerBuilder()
                          .AddListeningPort(argv[1], grpc::InsecureServerCredentials())
                          .RegisterService(&service)
                          .BuildAndStart();
  if (server == nullptr) return 1;
  std::puts("listening");
  std::fflush(stdout);
  server->Wait();
}
