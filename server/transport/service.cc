#include "server/transport/service.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <utility>

#include "proto/codec/grpc_status.h"
#include "proto/model/error.h"
#include "proto/model/protocol.h"
#include "proto/model/quote.h"
#include "server/auth/authenticator.h"
#include "server/transport/batches.h"
#include "server/transport/link.h"
#include "server/transport/mailbox.h"

namespace arrayd::transport {
namespace {

constexpr size_t kMaxClientName = 64;

// Cuts between characters, so that it stays valid text.
std::string ClientName(const v1::Hello& hello) {
  const std::string& name = hello.client_name();
  size_t end = std::min(name.size(), kMaxClientName);
  while (end > 0 && (name[end] & 0xc0) == 0x80) --end;
  return name.substr(0, end);
}

absl::Status BelongsToACall() {
  return absl::FailedPreconditionError(
      "this session belongs to a Session call, and takes batches and ends only there");
}

}  // namespace

Service::Service(session::Resources& resources, Registry& registry,
                 auth::Authenticator& authenticator, Lookout& lookout)
    : resources_(resources), registry_(registry), authenticator_(authenticator), lookout_(lookout) {
  ServeBatchesUnparsed();
  ServeChunksUnparsed();
}

grpc::Status Service::OpenSession(grpc::ServerContext* context, const v1::Hello* hello,
                                  v1::Welcome* welcome) {
  return codec::ToGrpc(ServeOpen(*context, *hello, *welcome));
}

grpc::Status Service::Execute(grpc::ServerContext* context, const v1::ExecuteRequest* request,
                              v1::Progress* progress) {
  return codec::ToGrpc(ServeExecute(*context, *request, *progress));
}

grpc::Status Service::CloseSession(grpc::ServerContext* context,
                                   const v1::CloseSessionRequest* request,
                                   v1::CloseSessionResponse* /*response*/) {
  return codec::ToGrpc(ServeClose(*context, *request));
}

grpc::Status Service::CancelWork(grpc::ServerContext* context, const v1::CancelWorkRequest* request,
                                 v1::CancelWorkResponse* /*response*/) {
  return codec::ToGrpc(ServeCancel(*context, *request));
}

absl::Status Service::Greet(const v1::Hello& hello, const tenant::Tenant& caller,
                            v1::Welcome& welcome) {
  if (hello.min_version() > model::kProtocolVersion) {
    return absl::FailedPreconditionError(
        fmt::format("the client needs protocol version {} and arrayd {} speaks up to {}: upgrade "
                    "the daemon",
                    hello.min_version(), ARRAYD_VERSION, model::kProtocolVersion));
  }
  ARRAYD_RETURN_IF_ERROR(resources_.Health());
  ARRAYD_ASSIGN_OR_RETURN(*welcome.mutable_daemon_id(), daemon_id_);
  welcome.set_tenant(caller.name());
  welcome.set_admin(caller.policy().admin);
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

absl::StatusOr<std::string> Service::Open(const grpc::ServerContext& context,
                                          const v1::Hello& hello, tenant::Tenant& caller,
                                          session::Completions::Sink sink, Registry::Entry entry) {
  const bool resumable = entry.link != nullptr && entry.link->resumable();
  std::optional<std::string_view> device;
  if (hello.has_device()) device = hello.device();
  ARRAYD_ASSIGN_OR_RETURN(entry.session, session::Session::Open(resources_, caller, std::move(sink),
                                                                resumable, device));
  entry.client_name = ClientName(hello);
  entry.process = Process(authenticator_.ProcessOf(context));
  spdlog::debug("session opened for {} of tenant {}, with the number {}",
                model::Quote(entry.client_name), model::Quote(caller.name()),
                entry.session->number());
  return registry_.Add(std::move(entry));
}

absl::Status Service::ServeOpen(grpc::ServerContext& context, const v1::Hello& hello,
                                v1::Welcome& welcome) {
  ARRAYD_ASSIGN_OR_RETURN(tenant::Tenant* const tenant, authenticator_.Identify(context));
  if (hello.has_resume()) return absl::InvalidArgumentError("only a Session call can resume");
  ARRAYD_RETURN_IF_ERROR(Greet(hello, *tenant, welcome));
  welcome.set_idle_timeout_seconds(resources_.timeout.count());
  const auto mailbox = std::make_shared<Mailbox>();
  const auto sink = [mailbox](model::Completion done) { mailbox->Put(std::move(done)); };
  ARRAYD_ASSIGN_OR_RETURN(*welcome.mutable_session_id(),
                          Open(context, hello, *tenant, sink, {.mailbox = mailbox}));
  ARRAYD_ASSIGN_OR_RETURN(const auto entry, registry_.Use(welcome.session_id(), *tenant));
  welcome.set_default_device(entry->session->home());
  return absl::OkStatus();
}

absl::Status Service::ServeClose(grpc::ServerContext& context,
                                 const v1::CloseSessionRequest& request) {
  ARRAYD_ASSIGN_OR_RETURN(const tenant::Tenant* tenant, authenticator_.Identify(context));
  ARRAYD_ASSIGN_OR_RETURN(const auto entry, registry_.Use(request.session_id(), *tenant));
  if (entry->link != nullptr && !entry->link->resumable()) return BelongsToACall();
  if (entry->link != nullptr && request.when_broken()) {
    entry->link->ForfeitGrace();
  } else {
    registry_.Close(request.session_id());
  }
  return absl::OkStatus();
}

absl::Status Service::ServeCancel(grpc::ServerContext& context,
                                  const v1::CancelWorkRequest& request) {
  ARRAYD_ASSIGN_OR_RETURN(const tenant::Tenant* tenant, authenticator_.Identify(context));
  ARRAYD_ASSIGN_OR_RETURN(const auto entry, registry_.Use(request.session_id(), *tenant, &context));
  if (request.abandoned().empty()) {
    entry->session->CancelWork(request.through_sequence(), [&] { return context.IsCancelled(); });
  } else {
    entry->session->Abandon(
        {request.abandoned().data(), static_cast<size_t>(request.abandoned_size())});
  }
  return absl::OkStatus();
}

absl::Status Service::ServeExecute(grpc::ServerContext& context, const v1::ExecuteRequest& request,
                                   v1::Progress& progress) {
  ARRAYD_ASSIGN_OR_RETURN(const tenant::Tenant* tenant, authenticator_.Identify(context));
  ARRAYD_ASSIGN_OR_RETURN(const auto entry, registry_.Use(request.session_id(), *tenant, &context));
  if (entry->mailbox == nullptr) return BelongsToACall();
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

}  // namespace arrayd::transport
