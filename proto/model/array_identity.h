#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace arrayd::model {

// Tells a named buffer from every other, and says how much of its history a client may have seen.
// On the wire it is NamedArray.identity.
struct ArrayIdentity {
  // Random, and drawn anew when a daemon loads the buffer from its disk. Zero if it has no bytes.
  uint64_t buffer = 0;
  uint64_t writes = 0;
  // The generation of the file that it was loaded from, or zero.
  uint64_t loaded_from = 0;

  // What to call the file that holds just this version.
  uint64_t generation() const { return buffer + writes; }
  // Whether the file of that generation has all of this version: it is the same, or a later one.
  bool IsKeptIn(uint64_t generation) const;
};

std::string ToBytes(const ArrayIdentity& identity);
std::optional<ArrayIdentity> ParseIdentity(std::string_view bytes);

// The key in Completion.stats under which the daemon tells of a buffer's writes, and its reverse.
std::string WritesKey(uint64_t buffer);
std::optional<uint64_t> BufferOfKey(std::string_view key);
// The key there which says that the answer has overtaken a write of the session to a named buffer.
inline constexpr std::string_view kWritesPendingKey = "writes_pending";

}  // namespace arrayd::model
