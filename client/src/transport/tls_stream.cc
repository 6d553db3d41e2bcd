#include "client/src/transport/tls_stream.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include <openssl/x509v3.h>

#include "absl/cleanup/cleanup.h"
#include "client/src/transport/errors.h"
#include "client/src/transport/fork.h"
#include "client/src/transport/socket_io.h"
#include "client/src/transport/tls_errors.h"
#include "proto/token/certificate.h"

namespace arrayd::client {
namespace {

constexpr std::array<uint8_t, 3> kOnlyHttp2 = {2, 'h', '2'};
constexpr size_t kRecordBytes = SSL3_RT_MAX_PLAIN_LENGTH;
// For one system call, either way.
constexpr size_t kBurstBytes = 64 * kRecordBytes;

// A wheel's own OpenSSL looks where the system that built it keeps its authorities.
constexpr std::array kSystemAuthorities = {"/etc/ssl/certs/ca-certificates.crt",
                                           "/etc/pki/tls/certs/ca-bundle.crt",
                                           "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"};

void TrustSystem(SSL_CTX* context) {
  SSL_CTX_set_default_verify_paths(context);
  if (std::getenv(X509_get_default_cert_file_env()) != nullptr ||
      access(X509_get_default_cert_file(), R_OK) == 0) {
    return;
  }
  for (const char* file : kSystemAuthorities) {
    if (SSL_CTX_load_verify_file(context, file) == 1) return;
  }
}

bool ExpectName(SSL* ssl, const std::string& name) {
  if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl), name.c_str()) == 1) return true;
  SSL_set_hostflags(ssl, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
  // An empty one would turn the check off.
  return !name.empty() && SSL_set1_host(ssl, name.c_str()) == 1 &&
         SSL_set_tlsext_host_name(ssl, name.c_str()) == 1;
}

bool ShowCertificate(SSL* ssl, const TlsTexts& texts) {
  const std::vector<token::Certificate> chain = token::ParseCertificates(texts.certificate);
  if (chain.empty()) return true;
  return SSL_use_certificate(ssl, chain.front().get()) == 1 &&
         SSL_use_PrivateKey(ssl, token::ParseKey(texts.key).get()) == 1 &&
         std::all_of(chain.begin() + 1, chain.end(), [ssl](const token::Certificate& above) {
           return SSL_add1_chain_cert(ssl, above.get()) == 1;
         });
}

}  // namespace

TlsStream::TlsStream(int socket, std::string server_name)
    : socket_(socket), server_name_(std::move(server_name)), ssl_(nullptr, SSL_free) {
  if (server_name_.ends_with('.')) server_name_.pop_back();
}

TlsStream::~TlsStream() {
  const std::lock_guard lock(openssl_mutex);
  ssl_.reset();
}

bool TlsStream::SetUp(const TlsTexts& texts) {
  const std::lock_guard lock(openssl_mutex);
  const std::unique_ptr<SSL_CTX, void (*)(SSL_CTX*)> context(SSL_CTX_new(TLS_client_method()),
                                                             SSL_CTX_free);
  if (!context) return false;
  trusts_system_ = texts.authorities.empty();
  if (trusts_system_) TrustSystem(context.get());
  for (const token::Certificate& authority : token::ParseCertificates(texts.authorities)) {
    X509_STORE_add_cert(SSL_CTX_get_cert_store(context.get()), authority.get());
  }
  ssl_.reset(SSL_new(context.get()));
  SSL* ssl = ssl_.get();
  BIO* transport = ssl != nullptr ? NewTransport() : nullptr;
  if (transport == nullptr) return false;
  SSL_set_bio(ssl, transport, transport);
  SSL_set_app_data(ssl, this);
  SSL_set_options(ssl, SSL_OP_NO_RENEGOTIATION);
  SSL_set_read_ahead(ssl, 1);
  SSL_set_default_read_buffer_len(ssl, kBurstBytes);

  // OpenSSL alone decides. This only notes its reason while the certificate is at hand.
  SSL_set_verify(ssl, SSL_VERIFY_PEER, [](int trusted, X509_STORE_CTX* check) {
    const auto* own =
        static_cast<SSL*>(X509_STORE_CTX_get_ex_data(check, SSL_get_ex_data_X509_STORE_CTX_idx()));
    auto& self = *static_cast<TlsStream*>(SSL_get_app_data(own));
    if (trusted == 0) self.distrust_ = WhyUntrusted(check, self.server_name_, self.trusts_system_);
    return trusted;
  });
  const auto note_request = [](SSL* /*ssl*/, void* self) {
    static_cast<TlsStream*>(self)->asked_for_certificate_ = true;
    return 1;
  };
  SSL_set_cert_cb(ssl, note_request, this);
  return SSL_set_min_proto_version(ssl, TLS1_2_VERSION) == 1 &&
         SSL_set_alpn_protos(ssl, kOnlyHttp2.data(), kOnlyHttp2.size()) == 0 &&
         ExpectName(ssl, server_name_) && ShowCertificate(ssl, texts);
}

