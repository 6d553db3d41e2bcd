// The header of NumPy's .npy format. The elements follow it, dense and in its order.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "proto/model/layout.h"

namespace arrayd::npy {

// Enough of a file's start to tell how long its header is, in any version.
inline constexpr int64_t kPrefixBytes = 12;
// The format allows 4 GiB, but all beyond a few hundred bytes can only be padding.
inline constexpr int64_t kMaxHeaderBytes = 16 << 20;

struct Header {
  model::DType dtype = model::DType::kFloat64;
  model::Dims shape;
  bool fortran_order = false;
  bool big_endian = false;

  bool operator==(const Header&) const = default;
};

// What numpy.save writes before the elements.
std::string FormatHeader(const Header& header);

// These take the start of a file, which may hold anything. If it is shorter than they need, they
// take the file to end there. Every refusal is a value error that names its cause.

// Where the elements begin. Needs kPrefixBytes.
absl::StatusOr<int64_t> HeaderBytes(std::string_view start);
// Needs HeaderBytes(start). The shape has passed model::CheckShape.
absl::StatusOr<Header> ParseHeader(std::string_view start);

// Converts whole elements, as a file with `header` holds them, to this machine's byte order.
void ToNativeOrder(const Header& header, std::span<std::byte> elements);

}  // namespace arrayd::npy
