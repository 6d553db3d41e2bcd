#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>

namespace arrayd {

class Session;

namespace client {
struct Access;
struct PoolState;
}  // namespace client

// A named share of a session's memory, with a limit and counters of its own. An array is in the
// pool that it was created in, and a result is in that of its first operand that has one. Going
// over the limit is a `memory` error of the array. A pool keeps its session alive.
class Pool {
 public:
  // Names no pool. As an argument it means the session as a whole.
  Pool() = default;
  bool valid() const noexcept { return state_ != nullptr; }
  bool operator==(const Pool&) const = default;

  Session session() const;
  const std::string& name() const;
  std::optional<std::int64_t> limit_bytes() const;

  // "buffers_allocated", "bytes_allocated", "bytes_in_use", "peak_bytes" and "bytes_limit". Starts
  // no pending work, and an array counts only once it is computed.
  std::map<std::string, std::int64_t> stats() const;

 private:
  friend struct client::Access;
  std::shared_ptr<const client::PoolState> state_;
};

}  // namespace arrayd
