#include "server/transport/health.h"

#include <chrono>

#include "absl/cleanup/cleanup.h"
#include "arrayd/v1/admin.grpc.pb.h"
#include "arrayd/v1/service.grpc.pb.h"

namespace arrayd::transport {
namespace {

// The synchronous API wakes nobody when a call is cancelled.
constexpr std::chrono::milliseconds kCancellationPoll{100};
// Each holds a thread, and need not say who it is.
constexpr int kMaxWatchers = 64;

}  // namespace

grpc::Status Health::Check(grpc::ServerContext* /*context*/, const Request* request,
                           Response* response) {
  const std::lock_guard lock(mutex_);
  response->set_status(StatusOf(*request));
  if (response->status() != Response::SERVICE_UNKNOWN) return grpc::Status::OK;
  return {grpc::StatusCode::NOT_FOUND, "the daemon has no service of that name"};
}

grpc::Status Health::Watch(grpc::ServerContext* context, const Request* request,
                           grpc::ServerWriter<Response>* responses) {
  const absl::Cleanup leave = [this] { --watchers_; };
  if (++watchers_ > kMaxWatchers) {
    return {grpc::StatusCode::RESOURCE_EXHAUSTED,
            "health has " + std::to_string(kMaxWatchers) + " watchers, which is the limit"};
  }
  Response told;
  while (!context->IsCancelled()) {
    std::unique_lock lock(mutex_);
    const auto is_news = [&] { return StatusOf(*request) != told.status(); };
    if (!changed_.wait_for(lock, kCancellationPoll, is_news)) continue;
    told.set_status(StatusOf(*request));
    lock.unlock();
    if (!responses->Write(told)) break;
  }
  return grpc::Status::CANCELLED;
}

void Health::StopServing() {
  const std::lock_guard lock(mutex_);
  serving_ = false;
  changed_.notify_all();
}

Health::Response::ServingStatus Health::StatusOf(const Request& request) const {
  const std::string& name = request.service();
  if (!name.empty() && name != v1::ArrayService::service_full_name() &&
      name != v1::AdminService::service_full_name()) {
    return Response::SERVICE_UNKNOWN;
  }
  return serving_ ? Response::SERVING : Response::NOT_SERVING;
}

}  // namespace arrayd::transport