// OpenSSL's own would raise SIGPIPE, and make a system call for each record.
BIO* TlsStream::NewTransport() {
  static const BIO_METHOD* const method = [] {
    BIO_METHOD* made = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "arrayd");
    BIO_meth_set_read(made, [](BIO* transport, char* bytes, int size) {
      return static_cast<TlsStream*>(BIO_get_data(transport))
          ->Receive(transport, {bytes, static_cast<size_t>(size)});
    });
    BIO_meth_set_write(made, [](BIO* transport, const char* bytes, int size) {
      static_cast<TlsStream*>(BIO_get_data(transport))->records_.append(bytes, size);
      return size;
    });
    // NOLINTNEXTLINE(google-runtime-int): OpenSSL's signature.
    BIO_meth_set_ctrl(made, [](BIO* /*transport*/, int command, long /*number*/, void* /*data*/) {
      return command == BIO_CTRL_FLUSH ? 1L : 0L;
    });
    return made;
  }();
  BIO* transport = BIO_new(method);
  if (transport == nullptr) return nullptr;
  BIO_set_data(transport, this);
  BIO_set_init(transport, 1);
  return transport;
}

int TlsStream::Receive(BIO* transport, std::span<char> into) {
  BIO_clear_retry_flags(transport);
  const absl::StatusOr<size_t> size = ReadSocket(socket_, into);
  socket_failure_.Update(size.status());
  if (!size.ok()) return -1;
  if (*size == 0) {
    BIO_set_retry_read(transport);
    return -1;
  }
  if (first_bytes_.size() < 2) first_bytes_.append(into.data(), std::min<size_t>(*size, 2));
  return static_cast<int>(*size);
}

// A record begins with its type, here a handshake or an alert, and a major version.
bool TlsStream::peer_speaks_tls() const {
  return first_bytes_.starts_with("\x16\x03") || first_bytes_.starts_with("\x15\x03");
}

absl::Status TlsStream::ShakeHands(const TlsTexts& texts, const Patience& patience) {
  // The thread's queue of errors belongs to the whole program.
  const absl::Cleanup clear = [] { ERR_clear_error(); };
  if (!SetUp(texts)) return TlsFailure("cannot start TLS");
  for (bool shaken = false;;) {
    if (!shaken) {
      const std::lock_guard lock(openssl_mutex);
      ERR_clear_error();
      const int result = SSL_connect(ssl_.get());
      shaken = result == 1;
      if (!shaken && SSL_get_error(ssl_.get(), result) != SSL_ERROR_WANT_READ) {
        Flush().IgnoreError();  // An alert, for the peer's log.
        return Explain();
      }
    }
    const absl::StatusOr<bool> flushed = Flush();
    if (!flushed.ok()) return flushed.status();
    if (shaken && *flushed) break;
    ARRAYD_RETURN_IF_ERROR(patience.GoOn());
    ARRAYD_RETURN_IF_ERROR(patience.Await(socket_, *flushed ? POLLIN : POLLOUT));
  }
  const uint8_t* protocol = nullptr;
  unsigned size = 0;
  SSL_get0_alpn_selected(ssl_.get(), &protocol, &size);
  return size > 0 ? absl::OkStatus() : NoHttp2();
}

