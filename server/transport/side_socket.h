#pragma once

#include <chrono>
#include <deque>
#include <memory>
#include <string>
#include <thread>

#include "proto/local/messages.h"
#include "server/auth/authenticator.h"
#include "server/transport/closer.h"
#include "server/transport/registry.h"
#include "server/transport/socket_access.h"

namespace arrayd::transport {

// Gives what gRPC cannot: descriptors, and proof of a peer's uid. One thread serves it, and waits
// for no single peer.
class SideSocket {
 public:
  // Listens beside `socket_path`, which the caller has claimed.
  static absl::StatusOr<std::unique_ptr<SideSocket>> Open(const std::string& socket_path,
                                                          Registry& registry,
                                                          auth::Authenticator& authenticator,
                                                          const SocketAccess& access = {});
  SideSocket(const SideSocket&) = delete;
  SideSocket& operator=(const SideSocket&) = delete;
  // Removes the socket's file.
  ~SideSocket();

 private:
  struct Peer {
    model::Descriptor socket;
    std::chrono::steady_clock::time_point deadline;
  };

  SideSocket(std::string path, model::Descriptor listener, model::Descriptor stop,
             Registry& registry, auth::Authenticator& authenticator);

  void Serve();
  void Accept();
  void Reply(int socket);
  void HangUp(model::Descriptor socket);
  absl::StatusOr<local::Packet> Answer(int socket, const local::Packet& request);
  absl::StatusOr<std::shared_ptr<const Registry::Entry>> Use(uid_t uid,
                                                             const local::SessionClaim& claim);

  const std::string path_;
  const model::Descriptor listener_;
  const model::Descriptor stop_;
  Registry& registry_;
  auth::Authenticator& authenticator_;
  Closer closer_;
  std::deque<Peer> peers_;  // Oldest first.
  std::thread thread_;
};

}  // namespace arrayd::transport
