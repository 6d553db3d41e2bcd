// Logic, shifts and bit fields.

#include <algorithm>

#include "tests/gpusim/ptx/decoder.h"
#include "tests/gpusim/ptx/lanewise.h"

namespace arrayd::gpusim {
namespace {

constexpr uint32_t kNoBit = UINT32_MAX;

uint64_t And(uint64_t a, uint64_t b) { return a & b; }
uint64_t Or(uint64_t a, uint64_t b) { return a | b; }
uint64_t Xor(uint64_t a, uint64_t b) { return a ^ b; }
uint64_t ShiftLeft(uint64_t a, uint32_t count) { return count < 64 ? a << count : 0; }
uint64_t LowBits(uint32_t count) { return ShiftLeft(1, count) - 1; }

template <class T>
T ShiftRight(T a, uint32_t count) {
  if (count < kBitsOf<T>) return a >> count;
  return std::is_signed_v<T> ? a >> (kBitsOf<T> - 1) : 0;
}

template <bool kLeft>
uint32_t FunnelShift(uint32_t low, uint32_t high, uint32_t count, bool clamps) {
  const uint64_t both = uint64_t{high} << 32 | low;
  count = clamps ? std::min(count, 32U) : count % 32;
  return kLeft ? both << count >> 32 : both >> count;
}

uint32_t LookUp(uint32_t a, uint32_t b, uint32_t c, uint8_t table) {
  uint32_t result = 0;
  for (int row = 0; row < 8; ++row) {
    if (table >> row & 1) result |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
  }
  return result;
}

uint32_t Permute(uint32_t low, uint32_t high, uint32_t selectors) {
  const uint64_t bytes = uint64_t{high} << 32 | low;
  uint32_t result = 0;
  for (int i = 0; i < 4; ++i) {
    const uint32_t selector = selectors >> (4 * i);
    uint32_t byte = bytes >> (8 * (selector & 7)) & 0xFF;
    if (selector & 8) byte = byte & 0x80 ? 0xFF : 0;
    result |= byte << (8 * i);
  }
  return result;
}

template <class T>
uint32_t CountOnes(T a) {
  return std::popcount(a);
}

template <class T>
uint32_t CountLeadingZeros(T a) {
  return std::countl_zero(a);
}

template <class T>
T Reverse(T a) {
  T result = 0;
  for (uint32_t bit = 0; bit < kBitsOf<T>; ++bit) result = result << 1 | (a >> bit & 1);
  return result;
}

// The highest bit that differs from the sign.
template <class T>
uint32_t FindHighest(T a, bool as_shift) {
  const std::make_unsigned_t<T> bits = std::cmp_less(a, 0) ? ~a : a;
  if (bits == 0) return kNoBit;
  return as_shift ? std::countl_zero(bits) : std::bit_width(bits) - 1;
}

uint32_t FindNthSet(uint32_t mask, uint32_t base, int32_t offset) {
  if (offset == 0) return base < 32 && (mask >> base & 1) ? base : kNoBit;
  const int step = offset > 0 ? 1 : -1;
  for (uint32_t bit = base; bit < 32; bit += step) {
    if ((mask >> bit & 1) == 0) continue;
    offset -= step;
    if (offset == 0) return bit;
  }
  return kNoBit;
}

template <class T>
uint64_t ExtractField(T a, uint8_t position, uint8_t length) {
  if (length == 0) return 0;
  const uint64_t field = ToBits(ShiftRight(a, position)) & LowBits(length);
  const bool negative = std::is_signed_v<T> && (ShiftRight(a, position + length - 1) & 1);
  return negative ? field | ~LowBits(length) : field;
}

uint64_t InsertField(uint64_t field, uint64_t into, uint8_t position, uint8_t length) {
  const uint64_t mask = ShiftLeft(LowBits(length), position);
  return (into & ~mask) | (ShiftLeft(field, position) & mask);
}

uint32_t FieldMask(uint32_t position, uint32_t length, bool clamps) {
  return clamps ? ShiftLeft(LowBits(length), position) : LowBits(length % 32) << position % 32;
}

void DecodeLogic(Decoder& d, Type type) {
  if (type.kind != Type::kBits && type != kPred) Reject("not defined for this type");
  const Handler handler = d.Is("and")  ? kLanewise<And>
                          : d.Is("or") ? kLanewise<Or>
                                       : kLanewise<Xor>;
  d.Emit(handler, d.Destination(0),
         {d.Source(1, type), d.Is("not") ? d.Constant(LowBits(type.bits)) : d.Source(2, type)});
}

void DecodeShift(Decoder& d, Type type) {
  const Handler handler = ForInteger(type, [&]<class T>(T) {
    return d.Is("shl") ? kLanewise<ShiftLeft> : kLanewise<ShiftRight<T>>;
  });
  d.Emit(handler, d.Destination(0), {d.Source(1, type), d.Source(2, kB32)});
}

void DecodeWholeWord(Decoder& d, Type type) {
  const Handler handler = ForWideInteger(type, [&]<class T>(T) {
    using Unsigned = std::make_unsigned_t<T>;
    if (d.Is("popc")) return kLanewise<CountOnes<Unsigned>>;
    return d.Is("clz") ? kLanewise<CountLeadingZeros<Unsigned>> : kLanewise<Reverse<Unsigned>>;
  });
  d.Emit(handler, d.Destination(0), {d.Source(1, type)});
}

void DecodeFindHighest(Decoder& d, Type type) {
  d.Emit(ForWideInteger(type, []<class T>(T) { return kLanewise<FindHighest<T>>; }),
         d.Destination(0), {d.Source(1, type), d.Constant(d.Take("shiftamt"))});
}

void DecodeExtract(Decoder& d, Type type) {
  d.Emit(ForWideInteger(type, []<class T>(T) { return kLanewise<ExtractField<T>>; }),
         d.Destination(0), {d.Source(1, type), d.Source(2, kB32), d.Source(3, kB32)});
}

void DecodeInsert(Decoder& d, Type type) {
  d.Emit(type == kB32 || type == kB64 ? kLanewise<InsertField> : nullptr, d.Destination(0),
         {d.Source(1, type), d.Source(2, type), d.Source(3, kB32), d.Source(4, kB32)});
}

void DecodeFieldMask(Decoder& d, Type type) {
  d.Emit(type == kB32 ? kLanewise<FieldMask> : nullptr, d.Destination(0),
         {d.Source(1, type), d.Source(2, type), d.Constant(d.RequireOneOf({"wrap", "clamp"}))});
}

void DecodeThreeWords(Decoder& d, Type type) {
  if (type != kB32) Reject("not defined for this type");
  Handler handler = d.Is("prmt") ? kLanewise<Permute> : kLanewise<FindNthSet>;
  Operand control;
  if (d.Is("lop3")) {
    handler = kLanewise<LookUp>;
    control = d.Source(4, kB32);
  } else if (d.Is("shf")) {
    const bool left = d.RequireOneOf({"l", "r"}) == 0;
    handler = left ? kLanewise<FunnelShift<true>> : kLanewise<FunnelShift<false>>;
    control = d.Constant(d.RequireOneOf({"wrap", "clamp"}));
  }
  d.Emit(handler, d.Destination(0),
         {d.Source(1, type), d.Source(2, type), d.Source(3, type), control});
}

constexpr struct {
  std::string_view mnemonic;
  void (*decode)(Decoder&, Type);
} kOperations[] = {
    {"and", DecodeLogic},         {"or", DecodeLogic},       {"xor", DecodeLogic},
    {"not", DecodeLogic},         {"shl", DecodeShift},      {"shr", DecodeShift},
    {"popc", DecodeWholeWord},    {"clz", DecodeWholeWord},  {"brev", DecodeWholeWord},
    {"bfind", DecodeFindHighest}, {"bfe", DecodeExtract},    {"bfi", DecodeInsert},
    {"prmt", DecodeThreeWords},   {"fns", DecodeThreeWords}, {"lop3", DecodeThreeWords},
    {"shf", DecodeThreeWords},    {"bmsk", DecodeFieldMask},
};

}  // namespace

bool DecodeBitwise(Decoder& d) {
  for (const auto& [mnemonic, decode] : kOperations) {
    if (!d.Is(mnemonic)) continue;
    decode(d, d.TakeType());
    return true;
  }
  return false;
}

}  // namespace arrayd::gpusim
