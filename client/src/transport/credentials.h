#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "arrayd/connect_options.h"
#include "client/src/transport/route.h"
#include "client/src/transport/secret_files.h"
#include "proto/model/address.h"

namespace arrayd::client {

// Fills in the token and the TLS settings that `options` leave to the environment.
void TakeCredentialsFromEnvironment(ConnectOptions& options);

// How a client proves who it is to one daemon, and checks who that is. Thread-safe, and copies
// share their route and their secrets.
class Credentials {
 public:
  using Metadata = std::vector<std::pair<std::string, std::string>>;

  // Reads the files. Refuses a token that would cross a network in clear text.
  static absl::StatusOr<Credentials> For(const model::Address& address,
                                         const ConnectOptions& options);

  Metadata ForCall() const;
  // For the first call on a connection. It waits for a ticket, if there is a side socket.
  absl::StatusOr<Metadata> ForHandshake(std::chrono::milliseconds patience,
                                        const std::function<void()>& check_interrupt) const;

  const Route& route() const { return route_; }
  const SecretFiles& secrets() const { return secrets_; }
  bool encrypts() const { return secrets_.tls().has_value(); }
  // What the daemon's certificate must name. Empty for a Unix socket.
  const std::string& server_name() const { return server_name_; }

 private:
  Credentials(Route route, SecretFiles secrets, std::string server_name)
      : route_(std::move(route)),
        secrets_(std::move(secrets)),
        server_name_(std::move(server_name)) {}

  Route route_;
  SecretFiles secrets_;
  std::string server_name_;
};

}  // namespace arrayd::client
