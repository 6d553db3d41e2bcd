// How arrays of components stand for arrays of vectors.
#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "arrayd/typed_array.h"
#include "arrayd/vec.h"
#include "client/src/array/access.h"
#include "client/src/transport/errors.h"

namespace arrayd {
namespace {

using client::LayoutOf;
using client::Throw;
using model::Layout;

constexpr std::string_view kComponentNames = "xyzw";

}  // namespace

std::span<const vec::Type> vec::types() {
#define ARRAYD_ROWS(name, T)                                        \
  Type{#name "1", dtype_of<T>, 1}, Type{#name "2", dtype_of<T>, 2}, \
      Type{#name "3", dtype_of<T>, 3}, Type{#name "4", dtype_of<T>, 4},
  static constexpr std::array kTypes = {ARRAYD_FOR_EACH_VECTOR_FAMILY(ARRAYD_ROWS)};
#undef ARRAYD_ROWS
  return kTypes;
}

Array vec::component(const Array& vectors, std::string_view name) {
  const Layout& layout = LayoutOf("component", vectors);
  const size_t count = layout.rank() > 0 ? layout.shape.back() : 0;
  const std::string_view names = kComponentNames.substr(0, count);
  if (name.size() != 1 || names.find(name) == std::string_view::npos) {
    Throw("component", model::ErrorKind::kValue,
          fmt::format("vectors of {} components have none called \"{}\"", count, name));
  }
  return vectors.slice(ellipsis, names.find(name));
}

std::vector<Index> vec::subscript(std::span<const Index> indices) {
  std::vector<Index> whole(indices.begin(), indices.end());
  const auto is_ellipsis = [](const Index& index) {
    return std::holds_alternative<Ellipsis>(index.value());
  };
  if (std::ranges::none_of(indices, is_ellipsis)) whole.emplace_back(ellipsis);
  whole.emplace_back(Slice{});
  return whole;
}

void client::CheckStorage(const Array& array, DType dtype, int components) {
  constexpr std::string_view kCaller = "TypedArray";
  const Layout& layout = LayoutOf(kCaller, array);
  if (array.dtype() != dtype) {
    Throw(kCaller, model::ErrorKind::kType,
          fmt::format("the array holds {}, not {}", Name(layout.dtype), dtype_name(dtype)));
  }
  if (components > 0 && (layout.rank() == 0 || layout.shape.back() != components)) {
    Throw(kCaller, model::ErrorKind::kValue,
          fmt::format("vectors need a last axis of length {}, but the shape is {}", components,
                      model::ToString(layout.shape)));
  }
  const int64_t size = array.itemsize() * std::max(components, 1);
  bool whole = layout.offset % size == 0;
  for (int axis = 0; axis < layout.rank(); ++axis) {
    const bool of_components = components > 0 && axis == layout.rank() - 1;
    const int64_t stride = layout.strides[axis];
    whole &= layout.shape[axis] == 1 ||
             (of_components ? stride == array.itemsize() : stride % size == 0);
  }
  if (!whole && layout.size() > 0) {
    Throw(kCaller, model::ErrorKind::kValue,
          fmt::format("strides {} and offset {} do not step by whole elements of {} bytes; copy "
                      "the array first",
                      model::ToString(layout.strides), layout.offset, size));
  }
}

}  // namespace arrayd
