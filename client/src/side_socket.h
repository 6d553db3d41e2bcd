#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "proto/local/messages.h"
#include "proto/local/ring.h"

namespace arrayd::client {

// A session's requests to the daemon's side socket. Each makes a connection of its own, so they may
// come from any thread. They block, and call `check_interrupt` meanwhile if there is one.
class SideSocket {
 public:
  // `socket_path` is the client's own path to the daemon, which may know its folder by another.
  SideSocket(const std::string& socket_path, std::string session_id,
             std::chrono::milliseconds patience, std::function<void()> check_interrupt);

  absl::StatusOr<std::shared_ptr<const local::Ring>> AttachRing(int64_t bytes) const;
  absl::StatusOr<model::Descriptor> FetchDescriptor(uint64_t transfer) const;

 private:
  absl::StatusOr<local::Packet> Ask(const local::Packet& request) const;
  absl::Status CheckOwner() const;

  std::string socket_path_;
  std::string session_id_;
  std::chrono::milliseconds patience_;
  std::function<void()> check_interrupt_;
};

}  // namespace arrayd::client
