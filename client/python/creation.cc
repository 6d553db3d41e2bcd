// The functions of creation.h, for _ranges.py to name and document.
#include "arrayd/creation.h"

#include "client/python/convert.h"

namespace arrayd::python {
namespace {

Session ToSession(H session) { return nb::cast<Session>(session); }

// An array, or a number. A huge integer becomes a float.
Operand ToEnd(H end) {
  if (const Array* array = AsArray(end)) return *array;
  return ToScalar(end, DType::float64);
}

SpacingOptions ToSpacing(H endpoint, H dtype, H axis) {
  return {nb::cast<bool>(endpoint), ToOptionalDType(dtype), nb::cast<std::int64_t>(axis)};
}

std::vector<GridAxis> ToGridAxes(H triples) {
  std::vector<GridAxis> axes;
  for (const H axis : triples)
    axes.push_back({ToScalar(axis[0]), ToScalar(axis[1]), ToScalar(axis[2])});
  return axes;
}

void BindMatrices(nb::module_& m) {
  Define(
      m, "eye", +[](H session, H rows, H columns, H k, H dtype, H order) {
        return Wrap(eye(ToSession(session), nb::cast<std::int64_t>(rows),
                        ToOptionalInteger(columns), nb::cast<std::int64_t>(k), ToDType(dtype),
                        ToOrder(order)));
      });
  Define(
      m, "tri", +[](H session, H rows, H columns, H k, H dtype) {
        return Wrap(tri(ToSession(session), nb::cast<std::int64_t>(rows),
                        ToOptionalInteger(columns), nb::cast<std::int64_t>(k), ToDType(dtype)));
      });
  Define(m, "tril", +[](H a, H k) { return Wrap(tril(ToArray(a), nb::cast<std::int64_t>(k))); });
  Define(m, "triu", +[](H a, H k) { return Wrap(triu(ToArray(a), nb::cast<std::int64_t>(k))); });
  Define(m, "diag", +[](H a, H k) { return Wrap(diag(ToArray(a), nb::cast<std::int64_t>(k))); });
}

void BindRanges(nb::module_& m) {
  Define(
      m, "linspace", +[](H session, H start, H stop, H count, H endpoint, H dtype, H axis) {
        return Wrap(linspace(ToSession(session), ToEnd(start), ToEnd(stop),
                             nb::cast<std::int64_t>(count), ToSpacing(endpoint, dtype, axis)));
      });
  Define(
      m, "linspace_step", +[](H session, H start, H stop, H count, H endpoint) {
        return Wrap(linspace_step(ToSession(session), ToEnd(start), ToEnd(stop),
                                  nb::cast<std::int64_t>(count),
                                  {.endpoint = nb::cast<bool>(endpoint)}));
      });
  Define(
      m, "logspace", +[](H session, H start, H stop, H count, H base, H endpoint, H dtype, H axis) {
        return Wrap(logspace(ToSession(session), ToEnd(start), ToEnd(stop),
                             nb::cast<std::int64_t>(count), ToEnd(base),
                             ToSpacing(endpoint, dtype, axis)));
      });
}

void BindGrids(nb::module_& m) {
  Define(
      m, "meshgrid", +[](H arrays, H xy, H sparse, H copy) {
        const Indexing indexing = nb::cast<bool>(xy) ? Indexing::xy : Indexing::ij;
        return WrapAll(
            meshgrid(ToArrays(arrays), {indexing, nb::cast<bool>(sparse), nb::cast<bool>(copy)}));
      });
  Define(
      m, "indices", +[](H session, H shape, H dtype) {
        return Wrap(indices(ToSession(session), ToShape(shape), ToDType(dtype)));
      });
  Define(
      m, "sparse_indices", +[](H session, H shape, H dtype) {
        return WrapAll(sparse_indices(ToSession(session), ToShape(shape), ToDType(dtype)));
      });
  Define(
      m, "mgrid",
      +[](H session, H axes) { return Wrap(mgrid(ToSession(session), ToGridAxes(axes))); });
  Define(
      m, "ogrid",
      +[](H session, H axes) { return WrapAll(ogrid(ToSession(session), ToGridAxes(axes))); });
}

}  // namespace

void BindCreation(nb::module_& module) {
  BindMatrices(module);
  BindRanges(module);
  BindGrids(module);
}

}  // namespace arrayd::python
