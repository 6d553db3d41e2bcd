#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "client/src/transport/patience.h"
#include "client/src/transport/secret_files.h"
#include "proto/local/message_ring.h"
#include "proto/local/messages.h"
#include "proto/local/ring.h"

namespace arrayd::client {

// Where the side socket of the daemon at `socket_path` is, or should be: beside the socket itself,
// even if that path is a link to it.
std::string FindSideSocket(const std::string& socket_path);

// A session's requests to the daemon's side socket. Each makes a connection of its own, so they may
// come from any thread. They block, and call `check_interrupt` meanwhile if there is one.
class SideSocket {
 public:
  // `socket_path` is the client's own path to the daemon, which may know its folder by another.
  SideSocket(const std::string& socket_path, std::string session_id,
             std::chrono::milliseconds patience, std::function<void()> check_interrupt,
             std::optional<SecretFiles> secrets = std::nullopt);

  // Needs no session. Gives nothing if there is no side socket, and fails if one is of no use.
  absl::StatusOr<std::optional<std::string>> FetchTicket() const;

  absl::StatusOr<std::shared_ptr<const local::Ring>> AttachRing(int64_t bytes) const;
  absl::StatusOr<std::shared_ptr<local::MessageRings>> AttachMessageRings() const;
  absl::StatusOr<model::Descriptor> FetchDescriptor(uint64_t transfer) const;

 private:
  absl::StatusOr<model::Descriptor> Connect(const Patience& patience) const;
  absl::StatusOr<local::Packet> Ask(const local::Packet& request) const;
  // Adds the claim to this session.
  absl::StatusOr<local::Packet> AskAsSession(local::Packet& request) const;
  absl::Status CheckOwner() const;

  std::string socket_path_;
  std::string path_;
  std::string session_id_;
  std::optional<SecretFiles> secrets_;
  std::chrono::milliseconds patience_;
  std::function<void()> check_interrupt_;
};

}  // namespace arrayd::client
