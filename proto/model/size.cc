#include "proto/model/size.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "proto/model/error.h"
#include "proto/model/quote.h"

namespace arrayd::model {
namespace {

constexpr std::string_view kPrefixes = "kmgtpe";

// The unit's power of two.
std::optional<int> ShiftOf(std::string_view unit) {
  if (unit.ends_with('b')) unit.remove_suffix(1);
  if (unit.empty()) return 0;
  const size_t prefix = kPrefixes.find(unit.front());
  if (prefix == std::string_view::npos || (unit.size() > 1 && unit.substr(1) != "i")) return {};
  return 10 * static_cast<int>(prefix + 1);
}

// A long double holds every int64_t exactly.
std::optional<long double> NumberOf(const std::string& text) {
  if (text.empty() || text.starts_with('-')) return {};
  if (uint64_t integer = 0; absl::SimpleAtoi(text, &integer)) return integer;
  double real = 0;
  if (absl::SimpleAtod(text, &real) && real >= 0) return real;
  return {};
}

}  // namespace

absl::StatusOr<int64_t> ParseSize(std::string_view text, std::optional<int64_t> whole) {
  const auto refusal = [text](std::string_view reason) {
    return Error(ErrorKind::kValue, fmt::format("{} {}", Quote(text), reason));
  };
  std::string digits = absl::AsciiStrToLower({text.data(), text.size()});
  absl::StripAsciiWhitespace(&digits);
  const std::string unit =
      digits.substr(digits.find_last_not_of("%abcdefghijklmnopqrstuvwxyz") + 1);
  digits.resize(digits.size() - unit.size());
  absl::StripAsciiWhitespace(&digits);
  const std::optional<int> shift = ShiftOf(unit);
  // A unit alone is one of it.
  const std::optional<long double> number =
      NumberOf(digits.empty() && !unit.empty() && shift ? "1" : digits);

  if (number && whole && unit == "%") {
    if (*number > 100) return refusal("is more than all of it");
    return static_cast<int64_t>(*number * *whole / 100);
  }
  if (!number || !shift) {
    return refusal(whole ? "is not a size, such as 8GiB, 1.5G or 50%"
                         : "is not a size, such as 8GiB or 1.5G");
  }
  const long double bytes = std::ldexp(*number, *shift);
  if (bytes >= 0x1p63L) return refusal("is too large");
  if (*shift == 0 && bytes != std::floor(bytes)) return refusal("is a fraction without a unit");
  return static_cast<int64_t>(bytes);
}

}  // namespace arrayd::model
