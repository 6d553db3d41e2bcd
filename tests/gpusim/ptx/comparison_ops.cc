// setp, set, selp and testp.

#include <cmath>

#include "tests/gpusim/ptx/decoder.h"
#include "tests/gpusim/ptx/float_formats.h"
#include "tests/gpusim/ptx/lanewise.h"

namespace arrayd::gpusim {
namespace {

// A comparison is the set of outcomes for which it holds.
enum Outcome : uint8_t { kLess = 1, kEqual = 2, kGreater = 4, kUnordered = 8 };

template <class T>
uint64_t Compare(T a, T b, uint32_t outcomes) {
  const int outcome = (a < b) * kLess + (a == b) * kEqual + (a > b) * kGreater;
  return ((outcome == 0 ? kUnordered : outcome) & outcomes) != 0;
}

int TakeOutcomes(Decoder& d, Type type) {
  // Each list is in the order of its sets' values.
  if (const int i = d.TakeOneOf({"lt", "eq", "le", "gt", "ne", "ge"}); i != Decoder::kAbsent) {
    return 1 + i;
  }
  if (type.kind == Type::kUnsigned) {
    constexpr int kSets[] = {kLess, kLess | kEqual, kGreater, kGreater | kEqual};
    return kSets[d.RequireOneOf({"lo", "ls", "hi", "hs"})];
  }
  if (type.IsInteger()) Reject("lacks a comparison of integers");
  return (kLess | kEqual | kGreater) +
         d.RequireOneOf({"num", "nan", "ltu", "equ", "leu", "gtu", "neu", "geu"});
}

// Looks up two predicates in a truth table.
bool Combine(bool a, bool b, uint8_t table) { return table >> (2 * a + b) & 1; }

uint64_t Select(uint64_t a, uint64_t b, uint64_t predicate) {
  const uint64_t mask = -(predicate & 1);
  return (a & mask) | (b & ~mask);
}

// The comparison of operands 1 and 2, and how it is joined with the predicate in operand 3.
class Comparison {
 public:
  Comparison(Decoder& d, Type type)
      : d_(d),
        type_(type == kF16x2 ? kF16 : type),
        outcomes_(TakeOutcomes(d, type)),
        flushes_(!type.IsInteger() && type != kF64 && d.Take("ftz")),
        join_(d.TakeOneOf({"and", "or", "xor"})),
        a_(d.Source(1, type)),
        b_(d.Source(2, type)) {}

  void Emit(Operand dst, bool inverted = false) {
    const int outcomes = inverted ? ~outcomes_ : outcomes_;
    const auto choose = []<class T>(T) { return kLanewise<Compare<T>>; };
    const Handler compare = type_.IsInteger() ? ForInteger(type_, choose)
                                              : ForFloat(type_ == kF16 ? kF64 : type_, choose);
    const Operand holds = join_ == Decoder::kAbsent ? dst : d_.Temporary();
    d_.Emit(compare, holds, {Prepare(a_), Prepare(b_), d_.Constant(outcomes)});
    if (join_ == Decoder::kAbsent) return;
    constexpr uint8_t kTables[] = {0b1000, 0b1110, 0b0110};
    d_.Emit(kLanewise<Combine>, dst, {holds, d_.Source(3, kPred), d_.Constant(kTables[join_])});
  }

  Operand Compute(bool inverted = false) {
    const Operand result = d_.Temporary();
    Emit(result, inverted);
    return result;
  }

  Operand ComputeForUpperHalves() {
    a_ = EmitUpperHalf(d_, a_);
    b_ = EmitUpperHalf(d_, b_);
    return Compute();
  }

 private:
  Operand Prepare(Operand value) {
    if (flushes_) value = EmitFlush(d_, type_, value);
    return type_ == kF16 ? EmitHalfToDouble(d_, value) : value;
  }

  Decoder& d_;
  Type type_;
  int outcomes_;
  bool flushes_;
  int join_;
  Operand a_;
  Operand b_;
};

void DecodeSetPredicate(Decoder& d) {
  const Type type = d.TakeType();
  Comparison comparison(d, type);
  const std::vector<Operand> results = d.Destinations(0);
  if (results.size() == 1) {
    comparison.Emit(results[0]);
    return;
  }
  const Operand first = comparison.Compute();
  const Operand second =
      type == kF16x2 ? comparison.ComputeForUpperHalves() : comparison.Compute(/*inverted=*/true);
  d.Emit(kMove, results[1], {second});
  d.Emit(kMove, results[0], {first});
}

void DecodeSet(Decoder& d) {
  const Type to = d.TakeType();
  const Type from = d.TakeType();
  const uint64_t truth = to.IsInteger() ? UINT64_MAX : to == kF32 ? ToBits(1.0F) : DoubleToHalf(1);
  const auto as_number = [&](Operand holds) {
    return d.Compute(kLanewise<Select>, {d.Constant(truth), d.Constant(0), holds});
  };
  Comparison comparison(d, from);
  const Operand first = as_number(comparison.Compute());
  if (from == kF16x2) {
    EmitHalfPair(d, d.Destination(0), first, as_number(comparison.ComputeForUpperHalves()));
  } else {
    d.Emit(kMove, d.Destination(0), {first});
  }
}

enum Class : uint8_t { kNan = 1, kInfinite = 2, kSubnormal = 4, kNormalOrZero = 8 };

template <class T>
bool IsInClass(T a, uint8_t classes) {
  if (!std::isfinite(a)) return classes & (std::isnan(a) ? kNan : kInfinite);
  return classes & (a == 0 || std::isnormal(a) ? kNormalOrZero : kSubnormal);
}

void DecodeTest(Decoder& d) {
  constexpr int kSets[] = {kNan, kInfinite, kSubnormal, kNormalOrZero, kSubnormal | kNormalOrZero,
                           ~kNan};
  const int set =
      kSets[d.RequireOneOf({"notanumber", "infinite", "subnormal", "normal", "finite", "number"})];
  const Type type = d.TakeType();
  d.Emit(ForFloat(type, []<class T>(T) { return kLanewise<IsInClass<T>>; }), d.Destination(0),
         {d.Source(1, type), d.Constant(set)});
}

}  // namespace

bool DecodeComparison(Decoder& d) {
  if (d.Is("setp")) {
    DecodeSetPredicate(d);
  } else if (d.Is("set")) {
    DecodeSet(d);
  } else if (d.Is("testp")) {
    DecodeTest(d);
  } else if (d.Is("selp")) {
    const Type type = d.TakeType();
    d.Emit(kLanewise<Select>, d.Destination(0),
           {d.Source(1, type), d.Source(2, type), d.Source(3, kPred)});
  } else {
    return false;
  }
  return true;
}

}  // namespace arrayd::gpusim
