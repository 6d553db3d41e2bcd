#include "client/src/transport/calls.h"

#include <utility>

#include "arrayd/v1/service.pb.h"
#include "proto/model/error.h"

namespace arrayd::client {
namespace {

class UnaryCall final : public Call {
 public:
  UnaryCall(const char* method, std::string_view request, Finished finished)
      : Call(method), request_(request), finished_(std::move(finished)) {}

 private:
  void OnStarted() override { Send(request_, /*last=*/true); }
  void OnFinished(const absl::Status& status) override { finished_(status); }

  Message request_;
  Finished finished_;
};

}  // namespace

std::unique_ptr<Call> MakeUnary(const char* method, std::string_view request, Finished finished) {
  return std::make_unique<UnaryCall>(method, request, std::move(finished));
}

absl::Status ExplainRefusal(const absl::Status& status) {
  if (!absl::IsResourceExhausted(status) || model::KindOf(status) != model::ErrorKind::kConnection)
    return status;
  // A lack of memory would be taken to lie in the array.
  return model::Error(model::ErrorKind::kInternal,
                      "the daemon refused the call, as it does when it can start no thread: " +
                          std::string(status.message()) + ". The session goes on, so try again");
}

std::unique_ptr<Call> MakeProbe(std::function<void(bool)> finished) {
  return MakeUnary("/grpc.health.v1.Health/Check", "",
                   [finished = std::move(finished)](const absl::Status& status) {
                     finished(!absl::IsUnavailable(status));
                   });
}

std::unique_ptr<Call> MakeFarewell(const std::string& session_id, bool when_broken,
                                   Finished finished) {
  v1::CloseSessionRequest request;
  request.set_session_id(session_id);
  request.set_when_broken(when_broken);
  return MakeUnary("/arrayd.v1.ArrayService/CloseSession", request.SerializeAsString(),
                   std::move(finished));
}

}  // namespace arrayd::client
