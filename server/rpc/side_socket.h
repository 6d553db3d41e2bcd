#pragma once

#include <chrono>
#include <deque>
#include <memory>
#include <string>
#include <thread>

#include "proto/local/messages.h"
#include "server/rpc/registry.h"

namespace arrayd::rpc {

// Passes the descriptors that gRPC cannot. One thread serves it, and waits for no single peer.
class SideSocket {
 public:
  // Listens beside `socket_path`, which the caller has claimed.
  static absl::StatusOr<std::unique_ptr<SideSocket>> Open(const std::string& socket_path,
                                                          Registry& registry);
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
             Registry& registry);

  void Serve();
  void Accept();
  absl::StatusOr<local::Packet> Answer(int socket);

  const std::string path_;
  const model::Descriptor listener_;
  const model::Descriptor stop_;
  Registry& registry_;
  std::deque<Peer> peers_;  // Oldest first.
  std::thread thread_;
};

}  // namespace arrayd::rpc
