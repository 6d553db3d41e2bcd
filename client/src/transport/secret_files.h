#pragma once

#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "arrayd/connect_options.h"

namespace arrayd::client {

// PEM text. Without authorities the system's serve.
struct TlsTexts {
  std::string authorities;
  std::string certificate;
  std::string key;
};

// A client's token and TLS files as they were last read. Thread-safe, and copies share what they
// have read.
class SecretFiles {
 public:
  static absl::StatusOr<SecretFiles> Read(const ConnectOptions& options, bool with_tls);

  // Takes up files that have been replaced. Where one cannot be used, the old token, or all the old
  // TLS files, stay.
  absl::Status ReadAgain() const;

  // Empty if there is none.
  std::string token() const;
  std::optional<TlsTexts> tls() const;

 private:
  struct State;

  explicit SecretFiles(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;
};

// Makes the paths of those files lead to them after a change of directory too.
void AnchorSecretFiles(ConnectOptions& options);

}  // namespace arrayd::client
