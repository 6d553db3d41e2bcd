// The functions of contractions.h, for _contractions.py to name and document.
#include "arrayd/contractions.h"

#include "client/python/convert.h"

namespace arrayd::python {

void BindContractions(nb::module_& module) {
  Define(
      module, "tensordot", +[](H a, H b, H count) {
        return Wrap(tensordot(ToArray(a), ToArray(b), nb::cast<std::int64_t>(count)));
      });
  Define(
      module, "tensordot_over", +[](H a, H b, H axes_a, H axes_b) {
        return Wrap(tensordot(ToArray(a), ToArray(b), ToShape(axes_a), ToShape(axes_b)));
      });
  Define(module, "inner", +[](H a, H b) { return Wrap(inner(ToArray(a), ToArray(b))); });
  Define(module, "vdot", +[](H a, H b) { return Wrap(vdot(ToArray(a), ToArray(b))); });
  Define(module, "kron", +[](H a, H b) { return Wrap(kron(ToArray(a), ToArray(b))); });
  Define(
      module, "vecdot", +[](H a, H b, H axis, H out) {
        return WrapOr(out,
                      vecdot(ToArray(a), ToArray(b), nb::cast<std::int64_t>(axis), ToOut(out)));
      });
  Define(
      module, "outer",
      +[](H a, H b, H out) { return WrapOr(out, outer(ToArray(a), ToArray(b), ToOut(out))); });
  Define(
      module, "trace", +[](H a, H offset, H axis1, H axis2, H dtype, H out) {
        return WrapOr(
            out, trace(ToArray(a), nb::cast<std::int64_t>(offset), nb::cast<std::int64_t>(axis1),
                       nb::cast<std::int64_t>(axis2), ToOptionalDType(dtype), ToOut(out)));
      });
}

}  // namespace arrayd::python
