// The Session call: opening or resuming a session, and reading its batches.
#include <utility>
#include <vector>

#include "proto/codec/codec.h"
#include "proto/model/error.h"
#include "server/auth/authenticator.h"
#include "server/rpc/batches.h"
#include "server/rpc/link.h"
#include "server/rpc/service.h"

namespace arrayd::rpc {
namespace {

// Holds a full batch of small operations, so that parsing one allocates nothing.
constexpr size_t kArenaBytes = 256 << 10;

session::Completions::Sink SinkInto(std::shared_ptr<Link> link) {
  return [link = std::move(link)](model::Completion completion) {
    v1::SessionResponse response;
    response.mutable_progress()->set_acknowledged(link->acknowledged);
    codec::Encode(std::move(completion), *response.mutable_progress()->add_completions());
    link->Send(std::move(response));
  };
}

enum class Ending : uint8_t { kNoMoreMessages, kGoodbye };

absl::StatusOr<Ending> ServeBatches(session::Session& session, Link& link, Link::Stream& stream) {
  std::vector<char> first_block(kArenaBytes);
  google::protobuf::Arena arena(first_block.data(), first_block.size());
  while (true) {
    arena.Reset();
    auto& request = *google::protobuf::Arena::CreateMessage<v1::SessionRequest>(&arena);
    if (!stream.Read(&request)) return Ending::kNoMoreMessages;
    if (request.has_goodbye()) return Ending::kGoodbye;
    if (!request.has_batch()) {
      return absl::InvalidArgumentError(
          "after the Hello, every message must hold a batch or a Goodbye");
    }
    const v1::Batch& batch = request.batch();
    link.Confirm(batch.received());
    auto& progress = *google::protobuf::Arena::CreateMessage<v1::Progress>(&arena);
    ARRAYD_RETURN_IF_ERROR(ApplyBatch(session, batch, progress, [] {}));
    link.acknowledged = progress.acknowledged();
    if (batch.acknowledge() || !progress.rejections().empty()) {
      v1::SessionResponse response;
      *response.mutable_progress() = progress;
      link.Send(std::move(response));
    }
  }
}

absl::StatusOr<Ending> Attend(const Registry::Entry& entry, grpc::ServerContext& context,
                              Link::Stream& stream, const v1::SessionResponse& welcome,
                              uint64_t received) {
  Link::Call call(*entry.link, context, stream);
  ARRAYD_RETURN_IF_ERROR(call.TakeOver(welcome, received));
  if (!call.StartReading()) return absl::CancelledError("the call was cancelled");
  ARRAYD_ASSIGN_OR_RETURN(const Ending ending, ServeBatches(*entry.session, *entry.link, stream));
  call.StopReading();
  if (ending != Ending::kGoodbye) ARRAYD_RETURN_IF_ERROR(AwaitCompletions(*entry.session, context));
  return ending;
}

}  // namespace

absl::Status Service::ServeSession(grpc::ServerContext& context, SessionStream& stream) {
  ARRAYD_ASSIGN_OR_RETURN(tenant::Tenant* const tenant, authenticator_.Identify(context));
  v1::SessionRequest first;
  if (!stream.Read(&first) || !first.has_hello()) {
    return absl::InvalidArgumentError("a session must begin with a Hello");
  }
  const v1::Hello& hello = first.hello();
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

  const absl::StatusOr<Ending> ending =
      Attend(*entry, context, stream, response, hello.resume().received());
  if (ending.ok() && *ending == Ending::kGoodbye) registry_.Close(id);
  registry_.Leave(id, *entry);
  return ending.status();
}

}  // namespace arrayd::rpc
