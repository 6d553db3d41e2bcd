#include "client/src/transport/stream_socket.h"

#include <algorithm>
#include <utility>

#include "client/src/transport/errors.h"
#include "client/src/transport/socket_io.h"
#include "client/src/transport/tls_stream.h"

namespace arrayd::client {
namespace {

// Nothing interrupts a diagnosis.
constexpr std::chrono::milliseconds kLongestDiagnosis{2000};

bool SpeaksTls(const Credentials& credentials, const Patience& patience) {
  const absl::StatusOr<OwnSocket> socket = credentials.route().Connect(patience);
  if (!socket.ok()) return false;
  TlsStream tls(socket->descriptor.get(), credentials.server_name());
  tls.ShakeHands({}, patience).IgnoreError();
  return tls.peer_speaks_tls();
}

}  // namespace

absl::StatusOr<std::unique_ptr<StreamSocket>> StreamSocket::Dial(
    const Credentials& credentials, std::chrono::milliseconds patience,
    const std::function<void()>& check_interrupt) {
  const Patience left(patience, check_interrupt);
  const model::Address& address = credentials.route().address();
  ARRAYD_ASSIGN_OR_RETURN(OwnSocket socket, credentials.route().Connect(left));
  std::unique_ptr<StreamSocket> made(new StreamSocket(
      std::move(socket), address.is_unix() ? "localhost"
                                           : model::ToString({.host = credentials.server_name(),
                                                              .port = address.port})));
  if (const std::optional<TlsTexts> texts = credentials.secrets().tls()) {
    made->tls_ = std::make_unique<TlsStream>(made->fd(), credentials.server_name());
    ARRAYD_RETURN_IF_ERROR(made->tls_->ShakeHands(*texts, left));
  }
  return made;
}

StreamSocket::StreamSocket(OwnSocket socket, std::string authority)
    : socket_(std::move(socket)), authority_(std::move(authority)) {}

StreamSocket::~StreamSocket() = default;

absl::StatusOr<size_t> StreamSocket::Read(std::span<char> into) {
  return tls_ ? tls_->Read(into) : ReadSocket(fd(), into);
}

absl::StatusOr<size_t> StreamSocket::Write(std::span<const std::string_view> parts) {
  return tls_ ? tls_->Write(parts) : WriteSocket(fd(), parts);
}

absl::Status Diagnose(const absl::Status& failure, const Credentials& credentials,
                      std::chrono::milliseconds limit) {
  if (failure.ok() || model::KindOf(failure) != model::ErrorKind::kConnection ||
      AdviceOf(failure) || absl::IsDeadlineExceeded(failure) || NothingListens(failure)) {
    return failure;
  }
  limit = std::min(limit, kLongestDiagnosis);
  if (credentials.encrypts() || credentials.route().address().is_unix() ||
      !SpeaksTls(credentials, Patience(limit))) {
    return failure;
  }
  return Obstacle("that port expects TLS, and this client sent clear text",
                  "Turn TLS on with tls_ca or ARRAYD_TLS_CA, or for the system's authorities with "
                  "tls or ARRAYD_TLS=1.");
}

}  // namespace arrayd::client
