#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "proto/token/certificate.h"

namespace grpc {
class ServerCredentials;
}
struct grpc_ssl_server_certificate_config;

namespace arrayd::auth {

// The paths of PEM files.
struct TlsFiles {
  std::string certificate;
  std::string key;
  // Empty if clients are not asked for certificates.
  std::string client_authorities;
};

// The daemon's side of TLS. Thread-safe.
class Certificates {
 public:
  // Of one file: its setting, such as "tls-cert", and the first of its certificates to expire.
  struct Ending {
    std::string setting;
    token::Expiry expiry;
  };

  static absl::StatusOr<std::unique_ptr<Certificates>> Load(TlsFiles files);

  // Reads the files again, for the connections to come. A failure changes nothing. Warns of a
  // certificate that is near its end.
  absl::Status Reload();
  std::vector<Ending> endings() const;

  // May be called once, and this must outlive the server. With `clients_have_tokens`, one may come
  // without a certificate.
  std::shared_ptr<grpc::ServerCredentials> MakeCredentials(bool clients_have_tokens);

 private:
  struct Contents {
    std::string certificate;
    std::string key;
    std::string client_authorities;
  };

  explicit Certificates(TlsFiles files) : files_(std::move(files)) {}

  // Null unless there has been a reload since the last time.
  grpc_ssl_server_certificate_config* TakeNews();

  const TlsFiles files_;
  mutable std::mutex mutex_;
  std::vector<Ending> endings_;
  std::optional<Contents> news_;
};

}  // namespace arrayd::auth
