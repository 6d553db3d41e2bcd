#pragma once

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "proto/model/address.h"
#include "server/auth/authenticator.h"
#include "server/auth/certificates.h"
#include "server/transport/registry.h"
#include "server/transport/socket_access.h"

namespace grpc {
class Server;
class Service;
}  // namespace grpc

namespace arrayd::transport {

class Admin;
class Backups;
class Health;
class Listener;
class Lookout;
class Service;
class SideSocket;

// The gRPC server, with health and reflection, and a side socket beside each Unix socket.
class Server {
 public:
  struct Settings {
    std::vector<model::Address> addresses;
    // For every TCP address.
    auth::Certificates* certificates = nullptr;
    // Beside its own. They and the certificates outlive the server.
    std::vector<grpc::Service*> services;
    SocketAccess socket_access;
    // To each address.
    int max_connections = 0;
  };

  Server(session::Resources& resources, auth::Authenticator& authenticator);
  ~Server();

  // Returns the addresses with each port 0 replaced by the port taken.
  absl::StatusOr<std::vector<model::Address>> Start(const Settings& settings);

  // Reads tokens and certificates again, and logs how that went. A bad file leaves the old in use.
  void Reload();

  // To be called a few times a second while it is busy; and else at the next expiry, or once the
  // descriptor `stirred` is readable.
  Registry::Outlook Sweep() { return registry_.Sweep(); }
  int stirred() const { return registry_.stirred(); }

  // Whether gRPC answers a call and the sessions can be reached. If they cannot, it never returns.
  bool Responds();

  // Reports NOT_SERVING from now on.
  void StopServing();

  // Gives sessions `patience` to deliver the completions that they owe, and ends every call.
  void Stop(std::chrono::milliseconds patience);

 private:
  void OpenSideSocket(const std::string& socket_path, const SocketAccess& access);

  session::Resources& resources_;
  auth::Authenticator& authenticator_;
  auth::Certificates* certificates_ = nullptr;
  Registry registry_;
  std::unique_ptr<Lookout> lookout_;
  std::unique_ptr<Service> service_;
  std::unique_ptr<Admin> admin_;
  std::unique_ptr<Backups> backups_;
  std::unique_ptr<Health> health_;
  std::vector<std::unique_ptr<SideSocket>> side_sockets_;
  std::unique_ptr<grpc::Server> server_;
  std::vector<std::unique_ptr<Listener>> listeners_;
};

}  // namespace arrayd::transport
