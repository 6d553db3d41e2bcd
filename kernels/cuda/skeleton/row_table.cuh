#pragma once

// A slot that has been claimed only ever passes to rows with the same offset, and at most half of
// the slots are claimed.
namespace arrayd::kernels::cuda {

ARRAYD_HD Field OffsetOf(const RowTable& table, Field row) {
  const Field given = At<Field>(table.offsets)[row];
  const Field number = given + (given >> 63) * table.extent;
  return number < table.extent - 1 ? number : table.extent - 1;
}

ARRAYD_HD UInt32 FirstSlot(const RowTable& table, Field offset) {
  // With a slot for every row number none collide, and neighbours stay neighbours.
  if (table.extent - 1 < Field(1) << UInt32(table.bits)) return offset;
  constexpr Field kGoldenRatio = 0x9e3779b97f4a7c15;
  // One multiplication would leave some strides in clusters.
  const Field mixed = offset * kGoldenRatio;
  return (mixed ^ mixed >> 32) * kGoldenRatio >> (64 - UInt32(table.bits));
}

ARRAYD_HD UInt32 NextSlot(const RowTable& table, UInt32 slot) {
  return (slot + 1) & ((1U << UInt32(table.bits)) - 1);
}

// For a table in which every row has made its claim.
ARRAYD_HD bool IsLastWithItsOffset(const RowTable& table, Field row, Field offset) {
#pragma unroll 1
  for (UInt32 slot = FirstSlot(table, offset);; slot = NextSlot(table, slot)) {
    const UInt32 holder = At<UInt32>(table.slots)[slot] - 1;
    if (holder == row) return true;
    if (OffsetOf(table, holder) == offset) return false;
  }
}

}  // namespace arrayd::kernels::cuda
