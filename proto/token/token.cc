#include "proto/token/token.h"

#include <fmt/core.h>
#include <openssl/crypto.h>
#include <openssl/sha.h>
#include <sys/random.h>

#include <algorithm>
#include <cerrno>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_split.h"
#include "proto/model/error.h"

namespace arrayd::token {
namespace {

constexpr size_t kMinTokenBytes = 16;
constexpr size_t kMaxTokenBytes = 256;
constexpr size_t kMaxNameBytes = 64;
constexpr std::string_view kHashPrefix = "sha256:";

absl::Status Refusal(std::string_view rule) { return model::Error(model::ErrorKind::kValue, rule); }

std::string Hex(const Digest& bytes) {
  return absl::BytesToHexString({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

absl::StatusOr<Entry> ParseEntry(const std::vector<std::string>& words) {
  if (words.size() != 2 || !words[1].starts_with(kHashPrefix)) {
    return Refusal("expected NAME sha256:HEX, where HEX is the hash of the token");
  }
  ARRAYD_RETURN_IF_ERROR(CheckName(words[0]));
  Entry entry{words[0]};
  const std::string hex = words[1].substr(kHashPrefix.size());
  if (hex.size() != 2 * entry.digest.size() || !std::ranges::all_of(hex, absl::ascii_isxdigit)) {
    return Refusal("a hash has 64 hexadecimal digits");
  }
  std::ranges::copy(absl::HexStringToBytes(hex), entry.digest.begin());
  return entry;
}

}  // namespace

absl::StatusOr<std::string> Generate() {
  Digest bytes{};
  if (getentropy(bytes.data(), bytes.size()) != 0) {
    return absl::ErrnoToStatus(errno, "cannot draw random bytes");
  }
  return Hex(bytes);
}

absl::Status CheckToken(std::string_view token) {
  if (token.size() >= kMinTokenBytes && token.size() <= kMaxTokenBytes &&
      std::ranges::all_of(token, absl::ascii_isgraph)) {
    return absl::OkStatus();
  }
  return Refusal(fmt::format("a token has {} to {} printable ASCII characters, and no spaces",
                             kMinTokenBytes, kMaxTokenBytes));
}

absl::Status CheckName(std::string_view name) {
  const auto allowed = [](char c) {
    return absl::ascii_isalnum(c) || c == '.' || c == '_' || c == '@' || c == '-';
  };
  if (name.empty() || name.size() > kMaxNameBytes || !std::ranges::all_of(name, allowed)) {
    return Refusal(
        fmt::format("a token's name has 1 to {} letters, digits and ._@-", kMaxNameBytes));
  }
  if (name == "anonymous") return Refusal("no token can have the name anonymous");
  return absl::OkStatus();
}

Digest Hash(std::string_view token) {
  Digest digest{};
  SHA256(reinterpret_cast<const uint8_t*>(token.data()), token.size(), digest.data());
  return digest;
}

bool Equal(const Digest& a, const Digest& b) {
  return CRYPTO_memcmp(a.data(), b.data(), a.size()) == 0;
}

std::string FormatEntry(const Entry& entry) {
  return fmt::format("{} {}{}", entry.name, kHashPrefix, Hex(entry.digest));
}

absl::StatusOr<std::vector<Entry>> ParseFile(std::string_view text) {
  std::vector<Entry> entries;
  std::set<Digest> seen;
  int number = 0;
  for (const auto line : absl::StrSplit(absl::string_view(text.data(), text.size()), '\n')) {
    ++number;
    const std::vector<std::string> words =
        absl::StrSplit(line.substr(0, line.find('#')), absl::ByAnyChar(" \t"), absl::SkipEmpty());
    if (words.empty()) continue;
    absl::StatusOr<Entry> entry = ParseEntry(words);
    if (entry.ok() && !seen.insert(entry->digest).second) {
      entry = Refusal("an earlier line has the same token");
    }
    if (!entry.ok()) return model::InContext(fmt::format("line {}", number), entry.status());
    entries.push_back(*std::move(entry));
  }
  return entries;
}

}  // namespace arrayd::token
