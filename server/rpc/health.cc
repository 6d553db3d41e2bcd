#include "server/rpc/health.h"

#include <chrono>

#include "arrayd/v1/service.grpc.pb.h"

namespace arrayd::rpc {
namespace {

// The synchronous API wakes nobody when a call is cancelled.
constexpr std::chrono::milliseconds kCancellationPoll{100};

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
  if (!request.service().empty() && request.service() != v1::ArrayService::service_full_name()) {
    return Response::SERVICE_UNKNOWN;
  }
  return serving_ ? Response::SERVING : Response::NOT_SERVING;
}

}  // namespace arrayd::rpc
