#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

// Reads PEM files, and checks them first, as gRPC says of a bad one only that it cannot connect.
// Errors name the `option` and the path.
namespace arrayd::token {

// A chain, or a list of authorities.
absl::StatusOr<std::string> ReadCertificates(std::string_view option, const std::string& path);

// The private key of the first certificate in `chain`.
absl::StatusOr<std::string> ReadKey(std::string_view option, const std::string& path,
                                    const std::string& chain);

}  // namespace arrayd::token
