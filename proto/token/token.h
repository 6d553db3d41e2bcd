#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

// Bearer tokens, and the file in which a daemon keeps their hashes. No error shows its input, which
// could be a secret in the wrong place.
namespace arrayd::token {

// The keys of a call's metadata.
inline constexpr std::string_view kAuthorizationKey = "authorization";
inline constexpr std::string_view kTicketKey = "arrayd-ticket";
inline constexpr std::string_view kScheme = "Bearer ";

using Digest = std::array<uint8_t, 32>;

// 256 random bits, in hexadecimal.
absl::StatusOr<std::string> Generate();
// Whether it fits in a call's metadata and in a packet of the side socket.
absl::Status CheckToken(std::string_view token);
// No name that passes is that of another kind of tenant.
absl::Status CheckName(std::string_view name);

// SHA-256. Tokens are random, so a slow or salted hash would add nothing.
Digest Hash(std::string_view token);
// Takes the same time wherever they differ.
bool Equal(const Digest& a, const Digest& b);

struct Entry {
  std::string name;
  Digest digest{};
};

// "NAME sha256:HEX", without a line's end.
std::string FormatEntry(const Entry& entry);
// Such lines, blank ones and comments. A name may have several tokens, but a token only one name.
absl::StatusOr<std::vector<Entry>> ParseFile(std::string_view text);

}  // namespace arrayd::token
