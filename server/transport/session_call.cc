// The Session call: opening or resuming a session, and reading its batches.
#include <grpcpp/support/method_handler.h>

#include <string_view>
#include <utility>
#include <vector>

#include "proto/codec/codec.h"
#include "proto/codec/direct.h"
#include "proto/codec/grpc_status.h"
#include "proto/model/error.h"
#include "server/auth/authenticator.h"
#include "server/transport/batches.h"
#include "server/transport/link.h"
#include "server/transport/lookout.h"
#include "server/transport/service.h"

namespace arrayd::transport {
namespace {

// A request, whose batch may have left its operations in the bytes that came.
struct Request {
  // False if no more come, or if one is malformed.
  bool Read(Link::Stream& stream) {
    grpc::ByteBuffer message;
    if (!stream.Read(&message)) return false;
    if (!message.TrySingleSlice(&bytes).ok() && !message.DumpToSingleSlice(&bytes).ok()) {
      return false;
    }
    return codec::ParseAroundOperations(
        {reinterpret_cast<const char*>(bytes.begin()), bytes.size()}, fields, operations);
  }

  grpc::Slice bytes;
  v1::SessionRequest fields;
  std::vector<std::string_view> operations;
};

session::Completions::Sink SinkInto(std::shared_ptr<Link> link) {
  return [link = std::move(link)](model::Completion completion) {
    v1::SessionResponse response;
    response.mutable_progress()->set_acknowledged(link->acknowledged);
    codec::Encode(std::move(completion), *response.mutable_progress()->add_completions());
    link->Send(std::move(response));
  };
}

enum class Ending : uint8_t { kNoMoreMessages, kGoodbye };

absl::StatusOr<Ending> ServeBatches(session::Session& session, Link& link, Link::Stream& stream,
                                    absl::FunctionRef<void()> on_batch) {
  while (true) {
    Request request;
    if (!request.Read(stream)) return Ending::kNoMoreMessages;
    if (request.fields.has_goodbye()) return Ending::kGoodbye;
    if (!request.fields.has_batch()) {
      return absl::InvalidArgumentError(
          "after the Hello, every message must hold a batch or a Goodbye");
    }
    on_batch();
    const v1::Batch& batch = request.fields.batch();
    link.Confirm(batch.received());
    v1::Progress progress;
    ARRAYD_RETURN_IF_ERROR(ApplyBatch(session, batch, progress, [] {}, request.operations));
    link.acknowledged = progress.acknowledged();
    if (batch.acknowledge() || !progress.rejections().empty()) {
      v1::SessionResponse response;
      *response.mutable_progress() = std::move(progress);
      link.Send(std::move(response));
    }
  }
}

absl::StatusOr<Ending> Attend(const Registry::Entry& entry, grpc::ServerContext& context,
                              Link::Stream& stream, const v1::SessionResponse& welcome,
                              uint64_t received, absl::FunctionRef<void()> on_batch) {
  Link::Call call(*entry.link, context, stream);
  ARRAYD_RETURN_IF_ERROR(call.TakeOver(welcome, received));
  if (!call.StartReading()) return absl::CancelledError("the call was cancelled");
  ARRAYD_ASSIGN_OR_RETURN(const Ending ending,
                          ServeBatches(*entry.session, *entry.link, stream, on_batch));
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
      new grpc::internal::BidiStreamingHandler<Service, grpc::ByteBuffer, v1::SessionResponse>(
          [](Service* self, grpc::ServerContext* context, SessionStream* stream) {
            return codec::ToGrpc(self->ServeSession(*context, *stream));
          },
          this));
}

absl::Status Service::ServeSession(grpc::ServerContext& context, SessionStream& stream) {
  ARRAYD_ASSIGN_OR_RETURN(tenant::Tenant* const tenant, authenticator_.Identify(context));
  Request first;
  if (!first.Read(stream) || !first.fields.has_hello()) {
    return absl::InvalidArgumentError("a session must begin with a Hello");
  }
  const v1::Hello& hello = first.fields.hello();
  v1::SessionResponse response;
  v1::Welcome& welcome = *response.mutable_welcome();
  ARRAYD_RETURN_IF_ERROR(Greet(hello, *tenant, welcome));

  std::string id = hello.resume().session_id();
  if (!hello.has_resume()) {
    const auto link =
        std::make_shared<Link>(hello.resumable() ? resources_.grace : std::chrono::milliseconds());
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
  welcome.set_acknowledged(entry->link->acknowledged);
  if (resumable) welcome.set_grace_milliseconds(resources_.grace.count());

  std::chrono::steady_clock::time_point last_batch;
  const auto on_batch = [&] {
    registry_.Stir();
    lookout_.NoteBatch(last_batch);
  };
  const absl::StatusOr<Ending> ending =
      Attend(*entry, context, stream, response, hello.resume().received(), on_batch);
  if (ending.ok() && *ending == Ending::kGoodbye) registry_.Close(id);
  registry_.Leave(id, *entry);
  return ending.status();
}

}  // namespace arrayd::transport
