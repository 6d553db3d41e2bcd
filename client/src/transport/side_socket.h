#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "proto/local/message_ring.h"
#include "proto/local/messages.h"
#include "proto/local/ring.h"

namespace arrayd::client {

// So that the path still leads there after a change of directory.
std::string AbsoluteIfItFits(const std::string& socket_path);

// A session's requests to the daemon's side socket. Each makes a connection of its own, so they may
// come from any thread. They block, and call `check_interrupt` meanwhile if there is one.
class SideSocket {
 public:
  // `socket_path` is the client's own path to the daemon, which may know its folder by another.
  SideSocket(const std::string& socket_path, std::string session_id,
             std::chrono::milliseconds patience, std::function<void()> check_interrupt,
             std::string token = {});

  // Needs no session. Gives nothing if there is no side socket.
  absl::StatusOr<std::optional<std::string>> FetchTicket() const;

  absl::StatusOr<std::shared_ptr<const local::Ring>> AttachRing(int64_t bytes) const;
  absl::StatusOr<std::shared_ptr<local::MessageRings>> AttachMessageRings() const;
  absl::StatusOr<model::Descriptor> FetchDescriptor(uint64_t transfer) const;

 private:
  using Deadline = std::chrono::steady_clock::time_point;

  // NOT_FOUND if there is no side socket that this process can use.
  absl::StatusOr<model::Descriptor> Connect(Deadline deadline) const;
  absl::Status GoOn(Deadline deadline) const;
  absl::StatusOr<local::Packet> Ask(const local::Packet& request) const;
  absl::Status CheckOwner() const;

  std::string socket_path_;
  std::string claim_;
  std::chrono::milliseconds patience_;
  std::function<void()> check_interrupt_;
};

}  // namespace arrayd::client
