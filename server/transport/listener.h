#pragma once

#include <sys/socket.h>

#include <chrono>
#include <functional>
#include <memory>
#include <thread>
#include <unordered_map>
#include <vector>

#include "absl/status/statusor.h"
#include "proto/model/address.h"
#include "proto/model/descriptor.h"
#include "server/transport/closer.h"
#include "server/transport/socket_access.h"

namespace arrayd::transport {

// Accepts the connections to one address. gRPC could, but would take any number of them.
class Listener {
 public:
  struct Settings {
    SocketAccess access;
    int max_connections = 0;
    // For a TCP peer to acknowledge what was sent.
    std::chrono::milliseconds patience{};
  };
  // Takes over the connection's descriptor.
  using Handler = std::function<void(int listener, int connection)>;

  // The caller has claimed a Unix socket's path. Peers wait until Start.
  static absl::StatusOr<std::unique_ptr<Listener>> Open(model::Address address, Settings settings);
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  // Removes a Unix socket's file.
  ~Listener();

  // With the port that was taken.
  const model::Address& address() const { return address_; }

  void Start(Handler handler);

 private:
  Listener(model::Address address, Settings settings)
      : address_(std::move(address)), settings_(settings) {}

  absl::Status ListenOnPath();
  absl::Status ListenOnHost();
  absl::Status ListenOnNumbers(const char* host);
  // Returns an errno value, or 0.
  int ListenOnNumber(sockaddr* number, socklen_t size);

  void Serve(const Handler& handler);
  void Accept(int listener, const Handler& handler);
  bool HasRoom();

  model::Address address_;
  const Settings settings_;
  std::vector<model::Descriptor> sockets_;
  model::Descriptor stop_;
  // The inode behind each descriptor handed over. Once that differs, the connection has ended.
  std::unordered_map<int, ino_t> connections_;
  std::chrono::steady_clock::time_point next_warning_;
  Closer closer_;
  std::thread thread_;
};

}  // namespace arrayd::transport
