#include "proto/model/array_identity.h"

#include <fmt/core.h>

#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"

namespace arrayd::model {
namespace {

constexpr std::string_view kWritesPrefix = "writes_to.";

}  // namespace

bool ArrayIdentity::IsKeptIn(uint64_t file) const {
  // The file of another array has a random generation, which is this near by one chance in 2^32.
  constexpr uint64_t kMostUnseenWrites = uint64_t{1} << 32;
  return file - generation() < kMostUnseenWrites || (writes == 0 && file == loaded_from);
}

std::string ToBytes(const ArrayIdentity& identity) {
  return fmt::format("{}.{}.{}", identity.buffer, identity.writes, identity.loaded_from);
}

std::optional<ArrayIdentity> ParseIdentity(std::string_view bytes) {
  const std::vector<std::string> parts =
      absl::StrSplit(std::string(bytes), absl::MaxSplits('.', 2));
  ArrayIdentity identity;
  const bool is_whole = parts.size() == 3 && absl::SimpleAtoi(parts[0], &identity.buffer) &&
                        absl::SimpleAtoi(parts[1], &identity.writes) &&
                        absl::SimpleAtoi(parts[2], &identity.loaded_from);
  return is_whole ? std::optional(identity) : std::nullopt;
}

std::string WritesKey(uint64_t buffer) { return fmt::format("{}{}", kWritesPrefix, buffer); }

std::optional<uint64_t> BufferOfKey(std::string_view key) {
  uint64_t buffer = 0;
  const bool is_one = key.starts_with(kWritesPrefix) &&
                      absl::SimpleAtoi(std::string(key.substr(kWritesPrefix.size())), &buffer);
  return is_one ? std::optional(buffer) : std::nullopt;
}

}  // namespace arrayd::model
