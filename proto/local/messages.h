#pragma once

#include <sys/un.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "proto/model/descriptor.h"

// What passes over the side socket: on each connection, one request and one answer, each a packet
// with at most one descriptor. docs/protocol.md has their layout.
namespace arrayd::local {

inline constexpr uint16_t kVersion = 1;

enum class Kind : uint16_t {
  kAnswer = 0,
  // The descriptor is the session's ring.
  kAttachRing = 1,
  // The number is the transfer id of a Map, whose descriptor the answer carries.
  kFetchDescriptor = 2,
  // The answer's text proves the asker's uid to a gRPC call.
  kFetchTicket = 3,
  // The descriptor holds the message rings for the session's present call.
  kAttachMessageRings = 4,
};

struct Packet {
  Kind kind = Kind::kAnswer;
  // In an answer, 0 or else the model::ErrorKind of a refusal.
  uint64_t number = 0;
  // In a request a SessionClaim, and in a refusal its reason.
  std::string text;
  model::Descriptor descriptor;
  uint16_t version = kVersion;
};

// Names a session. One that was opened with a token needs that too.
struct SessionClaim {
  static SessionClaim FromText(const std::string& text);
  std::string ToText() const;

  std::string session_id;
  std::string token;
};

Packet Refusal(const absl::Status& failure);
// OK unless `answer` is a refusal, or no answer at all.
absl::Status StatusOf(const Packet& answer);

std::string SidePath(std::string_view socket_path);

// A socket of the side socket's type, which never blocks, and an address to bind or connect it to.
struct Endpoint {
  static absl::StatusOr<Endpoint> For(const std::string& path);

  // These return an errno value, or 0.
  int Bind() const;
  int Connect() const;

  model::Descriptor socket;
  sockaddr_un address{};
};

// Neither blocks.
absl::Status Send(int socket, const Packet& packet);
// The descriptors of a packet that is refused go to `strays`, if given, and are otherwise closed.
absl::StatusOr<Packet> Receive(int socket, std::vector<model::Descriptor>* strays = nullptr);

}  // namespace arrayd::local