absl::StatusOr<size_t> TlsStream::Read(std::span<char> into) {
  size_t filled = 0;
  while (filled < into.size() && failure_.ok()) {
    size_t size = 0;
    ERR_clear_error();
    if (SSL_read_ex(ssl_.get(), into.data() + filled, into.size() - filled, &size) == 1) {
      filled += size;
      has_read_ = true;
    } else if (SSL_get_error(ssl_.get(), 0) == SSL_ERROR_WANT_READ) {
      break;
    } else {
      failure_ = Explain();
      ERR_clear_error();
    }
  }
  if (filled == 0 && !failure_.ok()) return failure_;
  return filled;
}

absl::StatusOr<size_t> TlsStream::Write(std::span<const std::string_view> parts) {
  for (size_t written = 0;;) {
    ARRAYD_ASSIGN_OR_RETURN(const bool flushed, Flush());
    if (!flushed) return written;
    written += std::exchange(sealed_bytes_, 0);
    ARRAYD_ASSIGN_OR_RETURN(sealed_bytes_, Seal(parts, written));
    if (sealed_bytes_ == 0) return written;
  }
}

absl::StatusOr<bool> TlsStream::Flush() {
  while (sent_bytes_ < records_.size()) {
    const std::string_view rest = std::string_view(records_).substr(sent_bytes_);
    const absl::StatusOr<size_t> size = WriteSocket(socket_, {&rest, 1});
    socket_failure_.Update(size.status());
    if (!size.ok()) return Explain();
    if (*size == 0) return false;
    sent_bytes_ += *size;
  }
  records_.clear();
  sent_bytes_ = 0;
  return true;
}

absl::StatusOr<size_t> TlsStream::Seal(std::span<const std::string_view> parts, size_t start) {
  // Each record has its cost, so short parts are joined.
  std::array<char, kRecordBytes> joined;  // NOLINT(*-member-init): only what is filled is read.
  size_t joined_bytes = 0;
  size_t taken = 0;
  bool sound = true;
  const auto seal = [&](const char* bytes, size_t size) {
    sound = sound && (size == 0 || SSL_write(ssl_.get(), bytes, static_cast<int>(size)) > 0);
  };
  for (std::string_view part : parts) {
    const size_t skipped = std::min(start, part.size());
    start -= skipped;
    part = part.substr(skipped, kBurstBytes - taken);
    taken += part.size();
    while (!part.empty()) {
      size_t size = kRecordBytes;
      if (joined_bytes == 0 && part.size() >= size) {
        seal(part.data(), size);
      } else {
        size = part.copy(joined.data() + joined_bytes, kRecordBytes - joined_bytes);
        joined_bytes += size;
        if (joined_bytes == kRecordBytes) seal(joined.data(), std::exchange(joined_bytes, 0));
      }
      part.remove_prefix(size);
    }
  }
  seal(joined.data(), joined_bytes);
  if (sound) return taken;
  const absl::Cleanup clear = [] { ERR_clear_error(); };
  return Explain();
}

absl::Status TlsStream::Explain() const {
  if (!distrust_.ok()) return distrust_;
  if (first_bytes_.empty()) return HungUpOnTls();
  if (!peer_speaks_tls()) return NoTls();
  // In TLS 1.3 a refusal comes only after the handshake, and gRPC's is no more than a hang-up.
  if (asked_for_certificate_ && !has_read_) return WhyRefused(SSL_get_certificate(ssl_.get()));
  if (!socket_failure_.ok()) return socket_failure_;
  if ((SSL_get_shutdown(ssl_.get()) & SSL_RECEIVED_SHUTDOWN) != 0 && ERR_peek_error() == 0) {
    return model::Error(model::ErrorKind::kConnection, "it closed the connection");
  }
  const bool has_no_protocol =
      ERR_GET_REASON(ERR_peek_error()) == SSL_R_TLSV1_ALERT_NO_APPLICATION_PROTOCOL;
  return has_no_protocol ? NoHttp2() : TlsFailure("TLS failed");
}

}  // namespace arrayd::client
