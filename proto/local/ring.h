#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "absl/status/statusor.h"
#include "proto/model/descriptor.h"

namespace arrayd::local {

inline constexpr int64_t kMaxRingBytes = 32 << 20;

// Refuses memory that could fault when its first `bytes` are touched. The error calls it `what`.
absl::Status CheckSafeToMap(std::string_view what, const model::Descriptor& memory, uint64_t bytes);

// A mapping of the memory through which one session's transfers pass. It holds nothing but their
// bytes, which the other end can change at any time. Forked children do not inherit it.
class Ring {
 public:
  // A sealed memfd. Its pages cost nothing until they are used.
  static absl::StatusOr<model::Descriptor> Create(int64_t bytes);

  // Refuses what is not safe to map.
  static absl::StatusOr<std::shared_ptr<const Ring>> Map(const model::Descriptor& memory,
                                                         uint64_t bytes);

  Ring(const Ring&) = delete;
  Ring& operator=(const Ring&) = delete;
  ~Ring();

  std::span<std::byte> bytes() const { return bytes_; }
  // Refuses a piece that is empty or reaches outside.
  absl::StatusOr<std::span<std::byte>> Piece(int64_t position, int64_t size) const;

 private:
  explicit Ring(std::span<std::byte> bytes) : bytes_(bytes) {}

  std::span<std::byte> bytes_;
};

}  // namespace arrayd::local
