#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "arrayd/arrow_abi.h"
#include "arrayd/dtype.h"
#include "arrayd/shape.h"

// The Arrow types that arrays correspond to, and their schemas.
namespace arrayd::client {

// A fixed-size list, which may be the storage of an arrow.fixed_shape_tensor.
struct ArrowList {
  int64_t size = 0;
  std::optional<Shape> tensor_shape = std::nullopt;  // As the elements lie.
  Shape permutation = {};                            // Empty if there is none.
};

// Numbers inside any number of lists, the outermost first.
struct ArrowType {
  DType dtype = DType::float64;
  bool bit_packed = false;
  std::vector<ArrowList> lists = {};

  // The shape of so many rows as they lie, and the transposition that gives the shape they mean.
  Shape StoredShape(int64_t rows) const;
  Shape Permutation() const;
};

ArrowType ReadSchema(std::string_view caller, const ArrowSchema& schema);
void WriteSchema(const ArrowType& type, ArrowSchema* out);

// The type as which an array is exported, for a consumer that may have a wish.
ArrowType ExportedType(std::string_view caller, DType dtype, const Shape& shape,
                       const ArrowSchema* requested);

}  // namespace arrayd::client
