// Sorting, searching and sets, for the package's Python half to name and document.
#include "arrayd/sorting.h"

#include "client/python/convert.h"

namespace arrayd::python {

void BindSorting(nb::module_& module) {
  Define(
      module, "sort", +[](H a, H axis, H descending) {
        return Wrap(sort(ToArray(a), ToOptionalInteger(axis), {nb::cast<bool>(descending)}));
      });
  Define(
      module, "argsort", +[](H a, H axis, H descending) {
        return Wrap(argsort(ToArray(a), ToOptionalInteger(axis), {nb::cast<bool>(descending)}));
      });
  Define(
      module, "searchsorted", +[](H a, H keys, H right, H sorter) {
        const Side side = nb::cast<bool>(right) ? Side::right : Side::left;
        return Wrap(searchsorted(ToArray(a), ToArray(keys), side, ToOut(sorter)));
      });
  Define(
      module, "digitize", +[](H x, H edges, H right) {
        return Wrap(digitize(ToArray(x), ToArray(edges), nb::cast<bool>(right)));
      });
  Define(
      module, "isin", +[](H elements, H candidates, H invert) {
        return Wrap(isin(ToArray(elements), ToArray(candidates), nb::cast<bool>(invert)));
      });
  Define(
      module, "unique", +[](H a, H index, H inverse, H counts, H equal_nan) {
        const UniqueResult found =
            unique(ToArray(a), {nb::cast<bool>(index), nb::cast<bool>(inverse),
                                nb::cast<bool>(counts), nb::cast<bool>(equal_nan)});
        std::vector<Array> asked{found.values, found.indices, found.inverse_indices, found.counts};
        std::erase_if(asked, [](const Array& array) { return !array.valid(); });
        return WrapAll(std::move(asked));
      });
  Define(
      module, "unique_all", +[](H a) {
        const auto [values, indices, inverse, counts] = unique_all(ToArray(a));
        return WrapAll({values, indices, inverse, counts});
      });
  Define(
      module, "unique_counts", +[](H a) {
        const auto [values, counts] = unique_counts(ToArray(a));
        return WrapAll({values, counts});
      });
  Define(
      module, "unique_inverse", +[](H a) {
        const auto [values, inverse] = unique_inverse(ToArray(a));
        return WrapAll({values, inverse});
      });
  Define(module, "unique_values", +[](H a) { return Wrap(unique_values(ToArray(a))); });
}

}  // namespace arrayd::python
