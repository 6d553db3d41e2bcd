#pragma once

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "proto/model/address.h"
#include "server/rpc/registry.h"

namespace grpc {
class Server;
}

namespace arrayd::rpc {

class Health;
class Service;
class SideSocket;

// The gRPC server, with health and reflection, and a side socket beside each Unix socket.
class Server {
 public:
  explicit Server(session::Resources& resources);
  ~Server();

  // Returns the addresses with each port 0 replaced by the port taken.
  absl::StatusOr<std::vector<model::Address>> Start(std::vector<model::Address> addresses);

  // To be called a few times a second.
  void Sweep() { registry_.Sweep(); }

  // Reports NOT_SERVING from now on.
  void StopServing();

  // Gives sessions `patience` to deliver the completions that they owe, and ends every call.
  void Stop(std::chrono::milliseconds patience);

 private:
  session::Resources& resources_;
  Registry registry_;
  std::unique_ptr<Service> service_;
  std::unique_ptr<Health> health_;
  std::vector<std::unique_ptr<SideSocket>> side_sockets_;
  std::unique_ptr<grpc::Server> server_;
};

}  // namespace arrayd::rpc
