#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "client/src/transport/credentials.h"

namespace arrayd::client {

class TlsStream;

// A connection's bytes, with TLS or without. Its errors name their cause, and many have advice.
class StreamSocket {
 public:
  // Blocks, and calls `check_interrupt` meanwhile if there is one.
  static absl::StatusOr<std::unique_ptr<StreamSocket>> Dial(
      const Credentials& credentials, std::chrono::milliseconds patience,
      const std::function<void()>& check_interrupt);
  // Sends nothing.
  ~StreamSocket();

  int fd() const { return socket_.descriptor.get(); }
  bool encrypts() const { return tls_ != nullptr; }
  // For HTTP's :authority.
  const std::string& authority() const { return authority_; }

  // These never block, and one may run at a time. Less than was asked for means that the rest must
  // wait for poll. The stream's end is an error. What Write has not taken must be offered again.
  absl::StatusOr<size_t> Read(std::span<char> into);
  absl::StatusOr<size_t> Write(std::span<const std::string_view> parts);

 private:
  StreamSocket(OwnSocket socket, std::string authority);

  OwnSocket socket_;
  std::string authority_;
  std::unique_ptr<TlsStream> tls_;
};

// For a connection's first call, if that has failed. A port that expects TLS just hangs up on clear
// text, so this asks it again in TLS. Any other failure comes back as it is.
absl::Status Diagnose(const absl::Status& failure, const Credentials& credentials,
                      std::chrono::milliseconds limit);

}  // namespace arrayd::client
