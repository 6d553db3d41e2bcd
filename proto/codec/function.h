#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "proto/ir/function.h"

// A user's kernel, to and from the bytes of a v1::KernelFunction.
namespace arrayd::codec {

std::string EncodeFunction(const ir::Function& function);

// Checks the size and the enums. The rest is for ir::Verify.
absl::StatusOr<ir::Function> DecodeFunction(std::string_view bytes);

}  // namespace arrayd::codec
