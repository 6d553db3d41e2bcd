#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "arrayd/connect_options.h"
#include "proto/model/address.h"

struct grpc_channel_credentials;

namespace arrayd::client {

// Fills in the token and the TLS files that `options` leave to the environment.
void TakeCredentialsFromEnvironment(ConnectOptions& options);

// How a client proves who it is to one daemon, and checks who that is. Thread-safe.
class Credentials {
 public:
  using Metadata = std::vector<std::pair<std::string, std::string>>;

  // Reads the files. Refuses a token that would cross a network in clear text.
  static absl::StatusOr<Credentials> For(const model::Address& address,
                                         const ConnectOptions& options);

  // The caller releases it.
  grpc_channel_credentials* NewChannelCredentials() const;

  Metadata ForCall() const;
  // For the first call on a connection. It waits for a ticket, if there is a side socket.
  absl::StatusOr<Metadata> ForHandshake(std::chrono::milliseconds patience,
                                        std::function<void()> check_interrupt) const;

  bool encrypts() const { return tls_.has_value(); }
  // Empty if there is none.
  const std::string& token() const { return token_; }

 private:
  // PEM text.
  struct Tls {
    std::string authorities;
    std::string certificate;
    std::string key;
  };

  static absl::StatusOr<Tls> ReadTls(const ConnectOptions& options);

  std::string socket_path_;
  std::string token_;
  std::optional<Tls> tls_;
};

}  // namespace arrayd::client
