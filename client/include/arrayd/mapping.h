#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <type_traits>

#include "arrayd/array.h"
#include "arrayd/dtype.h"
#include "arrayd/shape.h"

namespace arrayd {

// An array's own memory in this process, from Array::map. Copies of it share that memory, which
// stays valid while any of them or the array does, even if the daemon has gone.
//
// Nothing orders access through it with the daemon's work. After sending work that reads or writes
// the array, call `map` again before touching the memory; and finish with the memory, on a GPU too,
// before sending more.
class Mapping {
 public:
  // Names no memory: only `valid` and assignment work.
  Mapping() = default;
  bool valid() const noexcept { return array_.valid(); }

  const Array& array() const { return array_; }
  DType dtype() const { return array_.dtype(); }
  Shape shape() const { return array_.shape(); }
  // In bytes.
  Strides strides() const { return array_.strides(); }
  // If not, the memory is only to be read.
  bool is_writable() const { return array_.is_writable(); }

  // The first element, or null if there is none. On a GPU it is a device pointer of the primary
  // context.
  std::byte* data() const { return valid() ? data_ : nullptr; }
  bool is_host() const { return !cuda_ordinal_; }
  // The GPU's number in this process, which need not be the daemon's. Empty on the host.
  std::optional<int> cuda_ordinal() const { return cuda_ordinal_; }

  // The elements of a contiguous array on the host, as they lie. `T` must match the dtype, and be
  // const unless the array is writable.
  template <class T>
    requires Element<std::remove_const_t<T>>
  std::span<T> span() const {
    require_span(dtype_of<std::remove_const_t<T>>, !std::is_const_v<T>);
    return {reinterpret_cast<T*>(data_), static_cast<std::size_t>(array_.size())};
  }

 private:
  friend class Array;

  void require_span(DType dtype, bool writable) const;

  Array array_;
  std::byte* data_ = nullptr;
  std::optional<int> cuda_ordinal_;
};

}  // namespace arrayd
