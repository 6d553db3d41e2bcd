#include "server/rpc/service.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <atomic>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/functional/function_ref.h"
#include "absl/strings/escaping.h"
#include "proto/codec/codec.h"
#include "proto/codec/grpc_status.h"
#include "proto/model/error.h"
#include "proto/model/protocol.h"
#include "server/rpc/mailbox.h"

namespace arrayd::rpc {
namespace {

constexpr int kMaxRejections = 64;
constexpr size_t kMaxLoggedName = 64;
// Holds a full batch of small operations, so that parsing one allocates nothing.
constexpr size_t kArenaBytes = 256 << 10;
constexpr std::chrono::milliseconds kCancellationPoll{100};

absl::Status ApplyBatch(session::Session& session, const v1::Batch& batch, v1::Progress& progress,
                        absl::FunctionRef<void()> if_new) {
  session::Session::Turn turn(session);
  ARRAYD_ASSIGN_OR_RETURN(const bool is_new, turn.Admit(batch.sequence()));
  progress.set_acknowledged(turn.acknowledged());
  if (!is_new) return absl::OkStatus();
  if_new();

  model::Operation operation;
  for (int i = 0; i < batch.operations_size(); ++i) {
    absl::Status status = codec::Decode(batch.operations(i), operation);
    if (status.ok()) {
      status = turn.interpreter().Apply(operation);
    } else {
      turn.interpreter().Reject(operation, status);
    }
    if (session.completions().cancelled()) return session::SessionEnded();
    if (status.ok() || progress.rejections_size() == kMaxRejections) continue;
    v1::Rejection& rejection = *progress.add_rejections();
    rejection.set_sequence(turn.acknowledged());
    rejection.set_operation(i);
    codec::Encode(status, *rejection.mutable_error());
  }
  return absl::OkStatus();
}

absl::Status AwaitCompletions(session::Session& session, const grpc::ServerContext& context) {
  do {
    if (context.IsCancelled()) return absl::CancelledError("the call was cancelled");
  } while (!session.completions().Settle(kCancellationPoll));
  return absl::OkStatus();
}

Registry::Probe ProbeOf(const grpc::ServerContext& context) {
  return [&context] { return context.IsCancelled(); };
}

// gRPC allows one write at a time.
class Responder {
 public:
  explicit Responder(Service::SessionStream& stream) : stream_(stream) {}

  void Send(const v1::SessionResponse& response) {
    const std::lock_guard lock(mutex_);
    stream_.Write(response);
  }

  void Send(model::Completion completion) {
    v1::SessionResponse response;
    response.mutable_progress()->set_acknowledged(acknowledged);
    codec::Encode(std::move(completion), *response.mutable_progress()->add_completions());
    Send(response);
  }

  std::atomic<uint64_t> acknowledged = 0;

