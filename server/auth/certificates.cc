#include "server/auth/certificates.h"

#include <grpc/grpc.h>
#include <grpc/grpc_security.h>
#include <grpcpp/security/server_credentials.h>
#include <spdlog/spdlog.h>

#include <utility>

#include "proto/model/error.h"
#include "proto/token/pem.h"

namespace arrayd::auth {
namespace {

// Only gRPC's core API can change certificates on demand.
class CoreCredentials final : public grpc::ServerCredentials {
 public:
  explicit CoreCredentials(grpc_server_credentials* core) : core_(core) {}
  ~CoreCredentials() override { grpc_server_credentials_release(core_); }

  void SetAuthMetadataProcessor(
      const std::shared_ptr<grpc::AuthMetadataProcessor>& /*processor*/) override {}

 private:
  int AddPortToServer(const std::string& address, grpc_server* server) override {
    return grpc_server_add_http2_port(server, address.c_str(), core_);
  }

  grpc_server_credentials* core_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Certificates>> Certificates::Load(TlsFiles files) {
  std::unique_ptr<Certificates> made(new Certificates(std::move(files)));
  ARRAYD_RETURN_IF_ERROR(made->Reload());
  return made;
}

absl::Status Certificates::Reload() {
  Contents read;
  ARRAYD_ASSIGN_OR_RETURN(read.certificate,
                          token::ReadCertificates("--tls-cert", files_.certificate));
  ARRAYD_ASSIGN_OR_RETURN(read.key, token::ReadKey("--tls-key", files_.key, read.certificate));
  std::vector<Ending> endings = {{"tls-cert", token::FirstExpiry(read.certificate)}};
  if (!files_.client_authorities.empty()) {
    ARRAYD_ASSIGN_OR_RETURN(read.client_authorities,
                            token::ReadCertificates("--tls-client-ca", files_.client_authorities));
    endings.push_back({"tls-client-ca", token::FirstExpiry(read.client_authorities)});
  }
  for (const auto& [setting, expiry] : endings) {
    if (expiry.is_near()) spdlog::warn("in --{}, the certificate {}", setting, expiry.ToText());
  }
  const std::lock_guard lock(mutex_);
  news_ = std::move(read);
  endings_ = std::move(endings);
  return absl::OkStatus();
}

std::vector<Certificates::Ending> Certificates::endings() const {
  const std::lock_guard lock(mutex_);
  return endings_;
}

std::shared_ptr<grpc::ServerCredentials> Certificates::MakeCredentials(bool clients_have_tokens) {
  auto request = clients_have_tokens ? GRPC_SSL_REQUEST_CLIENT_CERTIFICATE_AND_VERIFY
                                     : GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY;
  if (files_.client_authorities.empty()) request = GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE;
  // gRPC asks before each handshake.
  const auto fetch = [](void* self, grpc_ssl_server_certificate_config** config) {
    *config = static_cast<Certificates*>(self)->TakeNews();
    return *config != nullptr ? GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_NEW
                              : GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_UNCHANGED;
  };
  return std::make_shared<CoreCredentials>(grpc_ssl_server_credentials_create_with_options(
      grpc_ssl_server_credentials_create_options_using_config_fetcher(request, fetch, this)));
}

grpc_ssl_server_certificate_config* Certificates::TakeNews() {
  const std::lock_guard lock(mutex_);
  const std::optional<Contents> news = std::exchange(news_, std::nullopt);
  if (!news) return nullptr;
  const grpc_ssl_pem_key_cert_pair pair{news->key.c_str(), news->certificate.c_str()};
  // gRPC aborts without authorities, even when it asks no client for a certificate.
  const std::string& authorities =
      news->client_authorities.empty() ? news->certificate : news->client_authorities;
  return grpc_ssl_server_certificate_config_create(authorities.c_str(), &pair, 1);
}

}  // namespace arrayd::auth
