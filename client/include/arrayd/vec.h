// CUDA's vector types, such as vec::float4 and vec::make_float4. The daemon does not know them: an
// array of vectors is an array of components with one more axis, the last.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "arrayd/array.h"
#include "arrayd/dtype.h"
#include "arrayd/shape.h"

namespace arrayd::vec {

// Has no padding, so a float3 is 12 bytes.
template <Element T, int N>
struct Vector;

template <Element T>
struct Vector<T, 1> {
  T x;
  bool operator==(const Vector&) const = default;
};
template <Element T>
struct Vector<T, 2> {
  T x, y;
  bool operator==(const Vector&) const = default;
};
template <Element T>
struct Vector<T, 3> {
  T x, y, z;
  bool operator==(const Vector&) const = default;
};
template <Element T>
struct Vector<T, 4> {
  T x, y, z, w;
  bool operator==(const Vector&) const = default;
};

// `X(float, float)` stands for float1 to float4 and make_float1 to make_float4.
// clang-format off
#define ARRAYD_FOR_EACH_VECTOR_FAMILY(X)                                                      \
  X(char, std::int8_t) X(uchar, std::uint8_t) X(short, std::int16_t) X(ushort, std::uint16_t) \
  X(int, std::int32_t) X(uint, std::uint32_t) X(long, std::int64_t) X(ulong, std::uint64_t)   \
  X(longlong, std::int64_t) X(ulonglong, std::uint64_t) X(float, float) X(double, double)
// clang-format on

// NOLINTBEGIN(bugprone-macro-parentheses): T is a type.
#define ARRAYD_DEFINE_VECTORS(name, T)                                  \
  using name##1 = Vector<T, 1>;                                         \
  using name##2 = Vector<T, 2>;                                         \
  using name##3 = Vector<T, 3>;                                         \
  using name##4 = Vector<T, 4>;                                         \
  constexpr name##1 make_##name##1(T x) { return {x}; }                 \
  constexpr name##2 make_##name##2(T x, T y) { return {x, y}; }         \
  constexpr name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; } \
  constexpr name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
// NOLINTEND(bugprone-macro-parentheses)
ARRAYD_FOR_EACH_VECTOR_FAMILY(ARRAYD_DEFINE_VECTORS)
#undef ARRAYD_DEFINE_VECTORS

// The same types at run time.
struct Type {
  std::string_view name;
  DType component;
  int count;
};
std::span<const Type> types();

// The view of component "x", "y", "z" or "w" of each vector.
Array component(const Array& vectors, std::string_view name);

// What to give `slice` or `assign` so that `indices` picks whole vectors.
std::vector<Index> subscript(std::span<const Index> indices);

}  // namespace arrayd::vec
