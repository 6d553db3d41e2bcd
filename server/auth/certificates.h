#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "absl/status/statusor.h"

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
  static absl::StatusOr<std::unique_ptr<Certificates>> Load(TlsFiles files);

  // Reads the files again, for the connections to come. A failure changes nothing.
  absl::Status Reload();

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
  std::mutex mutex_;
  std::optional<Contents> news_;
};

}  // namespace arrayd::auth