 private:
  Service::SessionStream& stream_;
  std::mutex mutex_;
};

absl::Status ServeBatches(session::Session& session, Service::SessionStream& stream,
                          Responder& responder) {
  std::vector<char> first_block(kArenaBytes);
  google::protobuf::Arena arena(first_block.data(), first_block.size());
  while (true) {
    arena.Reset();
    auto& request = *google::protobuf::Arena::CreateMessage<v1::SessionRequest>(&arena);
    if (!stream.Read(&request)) return absl::OkStatus();
    if (!request.has_batch()) {
      return absl::InvalidArgumentError("after the Hello, every message must hold a batch");
    }
    auto& response = *google::protobuf::Arena::CreateMessage<v1::SessionResponse>(&arena);
    v1::Progress& progress = *response.mutable_progress();
    ARRAYD_RETURN_IF_ERROR(ApplyBatch(session, request.batch(), progress, [] {}));
    responder.acknowledged = progress.acknowledged();
    if (request.batch().acknowledge() || !progress.rejections().empty()) responder.Send(response);
  }
}

}  // namespace

grpc::Status Service::Session(grpc::ServerContext* context, SessionStream* stream) {
  return codec::ToGrpc(ServeSession(*context, *stream));
}

grpc::Status Service::OpenSession(grpc::ServerContext* /*context*/, const v1::Hello* hello,
                                  v1::Welcome* welcome) {
  const auto mailbox = std::make_shared<Mailbox>();
  Registry::Entry entry{.mailbox = mailbox};
  welcome->set_idle_timeout_seconds(resources_.timeout.count());
  return codec::ToGrpc(Greet(
      *hello, [mailbox](model::Completion completion) { mailbox->Put(std::move(completion)); },
      entry, *welcome));
}

grpc::Status Service::Execute(grpc::ServerContext* context, const v1::ExecuteRequest* request,
                              v1::Progress* progress) {
  return codec::ToGrpc(ServeExecute(*context, *request, *progress));
}

grpc::Status Service::CloseSession(grpc::ServerContext* context,
                                   const v1::CloseSessionRequest* request,
                                   v1::CloseSessionResponse* /*response*/) {
  return codec::ToGrpc([&] {
    ARRAYD_RETURN_IF_ERROR(UseUnary(*context, request->session_id()).status());
    return registry_.Close(request->session_id());
  }());
}

absl::Status Service::Greet(const v1::Hello& hello, session::Completions::Sink sink,
                            Registry::Entry& entry, v1::Welcome& welcome) {
  if (hello.min_version() > model::kProtocolVersion) {
    return absl::FailedPreconditionError(
        fmt::format("the client needs protocol version {} and arrayd {} speaks up to {}: upgrade "
                    "the daemon",
                    hello.min_version(), ARRAYD_VERSION, model::kProtocolVersion));
  }
  ARRAYD_RETURN_IF_ERROR(resources_.Health());
  ARRAYD_ASSIGN_OR_RETURN(entry.session, session::Session::Open(resources_, resources_.tenants.Get("anonymous"), std::move(sink)));
  ARRAYD_ASSIGN_OR_RETURN(*welcome.mutable_session_id(), registry_.Add(entry));
  spdlog::debug("session opened for \"{}\"",
                absl::CEscape(hello.client_name().substr(0, kMaxLoggedName)));

  welcome.set_version(model::kProtocolVersion);
  welcome.set_daemon_version(ARRAYD_VERSION);
  const auto& actions = *v1::Operation::descriptor()->FindOneofByName("action");
  for (int i = 0; i < actions.field_count(); ++i) {
    welcome.add_capabilities(actions.field(i)->name());
  }
  for (const kernels::DeviceInfo& info : resources_.Describe()) {
    v1::Device& device = *welcome.add_devices();
    device.set_name(info.name);
    device.set_description(info.description);
    device.set_memory_bytes(info.memory_bytes);
    device.set_uuid(info.uuid);
  }
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<const Registry::Entry>> Service::Use(
    const grpc::ServerContext& context, const std::string& id) {
  return registry_.Use(id, ProbeOf(context));
}

absl::StatusOr<std::shared_ptr<const Registry::Entry>> Service::UseUnary(
    const grpc::ServerContext& context, const std::string& id) {
  ARRAYD_ASSIGN_OR_RETURN(auto entry, Use(context, id));
  if (entry->mailbox != nullptr) return entry;
  return absl::FailedPreconditionError(
      "this session belongs to a Session call, and takes batches and ends only there");
}

absl::Status Service::ServeSession(grpc::ServerContext& context, SessionStream& stream) {
  v1::SessionRequest first;
  if (!stream.Read(&first) || !first.has_hello()) {
    return absl::InvalidArgumentError("a session must begin with a Hello");
  }
  Responder responder(stream);
  Registry::Entry entry{.abandoned = ProbeOf(context)};
  v1::SessionResponse response;
  ARRAYD_RETURN_IF_ERROR(Greet(
      first.hello(), [&](model::Completion completion) { responder.Send(std::move(completion)); },
      entry, *response.mutable_welcome()));
  const absl::Cleanup close = [&] {
    registry_.Close(response.welcome().session_id()).IgnoreError();
  };
  responder.Send(response);

  ARRAYD_RETURN_IF_ERROR(ServeBatches(*entry.session, stream, responder));
  return AwaitCompletions(*entry.session, context);
}

absl::Status Service::ServeExecute(grpc::ServerContext& context, const v1::ExecuteRequest& request,
                                   v1::Progress& progress) {
  ARRAYD_ASSIGN_OR_RETURN(const auto entry, UseUnary(context, request.session_id()));
  session::Session& session = *entry->session;
  Mailbox& mailbox = *entry->mailbox;
  const v1::Batch& batch = request.batch();
  ARRAYD_RETURN_IF_ERROR(Mailbox::CheckFits(batch));
  const std::lock_guard calling(mailbox.calling);
  // A call that was cancelled may have left some to come.
  ARRAYD_RETURN_IF_ERROR(AwaitCompletions(session, context));

  ARRAYD_RETURN_IF_ERROR(ApplyBatch(session, batch, progress, [&] { mailbox.Clear(); }));
  if (batch.sequence() != 0 && batch.sequence() < progress.acknowledged()) return absl::OkStatus();
  mailbox.Put(progress);
  ARRAYD_RETURN_IF_ERROR(AwaitCompletions(session, context));
  progress = mailbox.Answer();
  return absl::OkStatus();
}

}  // namespace arrayd::rpc
