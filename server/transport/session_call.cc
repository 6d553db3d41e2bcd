// The Session call: opening or resuming a session, and reading its batches.
#include <grpcpp/support/method_handler.h>

#include <exception>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "proto/codec/envelope.h"
#include "proto/codec/grpc_status.h"
#include "proto/model/error.h"
#include "server/auth/authenticator.h"
#include "server/transport/batches.h"
#include "server/transport/link.h"
#include "server/transport/lookout.h"
#include "server/transport/service.h"

namespace arrayd::transport {
namespace {

session::Completions::Sink SinkInto(std::shared_ptr<Link> link) {
  return [link = std::move(link)](model::Completion&& completion) {
    link->Send(std::move(completion));
  };
}

absl::StatusOr<Ending> Attend(const Registry::Entry& entry, grpc::ServerContext& context,
                              Carrier& carrier, const v1::SessionResponse& welcome,
                              uint64_t received, absl::FunctionRef<void()> on_batch) {
  Link::Call call(*entry.link, carrier);
  ARRAYD_RETURN_IF_ERROR(call.TakeOver(welcome, received));
  if (!call.StartReading()) return absl::CancelledError("the call was cancelled");
  ARRAYD_ASSIGN_OR_RETURN(const Ending ending,
                          ServeBatches(*entry.session, *entry.link, carrier, on_batch));
  call.StopReading();
  if (ending != Ending::kGoodbye) ARRAYD_RETURN_IF_ERROR(AwaitCompletions(*entry.session, context));
  return ending;
}

}  // namespace

// The generated handler would make a message of every operation.
void Service::ServeBatchesUnparsed() {
  const auto* service = v1::Hello::descriptor()->file()->FindServiceByName("ArrayService");
  MarkMethodStreamed(
      service->FindMethodByName("Session")->index(),
      new grpc::internal::BidiStreamingHandler<Service, grpc::ByteBuffer, grpc::ByteBuffer>(
          [](Service* self, grpc::ServerContext* context, SessionStream* stream) {
            return codec::ToGrpc(self->ServeSession(*context, *stream));
          },
          this));
}

absl::Status Service::ServeSession(grpc::ServerContext& context, SessionStream& stream) {
  ARRAYD_ASSIGN_OR_RETURN(tenant::Tenant* const tenant, authenticator_.Identify(context));
  std::chrono::steady_clock::time_point last_message;
  Carrier carrier(context, stream, [&] { lookout_.NoteMessage(last_message); });
  Carrier::Message message;
  ARRAYD_ASSIGN_OR_RETURN(const bool came, carrier.Read(message));
  v1::SessionRequest first;
  std::vector<std::string_view> operations;
  if (!came || !codec::ParseRequest(message.bytes, first, operations) || !first.has_hello()) {
    return absl::InvalidArgumentError("a session must begin with a Hello");
  }
  const v1::Hello& hello = first.hello();
  v1::SessionResponse response;
  v1::Welcome& welcome = *response.mutable_welcome();
  ARRAYD_RETURN_IF_ERROR(Greet(hello, *tenant, welcome));

  std::string id = hello.resume().session_id();
  if (!hello.has_resume()) {
    const auto link =
        std::make_shared<Link>(hello.resumable() ? resources_.grace : std::chrono::milliseconds(),
                               tenant->memory().overhead().kept);
    ARRAYD_ASSIGN_OR_RETURN(id, Open(context, hello, *tenant, SinkInto(link), {.link = link}));
  } else if (hello.resume().daemon_id() != welcome.daemon_id()) {
    return model::Error(model::ErrorKind::kConnection, absl::StatusCode::kAborted,
                        "the daemon has restarted, and sessions do not outlive it");
  }
  ARRAYD_ASSIGN_OR_RETURN(const auto entry, registry_.Use(id, *tenant));
  const bool resumable = entry->link != nullptr && entry->link->resumable();
  if (hello.has_resume()) {
    if (!resumable) return absl::FailedPreconditionError("the session is not resumable");
    registry_.Resumed(id);
  }
  welcome.set_session_id(id);
  welcome.set_default_device(entry->session->home());
  welcome.set_acknowledged(entry->link->acknowledged);
  if (resumable) welcome.set_grace_milliseconds(resources_.grace.count());

  absl::StatusOr<Ending> ending;
  try {
    ending = Attend(*entry, context, carrier, response, hello.resume().received(),
                    [this] { registry_.Stir(); });
  } catch (const std::exception& error) {
    // As from a library that lacks a thread. After a resume, the rest of the batch would count as
    // done, and the client would wait for its answers for ever.
    const std::string reason = std::string("the daemon failed in a batch: ") + error.what();
    registry_.Kill(entry->session->number(), reason).IgnoreError();
    ending = absl::InternalError(reason);
  }
  if (ending.ok() && *ending == Ending::kGoodbye) registry_.Close(id);
  registry_.Leave(id, *entry);
  return ending.status();
}

}  // namespace arrayd::transport
