#include "client/src/calls.h"

#include <fmt/core.h>

#include <utility>

#include "arrayd/v1/service.pb.h"
#include "proto/codec/codec.h"
#include "proto/model/error.h"
#include "proto/model/protocol.h"

namespace arrayd::client {
namespace {

using model::ErrorKind;

class ProbeCall final : public Call {
 public:
  explicit ProbeCall(std::function<void(bool)> finished)
      : Call("/grpc.health.v1.Health/Check"), finished_(std::move(finished)) {}

 private:
  void OnStarted() override { Send(Message(std::string_view()), /*last=*/true); }
  void OnFinished(const absl::Status& status) override { finished_(!absl::IsUnavailable(status)); }

  std::function<void(bool)> finished_;
};

Welcome Decode(const v1::Welcome& wire) {
  Welcome welcome{wire.session_id(), wire.daemon_version()};
  for (const v1::Device& device : wire.devices()) {
    welcome.devices.push_back(
        {device.name(), device.description(), device.memory_bytes(), device.uuid()});
  }
  // So that there always is a default.
  if (welcome.devices.empty()) welcome.devices.emplace_back();
  return welcome;
}

}  // namespace

SessionCall::SessionCall(const std::string& client_name, Handlers handlers)
    : Call("/arrayd.v1.ArrayService/Session"), handlers_(std::move(handlers)) {
  v1::SessionRequest request;
  request.mutable_hello()->set_min_version(model::kProtocolVersion);
  request.mutable_hello()->set_max_version(model::kProtocolVersion);
  request.mutable_hello()->set_client_name(client_name);
  backlog_.emplace_back(request.SerializeAsString());
}

void SessionCall::Enqueue(Message batch) {
  backlog_.push_back(std::move(batch));
  if (!writing_) OnSent();
}

void SessionCall::OnSent() {
  writing_ = !backlog_.empty();
  if (!writing_) return;
  Send(std::move(backlog_.front()));
  backlog_.pop_front();
}

void SessionCall::OnReceived(const Message& message) {
  v1::SessionResponse response;
  if (!message.Parse(response)) {
    handlers_.ended(model::Error(ErrorKind::kConnection, "its answer is not arrayd's protocol"));
  } else if (response.has_welcome() && response.welcome().version() != model::kProtocolVersion) {
    handlers_.ended(
        model::Error(ErrorKind::kConnection, absl::StatusCode::kFailedPrecondition,
                     fmt::format("arrayd {} speaks protocol version {} and this client version {}",
                                 response.welcome().daemon_version(), response.welcome().version(),
                                 model::kProtocolVersion)));
  } else if (response.has_welcome()) {
    handlers_.welcomed(Decode(response.welcome()));
  } else if (response.has_progress()) {
    for (const v1::Rejection& rejection : response.progress().rejections()) {
      handlers_.rejected(codec::Decode(rejection.error()));
    }
    for (v1::Completion& completion : *response.mutable_progress()->mutable_completions()) {
      handlers_.completed(codec::Decode(std::move(completion)));
    }
  }
}

void SessionCall::OnFinished(const absl::Status& status) {
  handlers_.ended(status.ok() ? model::Error(ErrorKind::kConnection, "it ended the session")
                              : status);
}

std::unique_ptr<Call> MakeProbe(std::function<void(bool)> finished) {
  return std::make_unique<ProbeCall>(std::move(finished));
}

}  // namespace arrayd::client
