// NumPy's ranges, grids and special matrices. They are elementwise expressions over `arange`, so
// they fuse with what consumes them. See also session.h.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "arrayd/array.h"
#include "arrayd/dtype.h"
#include "arrayd/operand.h"
#include "arrayd/session.h"
#include "arrayd/shape.h"

namespace arrayd {

// Matrices. `k` numbers a diagonal: 0 is the main one, and 1 lies above it.

Array eye(const Session& session, std::int64_t rows, std::optional<std::int64_t> columns = {},
          std::int64_t k = 0, DType dtype = DType::float64, Order order = Order::c);
inline Array identity(const Session& session, std::int64_t rows, DType dtype = DType::float64) {
  return eye(session, rows, rows, 0, dtype);
}
// Ones on and below the diagonal.
Array tri(const Session& session, std::int64_t rows, std::optional<std::int64_t> columns = {},
          std::int64_t k = 0, DType dtype = DType::float64);
// The last two axes, with zeros above the diagonal, and with zeros below it.
Array tril(const Array& a, std::int64_t k = 0);
Array triu(const Array& a, std::int64_t k = 0);
// The matrix that has a vector as its diagonal, or the read-only diagonal of a matrix.
Array diag(const Array& a, std::int64_t k = 0);

// Ranges. Arrays as `start` and `stop` broadcast together, and give a range for each element.

struct SpacingOptions {
  // Whether `stop` is the last value.
  bool endpoint = true;
  // To which the values are converted. linspace rounds down to an integer.
  std::optional<DType> dtype = std::nullopt;
  // The axis of the result along which the ranges run.
  std::int64_t axis = 0;
};

Array linspace(const Session& session, const Operand& start, const Operand& stop,
               std::int64_t count = 50, const SpacingOptions& options = {});
// What NumPy's `retstep` adds: the distance between those values, or NaN if there is none.
Array linspace_step(const Session& session, const Operand& start, const Operand& stop,
                    std::int64_t count = 50, const SpacingOptions& options = {});
// `base` to the power of those values.
Array logspace(const Session& session, const Operand& start, const Operand& stop,
               std::int64_t count = 50, const Operand& base = 10.0,
               const SpacingOptions& options = {});

// Grids. A sparse one is an array for each axis, which has length 1 along the others.

enum class Indexing : std::uint8_t { xy, ij };

struct MeshgridOptions {
  // With `xy`, the first two axes change places.
  Indexing indexing = Indexing::xy;
  bool sparse = false;
  // Otherwise the results are views.
  bool copy = true;
};

std::vector<Array> meshgrid(const std::vector<Array>& arrays, const MeshgridOptions& options = {});

// Each element's position along each axis: stacked along a new first axis, and sparse.
Array indices(const Session& session, const Shape& shape, DType dtype = DType::int64);
std::vector<Array> sparse_indices(const Session& session, const Shape& shape,
                                  DType dtype = DType::int64);

// A slice of NumPy's mgrid. The magnitude of a complex step counts points, the last at `stop`.
struct GridAxis {
  Scalar start = 0;
  Scalar stop = 0;
  Scalar step = 1;
};

// `mgrid(session, {{0, 4}, {0, 1, 0.25}})` is `mgrid[0:4, 0:1:0.25]`. ogrid is its sparse form.
Array mgrid(const Session& session, const std::vector<GridAxis>& axes);
std::vector<Array> ogrid(const Session& session, const std::vector<GridAxis>& axes);

}  // namespace arrayd
