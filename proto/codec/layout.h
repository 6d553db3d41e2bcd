#pragma once

#include "absl/status/status.h"
#include "arrayd/v1/array.pb.h"
#include "proto/model/layout.h"

// For operands and for completions.
namespace arrayd::codec {

void EncodeLayout(const model::Layout& layout, v1::Layout& wire);
// Does not check it against any buffer.
absl::Status DecodeLayout(const v1::Layout& wire, model::Layout& layout);

}  // namespace arrayd::codec
