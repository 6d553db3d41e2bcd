#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "tests/reference/value.h"

namespace arrayd::reference {

using Shape = std::vector<int64_t>;

int64_t SizeOf(const Shape& shape);
std::string ToString(const Shape& shape);

// For each index of `shape` in row-major order, the sum of index * stride.
std::vector<int64_t> Offsets(const Shape& shape, const Shape& strides);

// Copies and views share their elements. A view lists where each of its elements is kept.
class Array {
 public:
  Array(DType dtype, Shape shape, std::vector<Value> row_major);
  explicit Array(const Value& value) : Array(value.dtype, {}, {value}) {}
  static Array FromBytes(DType dtype, Shape shape, std::span<const std::byte> row_major);

  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  int rank() const { return static_cast<int>(shape_.size()); }
  int64_t size() const { return static_cast<int64_t>(places_.size()); }
  Value& operator[](int64_t row_major) const { return (*storage_)[places_[row_major]]; }
  std::vector<std::byte> Bytes() const;

  Array Reshape(Shape shape) const;
  Array Transpose(const std::vector<int>& axes) const;
  Array Transpose() const;
  Array Slice(int axis, int64_t first, int64_t count, int64_t step = 1) const;
  Array BroadcastTo(const Shape& shape) const;

  // Always a copy.
  Array Cast(DType dtype) const;

  // Broadcasts and casts, and reads all of `source` before it writes.
  void Assign(const Array& source) const;

 private:
  Array() = default;
  Array View(Shape shape, const Shape& strides, int64_t first = 0) const;

  DType dtype_ = DType::kBool;
  Shape shape_;
  std::shared_ptr<std::vector<Value>> storage_;
  std::vector<int64_t> places_;
};

// Empty if `actual` is a right answer. Otherwise it says how the first few elements are wrong, and
// what `inputs`, which broadcast to them, held there.
std::string Differences(const Array& expected, const Array& actual,
                        std::span<const Array> inputs = {});

}  // namespace arrayd::reference
