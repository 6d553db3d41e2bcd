#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>

#include "grpc/health/v1/health.grpc.pb.h"

namespace arrayd::transport {

// Stands in for gRPC's own health service. That one starts threads which poll every connection, and
// so adds a hand-off between threads to each round trip.
class Health final : public grpc::health::v1::Health::Service {
 public:
  using Request = grpc::health::v1::HealthCheckRequest;
  using Response = grpc::health::v1::HealthCheckResponse;

  grpc::Status Check(grpc::ServerContext* context, const Request* request,
                     Response* response) override;
  grpc::Status Watch(grpc::ServerContext* context, const Request* request,
                     grpc::ServerWriter<Response>* responses) override;

  void StopServing();

 private:
  // Needs the lock.
  Response::ServingStatus StatusOf(const Request& request) const;

  std::atomic<int> watchers_ = 0;
  std::mutex mutex_;
  std::condition_variable changed_;
  bool serving_ = true;
};

}  // namespace arrayd::transport
