#pragma once

#include <cstdint>

// The tags of protobuf's fields. Those of fields 1 to 15 are one byte on the wire.
namespace arrayd::codec {

consteval uint8_t VarintTag(int field) { return field << 3; }
consteval uint8_t DoubleTag(int field) { return field << 3 | 1; }
consteval uint8_t SizedTag(int field) { return field << 3 | 2; }
consteval uint16_t LongSizedTag(int field) { return field << 3 | 2; }

}  // namespace arrayd::codec
