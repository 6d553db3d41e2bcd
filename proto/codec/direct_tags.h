#pragma once

#include <cstdint>

// The one-byte tags of protobuf's fields 1 to 15.
namespace arrayd::codec {

consteval uint8_t VarintTag(int field) { return field << 3; }
consteval uint8_t DoubleTag(int field) { return field << 3 | 1; }
consteval uint8_t SizedTag(int field) { return field << 3 | 2; }

}  // namespace arrayd::codec
