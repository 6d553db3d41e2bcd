// Integer arithmetic. The low bits of a sum or product do not depend on width or sign, so one
// 64-bit handler serves every type.

#include <algorithm>

#include "tests/gpusim/garbage.h"
#include "tests/gpusim/ptx/decoder.h"
#include "tests/gpusim/ptx/lanewise.h"

namespace arrayd::gpusim {
namespace {

uint64_t Add(uint64_t a, uint64_t b) { return a + b; }
uint64_t Subtract(uint64_t a, uint64_t b) { return a - b; }
uint64_t MultiplyLow(uint64_t a, uint64_t b) { return a * b; }
uint64_t Negate(uint64_t a) { return -a; }

template <class T>
uint64_t MultiplyWide(T a, T b) {
  return ToBits(a) * ToBits(b);
}

template <class T>
T MultiplyHigh(T a, T b) {
  using Wide = std::conditional_t<std::is_signed_v<T>, __int128_t, __uint128_t>;
  return static_cast<T>(Wide{a} * Wide{b} >> kBitsOf<T>);
}

template <class T, int kShift>
uint64_t Multiply24(T a, T b) {
  return MultiplyWide<T>(static_cast<T>(a << 8) >> 8, static_cast<T>(b << 8) >> 8) >> kShift;
}

// Division by zero does not trap; its result is unspecified.
template <class T>
uint64_t Divide(T a, T b) {
  if (std::is_signed_v<T> && b == static_cast<T>(-1)) return -ToBits(a);
  return b == 0 ? kGarbage : ToBits(a / b);
}

template <class T>
uint64_t Remainder(T a, T b) {
  if (std::is_signed_v<T> && b == static_cast<T>(-1)) return 0;
  return b == 0 ? kGarbage : ToBits(a % b);
}

template <class T>
T Minimum(T a, T b) {
  return std::min(a, b);
}

template <class T>
T Maximum(T a, T b) {
  return std::max(a, b);
}

template <class T>
uint64_t Distance(T a, T b) {
  return a < b ? ToBits(b) - ToBits(a) : ToBits(a) - ToBits(b);
}

// Sums the products of the bytes of a and b, each read as A and B.
template <class A, class B>
uint32_t DotProduct(uint32_t a, uint32_t b, uint32_t sum) {
  for (int shift = 0; shift < 32; shift += 8) {
    sum += static_cast<A>(a >> shift) * static_cast<B>(b >> shift);
  }
  return sum;
}

int32_t SaturatingSum(int32_t a, int32_t b, int32_t sign) {
  return std::clamp<int64_t>(a + int64_t{b} * sign, INT32_MIN, INT32_MAX);
}

template <class T>
bool CarryOut(T a, T b, bool carry) {
  return (__uint128_t{a} + b + carry) >> kBitsOf<T> != 0;
}

template <class T>
bool BorrowOut(T a, T b, bool borrow) {
  return a < __uint128_t{b} + borrow;
}

// Emits a + b or a - b, with the carry in of addc, subc and madc and the carry out of .cc.
void EmitSum(Decoder& d, Type type, Operand a, Operand b, bool subtracts) {
  const Handler combine = subtracts ? kLanewise<Subtract> : kLanewise<Add>;
  const bool carries_in = d.Is("addc") || d.Is("subc") || d.Is("madc");
  const bool carries_out = d.Take("cc");
  if (!carries_in && !carries_out) {
    d.Emit(combine, d.Destination(0), {a, b});
    return;
  }
  const Operand carry = carries_in ? kCarry : d.Constant(0);
  const Operand sum = d.Compute(combine, {d.Compute(combine, {a, b}), carry});
  if (carries_out) {
    const Handler overflow = ForWideInteger(type, [&]<class T>(T) {
      using Unsigned = std::make_unsigned_t<T>;
      return subtracts ? kLanewise<BorrowOut<Unsigned>> : kLanewise<CarryOut<Unsigned>>;
    });
    d.Emit(overflow, kCarry, {a, b, carry});
  }
  d.Emit(kMove, d.Destination(0), {sum});
}

void DecodeSum(Decoder& d, Type type) {
  const bool subtracts = d.Is("sub") || d.Is("subc");
  const Operand a = d.Source(1, type);
  const Operand b = d.Source(2, type);
  if (type == Type{Type::kSigned, 32} && d.Take("sat")) {
    d.Emit(kLanewise<SaturatingSum>, d.Destination(0), {a, b, d.Constant(subtracts ? -1 : 1)});
  } else {
    EmitSum(d, type, a, b, subtracts);
  }
}

Handler ProductHandler(Decoder& d, Type type) {
  enum Part { kLow, kHigh, kWide };
  const int part = d.RequireOneOf({"lo", "hi", "wide"});
  if (d.Is("mul24") || d.Is("mad24")) {
    if (type.bits != 32 || part == kWide) return nullptr;
    if (type.kind == Type::kSigned) {
      return part == kLow ? kLanewise<Multiply24<int32_t, 0>> : kLanewise<Multiply24<int32_t, 16>>;
    }
    return part == kLow ? kLanewise<Multiply24<uint32_t, 0>> : kLanewise<Multiply24<uint32_t, 16>>;
  }
  if (part == kLow) return kLanewise<MultiplyLow>;
  if (part == kWide && type.bits == 64) return nullptr;
  return ForInteger(type, [&]<class T>(T) {
    return part == kHigh ? kLanewise<MultiplyHigh<T>> : kLanewise<MultiplyWide<T>>;
  });
}

void DecodeProduct(Decoder& d, Type type) {
  d.Emit(ProductHandler(d, type), d.Destination(0), {d.Source(1, type), d.Source(2, type)});
}

Handler DistanceHandler(Type type) {
  return ForInteger(type, []<class T>(T) { return kLanewise<Distance<T>>; });
}

void DecodeProductAndSum(Decoder& d, Type type) {
  const Handler first = d.Is("sad") ? DistanceHandler(type) : ProductHandler(d, type);
  const Operand term = d.Compute(first, {d.Source(1, type), d.Source(2, type)});
  EmitSum(d, type, term, d.Source(3, type), /*subtracts=*/false);
}

void DecodeDotProduct(Decoder& d, Type a) {
  constexpr Handler kHandlers[2][2] = {
      {kLanewise<DotProduct<uint8_t, uint8_t>>, kLanewise<DotProduct<uint8_t, int8_t>>},
      {kLanewise<DotProduct<int8_t, uint8_t>>, kLanewise<DotProduct<int8_t, int8_t>>}};
  const Handler handler = kHandlers[a.kind == Type::kSigned][d.RequireOneOf({"u32", "s32"})];
  d.Emit(a.bits == 32 ? handler : nullptr, d.Destination(0),
         {d.Source(1, a), d.Source(2, a), d.Source(3, a)});
}

void DecodeBinary(Decoder& d, Type type) {
  const Handler handler = ForInteger(type, [&]<class T>(T) {
    if (d.Is("div")) return kLanewise<Divide<T>>;
    if (d.Is("rem")) return kLanewise<Remainder<T>>;
    return d.Is("min") ? kLanewise<Minimum<T>> : kLanewise<Maximum<T>>;
  });
  d.Emit(handler, d.Destination(0), {d.Source(1, type), d.Source(2, type)});
}

void DecodeSignChange(Decoder& d, Type type) {
  if (type.kind != Type::kSigned) Reject("not defined for this type");
  d.Emit(d.Is("neg") ? kLanewise<Negate> : DistanceHandler(type), d.Destination(0),
         {d.Source(1, type), d.Constant(0)});
}

constexpr struct {
  std::string_view mnemonic;
  void (*decode)(Decoder&, Type);
} kOperations[] = {
    {"add", DecodeSum},           {"addc", DecodeSum},           {"sub", DecodeSum},
    {"subc", DecodeSum},          {"mul", DecodeProduct},        {"mul24", DecodeProduct},
    {"mad", DecodeProductAndSum}, {"madc", DecodeProductAndSum}, {"mad24", DecodeProductAndSum},
    {"sad", DecodeProductAndSum}, {"div", DecodeBinary},         {"rem", DecodeBinary},
    {"min", DecodeBinary},        {"max", DecodeBinary},         {"neg", DecodeSignChange},
    {"abs", DecodeSignChange},    {"dp4a", DecodeDotProduct},
};

}  // namespace

bool DecodeInteger(Decoder& d) {
  for (const auto& [mnemonic, decode] : kOperations) {
    if (!d.Is(mnemonic)) continue;
    const Type type = d.TakeType();
    if (!type.IsInteger() || type.kind == Type::kBits || type.bits == 8) {
      Reject("not defined for this type");
    }
    decode(d, type);
    return true;
  }
  return false;
}

}  // namespace arrayd::gpusim
