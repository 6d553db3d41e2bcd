// Makes instruction handlers out of scalar functions.
#pragma once

#include <bit>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "tests/gpusim/ptx/warp.h"

namespace arrayd::gpusim {

template <class T>
T FromBits(uint64_t bits) {
  if constexpr (std::is_same_v<T, float>) {
    return std::bit_cast<float, uint32_t>(bits);
  } else if constexpr (std::is_same_v<T, double>) {
    return std::bit_cast<double>(bits);
  } else if constexpr (std::is_same_v<T, bool>) {
    return (bits & 1) != 0;
  } else {
    return static_cast<T>(bits);
  }
}

// Signed integers are sign-extended, so a narrow result suits a register of any width.
template <class T>
uint64_t ToBits(T value) {
  if constexpr (std::is_same_v<T, float>) {
    return std::bit_cast<uint32_t>(value);
  } else if constexpr (std::is_same_v<T, double>) {
    return std::bit_cast<uint64_t>(value);
  } else {
    return static_cast<uint64_t>(value);
  }
}

// Whole warps go through vector instructions, fused multiply-add included, if the host has them.
#ifdef __x86_64__
#define GPUSIM_VECTORIZED [[gnu::target("avx2,fma")]]
inline bool HostCanVectorize() {
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
}
#else
#define GPUSIM_VECTORIZED
inline bool HostCanVectorize() { return true; }
#endif

template <auto kFunction, class Pointer = decltype(+kFunction)>
struct Lanewise;

template <auto kFunction, class Result, class... Arguments>
struct Lanewise<kFunction, Result (*)(Arguments...)> {
  static void Run(Warp& warp, const Instruction& in, LaneMask lanes) {
    if (lanes == kAllLanes && HostCanVectorize()) {
      OnAllLanes(warp, in, std::index_sequence_for<Arguments...>());
    } else {
      OnSomeLanes(warp, in, lanes, std::index_sequence_for<Arguments...>());
    }
  }

  template <size_t... kIndex>
  GPUSIM_VECTORIZED static void OnAllLanes(Warp& warp, const Instruction& in,
                                           std::index_sequence<kIndex...> /*indices*/) {
    const uint64_t* const sources[] = {warp.Read(in.src[kIndex])...};
    uint64_t* const result = warp.Write(in.dst[0]);
#pragma GCC ivdep
    for (int lane = 0; lane < kWarpSize; ++lane) {
      result[lane] = ToBits(kFunction(FromBits<Arguments>(sources[kIndex][lane])...));
    }
  }

  template <size_t... kIndex>
  static void OnSomeLanes(Warp& warp, const Instruction& in, LaneMask lanes,
                          std::index_sequence<kIndex...> /*indices*/) {
    const uint64_t* const sources[] = {warp.Read(in.src[kIndex])...};
    uint64_t* const result = warp.Write(in.dst[0]);
    for (; lanes != 0; lanes &= lanes - 1) {
      const int lane = std::countr_zero(lanes);
      result[lane] = ToBits(kFunction(FromBits<Arguments>(sources[kIndex][lane])...));
    }
  }
};

// The handler for dst[0] = kFunction(src[0], src[1], ...), read as the function's own types.
template <auto kFunction>
inline constexpr Handler kLanewise = Lanewise<kFunction>::Run;

inline constexpr Handler kMove = kLanewise<[](uint64_t a) { return a; }>;

// Each of these calls choose(T()) with the C++ type of `type`, or gives null if it has none.
template <class Choose>
Handler ForWideInteger(Type type, Choose choose) {
  if (!type.IsInteger()) return nullptr;
  const bool is_signed = type.kind == Type::kSigned;
  if (type.bits == 32) return is_signed ? choose(int32_t{}) : choose(uint32_t{});
  if (type.bits == 64) return is_signed ? choose(int64_t{}) : choose(uint64_t{});
  return nullptr;
}

template <class Choose>
Handler ForInteger(Type type, Choose choose) {
  if (!type.IsInteger() || type.bits != 16) return ForWideInteger(type, choose);
  return type.kind == Type::kSigned ? choose(int16_t{}) : choose(uint16_t{});
}

// With the 8-bit types, which only loads, stores and conversions have.
template <class Choose>
Handler ForStoredInteger(Type type, Choose choose) {
  if (!type.IsInteger() || type.bits != 8) return ForInteger(type, choose);
  return type.kind == Type::kSigned ? choose(int8_t{}) : choose(uint8_t{});
}

template <class Choose>
Handler ForFloat(Type type, Choose choose) {
  if (type == kF32) return choose(float{});
  return type == kF64 ? choose(double{}) : nullptr;
}

template <class T>
inline constexpr uint32_t kBitsOf = sizeof(T) * 8;

}  // namespace arrayd::gpusim
