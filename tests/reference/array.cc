#include "tests/reference/array.h"

#include <fmt/core.h>

#include <stdexcept>
#include <utility>

namespace arrayd::reference {
namespace {

Shape RowMajorStrides(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis > 1; --axis) {
    strides[axis - 2] = strides[axis - 1] * shape[axis - 1];
  }
  return strides;
}

void Require(bool condition, const char* rule) {
  if (!condition) throw std::logic_error(rule);
}

}  // namespace

int64_t SizeOf(const Shape& shape) {
  int64_t size = 1;
  for (const int64_t extent : shape) size *= extent;
  return size;
}

std::string ToString(const Shape& shape) {
  std::string text;
  for (const int64_t extent : shape) text += fmt::format("{}{}", text.empty() ? "" : ",", extent);
  return "[" + text + "]";
}

std::vector<int64_t> Offsets(const Shape& shape, const Shape& strides) {
  std::vector<int64_t> offsets = {0};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    std::vector<int64_t> longer;
    longer.reserve(offsets.size() * shape[axis]);
    for (const int64_t outer : offsets) {
      for (int64_t i = 0; i < shape[axis]; ++i) longer.push_back(outer + i * strides[axis]);
    }
    offsets = std::move(longer);
  }
  return offsets;
}

Array::Array(DType dtype, Shape shape, std::vector<Value> row_major)
    : dtype_(dtype),
      shape_(std::move(shape)),
      storage_(std::make_shared<std::vector<Value>>(std::move(row_major))),
      places_(Offsets({SizeOf(shape_)}, {1})) {
  Require(storage_->size() == places_.size(), "an array needs one value for each index");
}

Array Array::FromBytes(DType dtype, Shape shape, std::span<const std::byte> row_major) {
  std::vector<Value> values;
  values.reserve(SizeOf(shape));
  for (size_t at = 0; at < row_major.size(); at += model::SizeOf(dtype)) {
    values.push_back(Decode(dtype, &row_major[at]));
  }
  return {dtype, std::move(shape), std::move(values)};
}

std::vector<std::byte> Array::Bytes() const {
  std::vector<std::byte> bytes(size() * model::SizeOf(dtype_));
  for (int64_t i = 0; i < size(); ++i) Encode((*this)[i], &bytes[i * model::SizeOf(dtype_)]);
  return bytes;
}

Array Array::View(Shape shape, const Shape& strides, int64_t first) const {
  Array view;
  view.dtype_ = dtype_;
  view.storage_ = storage_;
  view.places_ = Offsets(shape, strides);
  view.shape_ = std::move(shape);
  for (int64_t& place : view.places_) place = places_.at(first + place);
  return view;
}

Array Array::Reshape(Shape shape) const {
  Require(SizeOf(shape) == size(), "a reshape keeps the size");
  Array view = *this;
  view.shape_ = std::move(shape);
  return view;
}

Array Array::Transpose(const std::vector<int>& axes) const {
  const Shape old_strides = RowMajorStrides(shape_);
  Shape shape;
  Shape strides;
  for (const int axis : axes) {
    shape.push_back(shape_.at(axis));
    strides.push_back(old_strides[axis]);
  }
  return View(shape, strides);
}

Array Array::Transpose() const {
  std::vector<int> axes(rank());
  for (int axis = 0; axis < rank(); ++axis) axes[axis] = rank() - 1 - axis;
  return Transpose(axes);
}

Array Array::Slice(int axis, int64_t first, int64_t count, int64_t step) const {
  Shape shape = shape_;
  Shape strides = RowMajorStrides(shape_);
  const int64_t skipped = first * strides.at(axis);
  shape[axis] = count;
  strides[axis] *= step;
  return View(shape, strides, skipped);
}

Array Array::BroadcastTo(const Shape& shape) const {
  if (shape == shape_) return *this;
  Require(shape.size() >= shape_.size(), "broadcasting drops no axis");
  Shape padded = shape_;
  padded.insert(padded.begin(), shape.size() - shape_.size(), 1);
  Shape strides = RowMajorStrides(padded);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    Require(padded[axis] == shape[axis] || padded[axis] == 1, "only an axis of 1 broadcasts");
    if (padded[axis] == 1) strides[axis] = 0;
  }
  return View(shape, strides);
}

Array Array::Cast(DType dtype) const {
  std::vector<Value> values;
  values.reserve(size());
  for (int64_t i = 0; i < size(); ++i) values.push_back(reference::Cast((*this)[i], dtype));
  return {dtype, shape_, std::move(values)};
}

void Array::Assign(const Array& source) const {
  const Array snapshot = source.Cast(dtype_).BroadcastTo(shape_);
  for (int64_t i = 0; i < size(); ++i) (*this)[i] = snapshot[i];
}

std::string Differences(const Array& expected, const Array& actual, std::span<const Array> inputs) {
  constexpr int kMostShown = 4;
  if (expected.dtype() != actual.dtype() || expected.shape() != actual.shape()) {
    return fmt::format("expected {}{}, got {}{}", model::Name(expected.dtype()),
                       ToString(expected.shape()), model::Name(actual.dtype()),
                       ToString(actual.shape()));
  }
  std::string shown;
  int64_t wrong = 0;
  for (int64_t i = 0; i < expected.size(); ++i) {
    if (Accepts(expected[i], actual[i]) || ++wrong > kMostShown) continue;
    shown += fmt::format("\n  element {}: expected {}, got {}", i, ToString(expected[i]),
                         ToString(actual[i]));
    const char* separator = ", from ";
    for (const Array& input : inputs) {
      shown += std::exchange(separator, " and ") + ToString(input.BroadcastTo(expected.shape())[i]);
    }
  }
  if (wrong == 0) return "";
  return fmt::format("{} wrong in {}{}:{}", wrong, model::Name(expected.dtype()),
                     ToString(expected.shape()), shown);
}

}  // namespace arrayd::reference
