#include "client/src/transport/secret_files.h"

#include <filesystem>
#include <mutex>
#include <system_error>
#include <utility>

#include "absl/strings/ascii.h"
#include "client/src/transport/fork.h"
#include "proto/model/error.h"
#include "proto/model/text_file.h"
#include "proto/token/pem.h"
#include "proto/token/token.h"

namespace arrayd::client {
namespace {

namespace fs = std::filesystem;

absl::StatusOr<std::string> ReadToken(const ConnectOptions& options) {
  if (!options.token.empty()) {
    ARRAYD_RETURN_IF_ERROR(token::CheckToken(options.token));
    return options.token;
  }
  if (options.token_file.empty()) return std::string();
  absl::StatusOr<std::string> text = model::ReadTextFile(options.token_file);
  if (text.ok()) absl::StripAsciiWhitespace(&*text);
  // Without the path, which could be a token in the wrong place.
  ARRAYD_RETURN_IF_ERROR(model::InContext("token_file or ARRAYD_TOKEN_FILE",
                                          text.ok() ? token::CheckToken(*text) : text.status()));
  return text;
}

absl::StatusOr<TlsTexts> ReadTls(const ConnectOptions& options) {
  if (options.tls_cert.empty() != options.tls_key.empty()) {
    return model::Error(model::ErrorKind::kValue, "tls_cert and tls_key go together");
  }
  const std::lock_guard lock(openssl_mutex);
  TlsTexts tls;
  if (!options.tls_ca.empty()) {
    ARRAYD_ASSIGN_OR_RETURN(tls.authorities, token::ReadCertificates("tls_ca", options.tls_ca));
  }
  if (!options.tls_cert.empty()) {
    ARRAYD_ASSIGN_OR_RETURN(tls.certificate, token::ReadCertificates("tls_cert", options.tls_cert));
    ARRAYD_ASSIGN_OR_RETURN(tls.key, token::ReadKey("tls_key", options.tls_key, tls.certificate));
  }
  return tls;
}

// Such as a shell's `<(...)`, or the standard input: a second read could block, or take what is
// meant for the program.
bool ReadsOnce(const std::string& path) {
  std::error_code unknown;
  return fs::is_other(path, unknown) || path.starts_with("/dev/fd/") || path == "/dev/stdin";
}

}  // namespace

struct SecretFiles::State {
  ConnectOptions paths;
  bool rereads_token = false;
  bool rereads_tls = false;

  static inline ForkSafeMutex mutex;
  std::string token;
  std::optional<TlsTexts> tls;
};

absl::StatusOr<SecretFiles> SecretFiles::Read(const ConnectOptions& options, bool with_tls) {
  auto state = std::make_shared<State>();
  ARRAYD_ASSIGN_OR_RETURN(state->token, ReadToken(options));
  if (with_tls) {
    ARRAYD_ASSIGN_OR_RETURN(state->tls, ReadTls(options));
  }
  ConnectOptions& paths = state->paths;
  paths = {.token_file = options.token_file,
           .tls_ca = options.tls_ca,
           .tls_cert = options.tls_cert,
           .tls_key = options.tls_key};
  AnchorSecretFiles(paths);
  state->rereads_token = options.token.empty() && !ReadsOnce(paths.token_file);
  state->rereads_tls = with_tls && !ReadsOnce(paths.tls_ca) && !ReadsOnce(paths.tls_cert) &&
                       !ReadsOnce(paths.tls_key);
  return SecretFiles(std::move(state));
}

absl::Status SecretFiles::ReadAgain() const {
  State& state = *state_;
  absl::Status outcome;
  const auto replace = [&](auto& kept, auto read) {
    outcome.Update(read.status());
    const std::lock_guard lock(State::mutex);
    if (read.ok()) kept = *std::move(read);
  };
  if (state.rereads_token) replace(state.token, ReadToken(state.paths));
  if (state.rereads_tls) replace(state.tls, ReadTls(state.paths));
  return outcome;
}

std::string SecretFiles::token() const {
  const std::lock_guard lock(State::mutex);
  return state_->token;
}

std::optional<TlsTexts> SecretFiles::tls() const {
  const std::lock_guard lock(State::mutex);
  return state_->tls;
}

void AnchorSecretFiles(ConnectOptions& options) {
  for (std::string* path :
       {&options.token_file, &options.tls_ca, &options.tls_cert, &options.tls_key}) {
    std::error_code error;
    // Links stay, since rotating a file often means moving one.
    const fs::path absolute = fs::absolute(model::ExpandHome(*path).value_or(""), error);
    if (!error) *path = absolute;
  }
}

}  // namespace arrayd::client
