#pragma once

#include <cmath>

// The price of a European call option.
namespace arrayd::example {

inline constexpr float kRate = 0.02F;
inline constexpr float kVolatility = 0.3F;

inline float where(bool condition, float yes, float no) { return condition ? yes : no; }

// The formulas are written once, for T = float and for T = Array.
template <class T>
T NormalCdf(const T& x) {
  using std::abs, std::exp;
  const T k = 1.0F / (1.0F + 0.2316419F * abs(x));
  const T series =
      k * (0.31938153F +
           k * (-0.356563782F + k * (1.781477937F + k * (-1.821255978F + k * 1.330274429F))));
  const T tail = 0.3989422804F * exp(-0.5F * x * x) * series;
  return where(x > 0, 1.0F - tail, tail);
}

template <class T>
T BlackScholes(const T& spot, const T& strike, const T& years) {
  using std::exp, std::log, std::sqrt;
  const T spread = kVolatility * sqrt(years);
  const T d1 = (log(spot / strike) + (kRate + 0.5F * kVolatility * kVolatility) * years) / spread;
  return spot * NormalCdf(d1) - strike * exp(-kRate * years) * NormalCdf(d1 - spread);
}

}  // namespace arrayd::example
