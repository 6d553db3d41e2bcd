#include "proto/model/naming.h"

#include <fmt/core.h>

#include <array>
#include <bit>
#include <cstdint>
#include <string>

#include "proto/model/error.h"
#include "proto/model/quote.h"

namespace arrayd::model {
namespace {

// Protobuf refuses a whole batch for one string that is not.
bool IsUtf8(std::string_view text) {
  constexpr std::array<uint32_t, 5> kLeastOfLength = {0, 0, 0x80, 0x800, 0x10000};
  for (size_t next = 0; next < text.size();) {
    const auto lead = static_cast<uint8_t>(text[next++]);
    const int length = std::countl_one(lead);
    if (length == 0) continue;
    if (length == 1 || length > 4) return false;
    uint32_t code = lead & (0x7FU >> length);
    for (int i = 1; i < length; ++i, ++next) {
      if (next == text.size() || std::countl_one(static_cast<uint8_t>(text[next])) != 1) {
        return false;
      }
      code = (code << 6) | (static_cast<uint8_t>(text[next]) & 0x3FU);
    }
    const bool is_surrogate = code >= 0xD800 && code <= 0xDFFF;
    if (code < kLeastOfLength[length] || code > 0x10FFFF || is_surrogate) return false;
  }
  return true;
}

absl::Status CheckName(std::string_view what, std::string_view name) {
  if (name.empty() || name.size() > kMaxNameBytes) {
    return Error(ErrorKind::kValue,
                 fmt::format("{} has 1 to {} bytes, not {}", what, kMaxNameBytes, name.size()));
  }
  if (IsUtf8(name)) return absl::OkStatus();
  return Error(ErrorKind::kValue, fmt::format("{} is UTF-8, which {} is not", what, Quote(name)));
}

constexpr std::string_view kOfArray = "an array's name";
constexpr std::string_view kOfTenant = "a tenant's name";

}  // namespace

absl::Status CheckNames(const action::Publish& publish) {
  ARRAYD_RETURN_IF_ERROR(CheckName(kOfArray, publish.name));
  size_t count = 0;
  size_t bytes = 0;
  for (const auto* tenants : {&publish.sharing.readers, &publish.sharing.writers}) {
    for (const std::string& tenant : *tenants) {
      ARRAYD_RETURN_IF_ERROR(CheckName(kOfTenant, tenant));
      ++count;
      bytes += tenant.size();
    }
  }
  if (count <= kMaxSharers && bytes <= kMaxSharerBytes) return absl::OkStatus();
  return Error(ErrorKind::kValue,
               fmt::format("got {} readers and writers with {} bytes of names, but takes at most "
                           "{} with {}",
                           count, bytes, kMaxSharers, kMaxSharerBytes));
}

absl::Status CheckNames(const action::Attach& attach) {
  if (!attach.owner.empty()) ARRAYD_RETURN_IF_ERROR(CheckName(kOfTenant, attach.owner));
  return CheckName(kOfArray, attach.name);
}

absl::Status CheckNames(const action::Unpublish& unpublish) {
  return CheckName(kOfArray, unpublish.name);
}

absl::Status CannotGrantWriting() {
  return Error(ErrorKind::kPermission,
               "the array was attached read-only, so it can have no writers: publish a copy");
}

}  // namespace arrayd::model
