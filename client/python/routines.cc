// The client's views, copies and routines, for the package's Python half to name and document.
#include "arrayd/routines.h"

#include <nanobind/stl/string.h>

#include "arrayd/npy.h"
#include "arrayd/vec.h"
#include "client/python/convert.h"
#include "client/src/array/access.h"

namespace arrayd::python {
namespace {

IndexMode ToMode(H mode) {
  const std::string text = nb::str(mode).c_str();
  if (text == "raise") return IndexMode::raise;
  if (text == "wrap") return IndexMode::wrap;
  if (text == "clip") return IndexMode::clip;
  Raise(PyExc_ValueError, "mode must be 'raise', 'wrap' or 'clip', not '" + text + "'");
}

std::filesystem::path ToPath(H path) {
  const auto bytes = nb::cast<nb::bytes>(path);
  std::string text(bytes.c_str(), bytes.size());
  if (text.find('\0') != std::string::npos) Raise(PyExc_ValueError, "the path holds a null byte");
  return text;
}

nb::object FromBase(H base, Array result) {
  return result.is(ToArray(base)) ? nb::borrow(base) : Wrap(std::move(result));
}

void BindProperties(nb::module_& m) {
  Define(m, "session_of", +[](H a) { return nb::cast(ToArray(a).session()); });
  Define(m, "address", +[](H a) { return nb::cast(ToArray(a).address()); });
  Define(
      m, "flags", +[](H a) -> nb::object {
        const Array& array = ToArray(a);
        return nb::make_tuple(array.is_c_contiguous(), array.is_f_contiguous(),
                              array.is_writable());
      });
  Define(
      m, "buffer", +[](H a) -> nb::object {
        const Array& array = ToArray(a);
        return nb::make_tuple(array.buffer().id, array.buffer().nbytes, array.offset());
      });
}

void BindViews(nb::module_& m) {
  Define(
      m, "reshape", +[](H a, H shape, H order) {
        return Wrap(ToArray(a).reshape(ToShape(shape), ToOrder(order)));
      });
  Define(
      m, "broadcast_to",
      +[](H a, H shape) { return Wrap(ToArray(a).broadcast_to(ToShape(shape))); });
  Define(m, "transpose", +[](H a, H axes) { return Wrap(ToArray(a).transpose(ToAxes(axes))); });
  Define(m, "squeeze", +[](H a, H axes) { return Wrap(ToArray(a).squeeze(ToAxes(axes))); });
  Define(
      m, "expand_dims", +[](H a, H axes) { return Wrap(expand_dims(ToArray(a), ToAxes(axes))); });
  Define(m, "flip", +[](H a, H axes) { return Wrap(flip(ToArray(a), ToAxes(axes))); });
  Define(m, "view", +[](H a, H dtype) { return Wrap(ToArray(a).view(ToDType(dtype))); });
  Define(m, "ravel", +[](H a, H order) { return Wrap(ToArray(a).ravel(ToOrder(order))); });
  Define(m, "real", +[](H a) { return FromBase(a, ToArray(a).real()); });
  Define(m, "imag", +[](H a) { return Wrap(ToArray(a).imag()); });
}

void BindCopies(nb::module_& m) {
  Define(
      m, "copy",
      +[](H a, H order) { return Wrap(client::AsWritable(ToArray(a).copy(ToOrder(order)))); });
  Define(m, "flatten", +[](H a, H order) { return Wrap(ToArray(a).flatten(ToOrder(order))); });
  Define(
      m, "astype", +[](H a, H dtype, H order, H copy) {
        const Array cast = ToArray(a).astype(ToDType(dtype), ToOrder(order), nb::cast<bool>(copy));
        return FromBase(a, cast.is(ToArray(a)) ? cast : client::AsWritable(cast));
      });
  Define(
      m, "empty_like", +[](H a, H dtype, H order, H shape, H pool) {
        return Wrap(empty_like(ToArray(a), {ToOptionalDType(dtype), ToOrder(order),
                                            ToAxes(shape).list(), OrNone<Pool>(pool)}));
      });
  Define(
      m, "full_like", +[](H a, H value, H dtype, H order, H shape, H pool) {
        const Array& prototype = ToArray(a);
        const DType target = ToOptionalDType(dtype).value_or(prototype.dtype());
        return Wrap(full_like(prototype, Argument(value, &prototype, target).operand(),
                              {target, ToOrder(order), ToAxes(shape).list(), OrNone<Pool>(pool)}));
      });
  Define(
      m, "roll",
      +[](H a, H shifts, H axes) { return Wrap(roll(ToArray(a), ToShape(shifts), ToAxes(axes))); });
  Define(
      m, "repeat", +[](H a, H counts, H axis) {
        const Array& array = ToArray(a);
        return Wrap(array.repeat(Argument(counts, &array).operand(), ToOptionalInteger(axis)));
      });
  Define(
      m, "take", +[](H a, H indices, H axis, H mode, H out) {
        const Array& array = ToArray(a);
        return WrapOr(out, array.take(Argument(indices, &array).operand(), ToOptionalInteger(axis),
                                      ToMode(mode), ToOut(out)));
      });
  Define(
      m, "put", +[](H a, H indices, H values, H mode) -> nb::object {
        const Array& array = ToArray(a);
        array.put(Argument(indices, &array).operand(),
                  Argument(values, &array, array.dtype()).operand(), ToMode(mode));
        return nb::none();
      });
  Define(m, "nonzero", +[](H a) { return WrapAll(ToArray(a).nonzero()); });
}

void BindArithmetic(nb::module_& m) {
  Define(
      m, "reduce", +[](H a, H name, H axes, H dtype, H out, H keepdims, H ddof) {
        const ReduceOptions options{nb::cast<bool>(keepdims), ToOptionalDType(dtype),
                                    nb::cast<double>(ddof)};
        return WrapOr(out,
                      ToArray(a).reduce(nb::str(name).c_str(), ToAxes(axes), options, ToOut(out)));
      });
  Define(
      m, "matmul",
      +[](H a, H b, H out) { return WrapOr(out, matmul(ToArray(a), ToArray(b), ToOut(out))); });
  Define(
      m, "dot",
      +[](H a, H b, H out) { return WrapOr(out, dot(ToArray(a), ToArray(b), ToOut(out))); });
}

void BindVectors(nb::module_& m) {
  Define(
      m, "vector_types", +[]() -> nb::object {
        nb::list types;
        for (const vec::Type& type : vec::types()) {
          types.append(
              nb::make_tuple(std::string(type.name), FromDType(type.component), type.count));
        }
        return types;
      });
  Define(
      m, "component",
      +[](H a, H name) { return Wrap(vec::component(ToArray(a), nb::str(name).c_str())); });
  Define(
      m, "pick_vectors", +[](H a, H key) {
        const Array& array = ToArray(a);
        return Wrap(array.slice(vec::subscript(ToSubscript(key, array))));
      });
  Define(
      m, "assign_vectors", +[](H a, H key, H values) -> nb::object {
        const Array& array = ToArray(a);
        array.assign(vec::subscript(ToSubscript(key, array)), ToArray(values));
        return nb::none();
      });
}

}  // namespace

void BindRoutines(nb::module_& module) {
  BindProperties(module);
  BindViews(module);
  BindCopies(module);
  BindArithmetic(module);
  BindVectors(module);
  Define(
      module, "save", +[](H path, H a) -> nb::object {
        save(ToPath(path), ToArray(a));
        return nb::none();
      });
  Define(
      module, "load",
      +[](H session, H path) { return Wrap(load(nb::cast<Session>(session), ToPath(path))); });
}

}  // namespace arrayd::python
