#include "tests/reference/samples.h"

#include <cmath>
#include <functional>

namespace arrayd::reference {
namespace {

Array Generate(DType dtype, const Shape& shape, const std::function<Value()>& next) {
  std::vector<Value> values(SizeOf(shape));
  for (Value& value : values) value = next();
  return {dtype, shape, std::move(values)};
}

double RandomPart(DType dtype, Random& random) {
  const double fraction = random.Between(-1, 1);
  const int range = std::ilogb(FormatOf(dtype).largest);
  // clang-format off
  switch (random.Below(8)) {
    case 0:  return std::ldexp(fraction, static_cast<int>(random.Below(2 * range)) - range);
    case 1:  return std::ldexp(fraction, static_cast<int>(random.Below(30)) - 15);
    case 2:  return std::round(fraction * 16) / 2;
    case 3:  return fraction * 100;
    case 4:
    case 5:  return fraction * 4;
    default: return fraction;
  }
  // clang-format on
}

Value RandomValue(DType dtype, Random& random) {
  if (dtype == DType::kBool) return FromBool(random.Below(2) == 1);
  if (IsExact(dtype)) {
    const Wide bits = FromInteger(dtype, random.Bits()).integer;
    return FromInteger(dtype, bits >> random.Below(8 * model::SizeOf(dtype)));
  }
  const double real = RandomPart(dtype, random);
  return FromFloat(dtype, real, RandomPart(dtype, random));
}

Value ModestValue(DType dtype, Random& random) {
  if (dtype == DType::kBool) return RandomValue(dtype, random);
  if (IsExact(dtype)) {
    return FromInteger(dtype, Lowest(dtype) < 0 ? random.Below(201) - 100 : random.Below(101));
  }
  const double real = random.Between(-4, 4);
  return FromFloat(dtype, real, random.Between(-4, 4));
}

// Odd integers never wrap to zero, and a product of these floats stays near 1 in size.
Value Factor(DType dtype, Random& random, int64_t count) {
  if (IsExact(dtype)) return FromInteger(dtype, RandomValue(dtype, random).integer | 1);
  const double size = std::exp(random.Between(-2, 2) / std::sqrt(count));
  const double angle = IsComplex(dtype) ? random.Between(-3, 3) : random.Below(2) * M_PI;
  return FromFloat(dtype, size * std::cos(angle), size * std::sin(angle));
}

}  // namespace

// SplitMix64.
uint64_t Random::Bits() {
  uint64_t bits = state_ += 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

double Random::Between(double low, double high) {
  return low + (high - low) * 0x1p-53 * static_cast<double>(Bits() >> 11);
}

std::vector<DType> AllDTypes() {
  std::vector<DType> dtypes;
  dtypes.reserve(model::kDTypes.size());
  for (const model::DTypeInfo& info : model::kDTypes) dtypes.push_back(info.dtype);
  return dtypes;
}

std::vector<Value> SpecialValues(DType dtype) {
  if (dtype == DType::kBool) return {FromBool(false), FromBool(true)};
  std::vector<Value> values;
  if (IsExact(dtype)) {
    const Wide low = Lowest(dtype);
    const Wide high = Highest(dtype);
    const int bits = 8 * model::SizeOf(dtype);
    // The last rounds differently to float32 directly and by way of float64.
    for (const Wide x : std::initializer_list<Wide>{
             0, 1, -1, 2, -2, 3, 7, -7, bits - 1, bits, bits + 1, low, low + 1, high, high - 1,
             high / 2 + 1, (Wide{1} << 53) + 1, (Wide{1} << 60) + (Wide{1} << 36) + 1}) {
      values.push_back(FromInteger(dtype, x));
    }
    return values;
  }
  const FloatFormat& format = FormatOf(dtype);
  if (IsComplex(dtype)) {
    const std::vector<double> parts = {0.0, -0.0, 1, -1, 0.5, -2, INFINITY, -INFINITY, NAN};
    for (const double real : parts) {
      for (const double imag : parts) values.push_back(FromFloat(dtype, real, imag));
    }
    for (const double extreme : {format.largest, format.smallest}) {
      values.push_back(FromFloat(dtype, extreme, -extreme));
      values.push_back(FromFloat(dtype, -extreme, 1));
      values.push_back(FromFloat(dtype, 0, extreme));
    }
    return values;
  }
  // The last two are close to where exp overflows, which sinh and cosh do later.
  for (const double x : std::initializer_list<double>{
           0, 1, 0.5, 1.5, 2, 2.5, 3, 1 - format.roundoff, 0.5 / format.roundoff + 1, M_PI,
           format.smallest, format.smallest_normal / 2, format.smallest_normal, format.largest,
           INFINITY, NAN, std::log(format.largest) - 0.25, std::log(format.largest) + 0.25}) {
    values.push_back(FromFloat(dtype, x));
    values.push_back(FromFloat(dtype, -x));
  }
  return values;
}

Array Samples(DType dtype, const Shape& shape, uint64_t seed) {
  const std::vector<Value> specials = SpecialValues(dtype);
  Random random(seed);
  return Generate(dtype, shape, [&] {
    return random.Below(4) == 0 ? specials[random.Below(std::ssize(specials))]
                                : RandomValue(dtype, random);
  });
}

std::pair<Array, Array> SamplePairs(DType dtype) {
  const std::vector<Value> specials = SpecialValues(dtype);
  const int64_t count = std::ssize(specials);
  const Shape shape = {(count * count + 1500) | 1};
  std::pair pairs(Samples(dtype, shape, 1), Samples(dtype, shape, 2));
  for (int64_t i = 0; i < count * count; ++i) {
    pairs.first[i] = specials[i % count];
    pairs.second[i] = specials[i / count];
  }
  return pairs;
}

Array ModestSamples(DType dtype, const Shape& shape, uint64_t seed) {
  Random random(seed);
  return Generate(dtype, shape, [&] { return ModestValue(dtype, random); });
}

Array SamplesFor(ReduceOp op, DType dtype, const Shape& shape, uint64_t seed) {
  Random random(seed);
  const int64_t count = SizeOf(shape);
  const bool mostly_true = op == ReduceOp::kAll || op == ReduceOp::kProd || op == ReduceOp::kMin ||
                           op == ReduceOp::kArgmin;
  const bool logical = dtype == DType::kBool || op == ReduceOp::kAny || op == ReduceOp::kAll;
  // Rare enough that some lanes have an exception and some have none.
  const auto rarity = static_cast<int64_t>(2 + std::sqrt(count));
  return Generate(dtype, shape, [&] {
    if (logical) return FromInteger(dtype, (random.Below(rarity) == 0) != mostly_true ? 2 : 0);
    if (op == ReduceOp::kProd) return Factor(dtype, random, count);
    return IsExact(dtype) ? RandomValue(dtype, random) : ModestValue(dtype, random);
  });
}

Array Ramp(DType dtype, const Shape& shape) {
  Wide count = 0;
  return Generate(dtype, shape, [&] { return FromInteger(dtype, ++count); });
}

Array Listed(DType dtype, const std::vector<long double>& values) {
  size_t next = 0;
  return Generate(dtype, {std::ssize(values)}, [&] { return FromFloat(dtype, values[next++]); });
}

}  // namespace arrayd::reference
