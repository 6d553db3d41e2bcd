#pragma once

#include <openssl/types.h>

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "client/src/transport/patience.h"
#include "client/src/transport/secret_files.h"

namespace arrayd::client {

// The client's end of TLS, over a socket that never blocks and outlives it.
class TlsStream {
 public:
  TlsStream(int socket, std::string server_name);
  ~TlsStream();
  TlsStream(const TlsStream&) = delete;
  TlsStream& operator=(const TlsStream&) = delete;

  // Succeeds only with a peer that a trusted authority vouches for, and that speaks HTTP/2.
  absl::Status ShakeHands(const TlsTexts& texts, const Patience& patience);
  bool peer_speaks_tls() const;

  // As in StreamSocket.
  absl::StatusOr<size_t> Read(std::span<char> into);
  absl::StatusOr<size_t> Write(std::span<const std::string_view> parts);

 private:
  bool SetUp(const TlsTexts& texts);
  BIO* NewTransport();
  int Receive(BIO* transport, std::span<char> into);
  // Whether all the records have left.
  absl::StatusOr<bool> Flush();
  // Encrypts some of `parts`, from the byte `start` on, and says how much.
  absl::StatusOr<size_t> Seal(std::span<const std::string_view> parts, size_t start);
  absl::Status Explain() const;

  const int socket_;
  std::string server_name_;
  std::unique_ptr<SSL, void (*)(SSL*)> ssl_;
  bool trusts_system_ = false;

  // What a failure is explained by.
  std::string first_bytes_;
  absl::Status distrust_;
  absl::Status socket_failure_;
  bool asked_for_certificate_ = false;
  bool has_read_ = false;
  absl::Status failure_;

  // Records wait here, so that many leave in one system call. Write owns up to their
  // `sealed_bytes_` of clear text only once they have left.
  std::string records_;
  size_t sent_bytes_ = 0;
  size_t sealed_bytes_ = 0;
};

}  // namespace arrayd::client
