// Special matrices, ranges and grids, as elementwise expressions over arange.
#include "arrayd/creation.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "arrayd/functions.h"
#include "arrayd/manipulation.h"
#include "arrayd/routines.h"
#include "client/src/array/access.h"
#include "client/src/array/arguments.h"
#include "client/src/array/places.h"
#include "client/src/ops/lines.h"
#include "client/src/ops/rearranging.h"
#include "client/src/transport/errors.h"

namespace arrayd {
namespace {

using client::AsArray;
using client::Check;
using client::Converted;
using client::LayoutOf;
using client::LineAlong;
using client::Throw;
using client::ToModel;

// For each element of a matrix, its row, and the row in which diagonal `k` meets its column.
struct Rows {
  Array own;
  Array of_diagonal;
};

Rows RowsOf(std::string_view caller, const Session& session, int64_t rows, int64_t columns,
            int64_t k) {
  Check(caller, CheckShape({rows, columns}, model::DType::kInt16));  // So `columns - k` fits.
  k = std::clamp(k, -rows, columns);
  return {LineAlong(session.arange(rows), 0, 2), session.arange(-k, columns - k, 1)};
}

// As in NumPy, a vector stands for a square matrix of equal rows.
Rows RowsOf(std::string_view caller, const Array& a, int64_t k) {
  const model::Dims& shape = LayoutOf(caller, a).shape;
  if (shape.empty()) Throw(caller, model::ErrorKind::kType, "the array needs at least one axis");
  return RowsOf(caller, client::SessionBeside(a), shape[std::max<size_t>(shape.size(), 2) - 2],
                shape.back(), k);
}

Array OrZero(const Array& mask, const Array& a) { return where(mask, a, Scalar(false, a.dtype())); }

double ToDouble(const Scalar& number) {
  return std::get<double>(Scalar(number, DType::float64).value());
}

// The ends of a linspace, in the dtype in which it computes.
struct Interval {
  Array start;
  Array stop;
  int64_t steps;
};

Interval IntervalOf(const Session& session, const Operand& start, const Operand& stop,
                    int64_t count, bool endpoint) {
  constexpr std::string_view kCaller = "linspace";
  if (count < 0)
    Throw(kCaller, model::ErrorKind::kValue, fmt::format("cannot make {} values", count));
  const auto beside = [](const Operand& end) {
    return end.scalar() != nullptr ? *end.scalar() : Scalar(false, end.array()->dtype());
  };
  // The weak float makes integers inexact.
  const DType dtype = result_type({}, {beside(start), beside(stop), 0.0});
  return {AsArray(session, start, dtype), AsArray(session, stop, dtype),
          endpoint ? count - 1 : count};
}

// Each of `positions` times the step. NumPy divides first only if a step underflows to zero.
Array Distances(const Array& positions, const Array& length, int64_t steps) {
  if (steps <= 0) return positions * length;
  const Array step = length / steps;
  return where((step == 0).any(), positions / steps * length, positions * step);
}

// The same for a length that the client knows, which leaves no kernel to run beforehand.
Array Distances(const Array& positions, double length, int64_t steps) {
  if (steps <= 0) return positions * length;
  const double step = length / static_cast<double>(steps);
  return step == 0 ? positions / steps * length : positions * step;
}

// Stacks the lines of a sparse grid, each broadcast to all of it.
Array Dense(const std::vector<Array>& lines) {
  const int rank = static_cast<int>(lines.size());
  Shape shape = rank;
  for (const Array& line : lines) shape.push_back(line.size());
  const Array layer = LineAlong(client::SessionBeside(lines[0]).arange(rank), 0, rank + 1);
  Array grid = lines[0].broadcast_to(shape).copy();
  for (int axis = 1; axis < rank; ++axis) grid = where(layer == axis, lines[axis], grid);
  return grid;
}

const std::complex<double>* PointsOf(const GridAxis& axis) {
  return std::get_if<std::complex<double>>(&axis.step.value());
}

DType GridDType(std::string_view caller, const std::vector<GridAxis>& axes) {
  std::vector<Scalar> numbers = {0};
  for (const GridAxis& axis : axes) {
    // A number of points stands for a fractional step.
    numbers.insert(numbers.end(),
                   {axis.start, axis.stop, PointsOf(axis) != nullptr ? Scalar(0.0) : axis.step});
  }
  const DType dtype = result_type({}, numbers);
  if (!isdtype(dtype, DTypeKind::complex_floating)) return dtype;
  Throw(caller, model::ErrorKind::kType, "the bounds must be real");
}

// Negative if the step leads away from the stop.
int64_t LengthOf(std::string_view caller, const GridAxis& axis) {
  const std::complex<double>* points = PointsOf(axis);
  const double length =
      points != nullptr
          ? std::floor(std::abs(*points))
          : std::ceil((ToDouble(axis.stop) - ToDouble(axis.start)) / ToDouble(axis.step));
  if (std::abs(length) < 0x1p63) return static_cast<int64_t>(length);
  Throw(caller, model::ErrorKind::kValue,
        fmt::format("the bounds and step give an axis of length {}", length));
}

Scalar StepOf(const GridAxis& axis, int64_t length) {
  if (PointsOf(axis) == nullptr) return axis.step;
  if (length == 1) return 1;
  return (ToDouble(axis.stop) - ToDouble(axis.start)) / static_cast<double>(length - 1);
}

}  // namespace

Array eye(const Session& session, std::int64_t rows, std::optional<std::int64_t> columns,
          std::int64_t k, DType dtype, Order order) {
  const client::RunsOn guard(session);
  client::DenseOrder("eye", order);
  const Rows row = RowsOf("eye", session, rows, columns.value_or(rows), k);
  return (row.own == row.of_diagonal).astype(dtype, order);
}

Array tri(const Session& session, std::int64_t rows, std::optional<std::int64_t> columns,
          std::int64_t k, DType dtype) {
  const client::RunsOn guard(session);
  // Here NumPy takes a negative extent for 0.
  const Rows row = RowsOf("tri", session, std::max<int64_t>(rows, 0),
                          std::max<int64_t>(columns.value_or(rows), 0), k);
  return Converted(row.own >= row.of_diagonal, dtype);
}

Array tril(const Array& a, std::int64_t k) {
  const Rows row = RowsOf("tril", a, k);
  return OrZero(row.own >= row.of_diagonal, a);
}

Array triu(const Array& a, std::int64_t k) {
  const Rows row = RowsOf("triu", a, k);
  return OrZero(row.own <= row.of_diagonal, a);
}

Array diag(const Array& a, std::int64_t k) {
  const int rank = LayoutOf("diag", a).rank();
  if (rank == 2) return diagonal(a, k);
  if (rank != 1) {
    Throw("diag", model::ErrorKind::kValue,
          fmt::format("needs an array of rank 1 or 2, not {}", rank));
  }
  // Above the main diagonal the elements go by row, and below it by column.
  const Array line = k == 0 ? a : pad(a, {{0, std::abs(std::max(k, -INT64_MAX))}});
  const Rows row = RowsOf("diag", line, k);
  return OrZero(row.own == row.of_diagonal, LineAlong(line, k > 0 ? 0 : 1, 2));
}

Array linspace(const Session& session, const Operand& start, const Operand& stop,
               std::int64_t count, const SpacingOptions& options) {
  const client::RunsOn guard(session);
  const Interval interval = IntervalOf(session, start, stop, count, options.endpoint);
  const DType inexact = interval.start.dtype();
  const int rank = std::max(interval.start.ndim(), interval.stop.ndim()) + 1;
  const Array places = LineAlong(session.arange(count), 0, rank);
  const Array positions = places.astype(inexact);
  const Scalar* first = start.scalar();
  const Scalar* last = stop.scalar();
  const bool known = first != nullptr && last != nullptr && inexact == DType::float64;
  const Array distances =
      known ? Distances(positions, ToDouble(*last) - ToDouble(*first), interval.steps)
            : Distances(positions, interval.stop - interval.start, interval.steps);

  Array values = distances + interval.start;
  if (options.endpoint && count > 1) values = where(places == count - 1, interval.stop, values);
  const DType dtype = options.dtype.value_or(inexact);
  values = Converted(IsInteger(ToModel(dtype)) ? floor(values) : values, dtype);
  return options.axis == 0 ? values : moveaxis(values, 0, options.axis);
}

Array linspace_step(const Session& session, const Operand& start, const Operand& stop,
                    std::int64_t count, const SpacingOptions& options) {
  const client::RunsOn guard(session);
  const Interval interval = IntervalOf(session, start, stop, count, options.endpoint);
  if (interval.steps > 0) return (interval.stop - interval.start) / interval.steps;
  return client::AsSnapshot(session.full({}, std::numeric_limits<double>::quiet_NaN()));
}

Array logspace(const Session& session, const Operand& start, const Operand& stop,
               std::int64_t count, const Operand& base, const SpacingOptions& options) {
  const client::RunsOn guard(session);
  const SpacingOptions exponents{.endpoint = options.endpoint, .axis = options.axis};
  Array powers;
  if (const Array* bases = base.array(); bases == nullptr || bases->ndim() == 0) {
    powers = pow(base, linspace(session, start, stop, count, exponents));
  } else {
    // The bases broadcast with the ends, and not along the range.
    const Array first = AsArray(session, start);
    const Array last = AsArray(session, stop);
    const int rank = std::max({first.ndim(), last.ndim(), bases->ndim()});
    powers = pow(expand_dims(client::WithLeadingAxes(*bases, rank), options.axis),
                 linspace(session, client::WithLeadingAxes(first, rank), last, count, exponents));
  }
  return Converted(powers, options.dtype.value_or(powers.dtype()));
}

std::vector<Array> meshgrid(const std::vector<Array>& arrays, const MeshgridOptions& options) {
  const int rank = static_cast<int>(arrays.size());
  const bool swaps = options.indexing == Indexing::xy && rank > 1;
  std::vector<Array> grid = arrays;
  for (int i = 0; i < rank; ++i) grid[i] = LineAlong(grid[i], swaps && i < 2 ? 1 - i : i, rank);
  if (!options.sparse) grid = broadcast_arrays(grid);
  if (options.copy) {
    for (Array& coordinates : grid) coordinates = coordinates.copy();
  }
  return grid;
}

std::vector<Array> sparse_indices(const Session& session, const Shape& shape, DType dtype) {
  Check("indices", CheckShape(ToModel(shape), model::DType::kBool));
  const int rank = static_cast<int>(shape.size());
  std::vector<Array> lines(rank);
  for (int axis = 0; axis < rank; ++axis)
    lines[axis] = LineAlong(session.arange(shape[axis], dtype), axis, rank);
  return lines;
}

Array indices(const Session& session, const Shape& shape, DType dtype) {
  const client::RunsOn guard(session);
  return shape.empty() ? session.empty(0, dtype) : Dense(sparse_indices(session, shape, dtype));
}

std::vector<Array> ogrid(const Session& session, const std::vector<GridAxis>& axes) {
  const client::RunsOn guard(session);
  const DType dtype = GridDType("ogrid", axes);
  const int rank = static_cast<int>(axes.size());
  std::vector<Array> lines(rank);
  for (int i = 0; i < rank; ++i) {
    const int64_t length = LengthOf("ogrid", axes[i]);
    const Array line = (session.arange(length, dtype) * StepOf(axes[i], length)) + axes[i].start;
    lines[i] = LineAlong(line, i, rank);
  }
  return lines;
}

Array mgrid(const Session& session, const std::vector<GridAxis>& axes) {
  const client::RunsOn guard(session);
  const DType dtype = GridDType("mgrid", axes);
  for (const GridAxis& axis : axes) {
    if (LengthOf("mgrid", axis) >= 0) continue;
    Throw("mgrid", model::ErrorKind::kValue, "a step leads away from its stop");
  }
  return axes.empty() ? session.empty(0, dtype) : Dense(ogrid(session, axes));
}

}  // namespace arrayd
