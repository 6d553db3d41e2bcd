#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <atomic>
#include <functional>
#include <string>
#include <thread>

#include "proto/model/descriptor.h"

namespace arrayd::server {

// Tells systemd how the daemon is, by the protocol of sd_notify(3). Without $NOTIFY_SOCKET it does
// nothing. A message that cannot be sent is logged, and stops nothing.
class ServiceManager {
 public:
  // Reads the environment.
  ServiceManager();

  void Ready(const std::string& status);
  // To be followed by Reloaded.
  void Reloading();
  void Reloaded();
  void Stopping();

  // If there is a watchdog, feeds it whenever `is_alive` says so, until the result is destroyed.
  // That takes a thread of its own, as the main one may rightly wait for a session's work.
  [[nodiscard]] std::jthread FeedWatchdog(std::function<bool()> is_alive);

 private:
  void Send(const std::string& message);

  model::Descriptor socket_;
  sockaddr_un address_{.sun_family = AF_UNIX};
  socklen_t address_size_ = 0;
  std::atomic<bool> failing_ = false;
};

}  // namespace arrayd::server
