#include "client/cli/caller.h"

#include <google/protobuf/message_lite.h>

#include <utility>

#include "client/cli/daemon.h"
#include "client/cli/terminal.h"
#include "client/src/transport/errors.h"
#include "client/src/transport/stream_socket.h"

namespace arrayd::cli {
namespace {

[[noreturn]] void ThrowGarbled() { client::Throw(absl::InternalError("the answer is garbled")); }

}  // namespace

struct Caller::Stream::State {
  client::Call* call = nullptr;  // Until there is an outcome.
  bool can_send = false;
  std::optional<client::Message> answer;
  std::optional<absl::Status> outcome;
};

class Caller::Stream::Call : public client::Call {
 public:
  Call(const char* method, std::shared_ptr<State> state)
      : client::Call(method), state_(std::move(state)) {
    state_->call = this;
  }

 private:
  void OnStarted() override { state_->can_send = true; }
  void OnSent() override { state_->can_send = true; }
  bool HasRoom() const override { return !state_->answer; }
  void OnReceived(const client::Message& message) override { state_->answer = message; }
  void OnFinished(const absl::Status& status) override { state_->outcome = status; }

  std::shared_ptr<State> state_;
};

Caller::Stream::Stream(Caller& caller, const char* method)
    : caller_(caller),
      patience_(std::in_place, caller.patience_, CheckInterrupt),
      state_(std::make_shared<State>()) {
  const absl::StatusOr<client::Credentials::Metadata> metadata = caller.Connect();
  if (!metadata.ok()) caller.Fail(metadata.status());
  caller.channel_.Start(std::make_unique<Call>(method, state_), *metadata);
}

Caller::Stream::~Stream() {
  if (!state_->outcome) caller_.channel_.Abort();
}

void Caller::Stream::Send(const Message& message, bool last) {
  Await([&] { return state_->can_send; });
  if (state_->outcome) return;
  state_->can_send = false;
  state_->call->Send(client::Message(message.SerializeAsString()), last);
}

bool Caller::Stream::Receive(Message& message) {
  Await([&] { return state_->answer.has_value(); });
  const std::optional<client::Message> answer = std::exchange(state_->answer, std::nullopt);
  if (!answer) return false;
  patience_.reset();
  caller_.was_answered_ = true;
  if (!answer->Parse(message)) ThrowGarbled();
  return true;
}

void Caller::Stream::Finish() {
  Await([&] { return state_->answer.has_value(); });
  if (state_->answer) ThrowGarbled();
}

// Also returns once the call has ended well.
void Caller::Stream::Await(absl::FunctionRef<bool()> is_ready) {
  client::Channel& channel = caller_.channel_;
  while (!is_ready() && !state_->outcome) {
    CheckInterrupt();
    channel.ResumeReading();
    if (const auto event = channel.Poll(client::Patience::kInterruptPeriod)) {
      channel.Dispatch(*event);
    } else if (const absl::Status late = patience_ ? patience_->GoOn() : absl::OkStatus();
               !late.ok()) {
      caller_.Fail(late);
    }
  }
  const absl::Status status = state_->outcome.value_or(absl::OkStatus());
  if (status.ok()) return;
  caller_.Fail(caller_.was_answered_
                   ? status
                   : client::Diagnose(status, caller_.credentials_, caller_.patience_));
}

Caller::Caller(const model::Address& address, const ConnectOptions& options, bool proves_identity)
    : address_(model::ToString(address)),
      patience_(options.connect_timeout),
      credentials_(client::Check("connect", client::Credentials::For(address, options))),
      channel_(credentials_),
      needs_ticket_(proves_identity) {}

void Caller::Ask(const char* method, const Message& request, Message& response) {
  Stream stream(*this, method);
  stream.Send(request, /*last=*/true);
  if (!stream.Receive(response)) ThrowGarbled();
  stream.Finish();
}

absl::StatusOr<client::Credentials::Metadata> Caller::Connect() {
  // The token may have been rotated under a command that runs for long.
  if (was_answered_) credentials_.secrets().ReadAgain().IgnoreError();
  client::Credentials::Metadata metadata = credentials_.ForCall();
  // The daemon may have hung up since the last call.
  while (const auto event = channel_.Poll({})) channel_.Dispatch(*event);
  if (channel_.is_connected()) return metadata;
  if (needs_ticket_) {
    ARRAYD_ASSIGN_OR_RETURN(metadata, credentials_.ForHandshake(patience_, CheckInterrupt));
  }
  ARRAYD_ASSIGN_OR_RETURN(auto socket,
                          client::StreamSocket::Dial(credentials_, patience_, CheckInterrupt));
  channel_.Renew(std::move(socket));
  return metadata;
}

void Caller::Fail(const absl::Status& failure) const {
  const std::optional<std::string> advice = client::AdviceOf(failure);
  if (!advice && model::KindOf(failure) != model::ErrorKind::kConnection) client::Throw(failure);
  throw Unreachable(
      client::ToError(model::InContext("cannot reach the daemon at " + address_, failure)),
      advice.value_or(""));
}

}  // namespace arrayd::cli
