// What the floating-point instructions share: rounding modes, .ftz, .sat, NaNs and f16.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

#include "tests/gpusim/ptx/decoder.h"

namespace arrayd::gpusim {

// Hardware gives one f32 NaN, whatever went in; f64 keeps payloads as the host does.
inline float Canonical(float x) { return x != x ? std::bit_cast<float>(0x7FFFFFFF) : x; }
inline double Canonical(double x) { return x; }

inline float Flush(float x) { return std::fabs(x) < 0x1p-126F ? std::copysign(0.0F, x) : x; }

double HalfToDouble(uint16_t half);
// Rounds in the thread's current mode.
uint16_t DoubleToHalf(double x);

// The <cfenv> mode for .rn, .rz, .rm or .rp, or Decoder::kAbsent.
int TakeRounding(Decoder& d);
// Makes `step` run in `mode`, which may be absent.
void SetRounding(Instruction& step, int mode);

// Each emits a step and returns its result.
Operand EmitFlush(Decoder& d, Type type, Operand value);
Operand EmitSaturate(Decoder& d, Type type, Operand value);
Operand EmitHalfToDouble(Decoder& d, Operand half);
Operand EmitUpperHalf(Decoder& d, Operand pair);
void EmitHalfPair(Decoder& d, Operand dst, Operand lower, Operand upper);

}  // namespace arrayd::gpusim
