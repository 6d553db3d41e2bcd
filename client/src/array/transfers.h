#pragma once

#include <cstdint>

namespace arrayd::client {

// Array::set sends more than this in pieces, so that the daemon needs no second copy.
inline constexpr int64_t kMostBytesSetAtOnce = 8 << 20;

}  // namespace arrayd::client
