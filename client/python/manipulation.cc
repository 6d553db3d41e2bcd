// The functions of manipulation.h, for _manipulation.py to name and document.
#include "arrayd/manipulation.h"

#include "client/python/convert.h"

namespace arrayd::python {
namespace {

// The package passes an enumerator by its position.
template <class Enum>
Enum ToEnum(H position) {
  return static_cast<Enum>(nb::cast<int>(position));
}

JoinOptions ToJoinOptions(H dtype, H casting) {
  return {ToOptionalDType(dtype), ToEnum<Casting>(casting)};
}

Cuts ToCuts(H cuts) {
  return PyTuple_Check(cuts.ptr()) ? Cuts(ToShape(cuts)) : Cuts(nb::cast<std::int64_t>(cuts));
}

template <Array (*function)(const Array&)>
nb::object OfOne(H a) {
  return Wrap(function(ToArray(a)));
}

void BindViews(nb::module_& m) {
  Define(m, "matrix_transpose", OfOne<matrix_transpose>);
  Define(m, "fliplr", OfOne<fliplr>);
  Define(m, "flipud", OfOne<flipud>);
  Define(m, "atleast_1d", OfOne<atleast_1d>);
  Define(m, "atleast_2d", OfOne<atleast_2d>);
  Define(m, "atleast_3d", OfOne<atleast_3d>);
  Define(
      m, "moveaxis", +[](H a, H sources, H destinations) {
        return Wrap(moveaxis(ToArray(a), ToShape(sources), ToShape(destinations)));
      });
  Define(
      m, "swapaxes", +[](H a, H axis1, H axis2) {
        return Wrap(
            swapaxes(ToArray(a), nb::cast<std::int64_t>(axis1), nb::cast<std::int64_t>(axis2)));
      });
  Define(
      m, "rot90", +[](H a, H turns, H axes) {
        return Wrap(rot90(ToArray(a), nb::cast<std::int64_t>(turns), ToShape(axes)));
      });
  Define(
      m, "diagonal", +[](H a, H offset, H axis1, H axis2) {
        return Wrap(diagonal(ToArray(a), nb::cast<std::int64_t>(offset),
                             nb::cast<std::int64_t>(axis1), nb::cast<std::int64_t>(axis2)));
      });
  Define(
      m, "broadcast_arrays", +[](H arrays) { return WrapAll(broadcast_arrays(ToArrays(arrays))); });
  Define(
      m, "broadcast_shapes", +[](H given) {
        std::vector<Shape> shapes;
        for (const H shape : given) shapes.push_back(ToShape(shape));
        return FromShape(broadcast_shapes(shapes));
      });
}

void BindSplits(nb::module_& m) {
  Define(
      m, "array_split", +[](H a, H cuts, H axis) {
        return WrapAll(array_split(ToArray(a), ToCuts(cuts), nb::cast<std::int64_t>(axis)));
      });
  Define(
      m, "split", +[](H a, H cuts, H axis) {
        return WrapAll(split(ToArray(a), ToCuts(cuts), nb::cast<std::int64_t>(axis)));
      });
  Define(m, "hsplit", +[](H a, H cuts) { return WrapAll(hsplit(ToArray(a), ToCuts(cuts))); });
  Define(m, "vsplit", +[](H a, H cuts) { return WrapAll(vsplit(ToArray(a), ToCuts(cuts))); });
  Define(
      m, "unstack",
      +[](H a, H axis) { return WrapAll(unstack(ToArray(a), nb::cast<std::int64_t>(axis))); });
}

void BindJoins(nb::module_& m) {
  Define(
      m, "concat", +[](H arrays, H axis, H dtype, H casting, H out) {
        return WrapOr(out, concat(ToArrays(arrays), ToOptionalInteger(axis),
                                  ToJoinOptions(dtype, casting), ToOut(out)));
      });
  Define(
      m, "stack", +[](H arrays, H axis, H dtype, H casting, H out) {
        return WrapOr(out, stack(ToArrays(arrays), nb::cast<std::int64_t>(axis),
                                 ToJoinOptions(dtype, casting), ToOut(out)));
      });
  Define(
      m, "hstack", +[](H arrays, H dtype, H casting) {
        return Wrap(hstack(ToArrays(arrays), ToJoinOptions(dtype, casting)));
      });
  Define(
      m, "vstack", +[](H arrays, H dtype, H casting) {
        return Wrap(vstack(ToArrays(arrays), ToJoinOptions(dtype, casting)));
      });
  Define(m, "dstack", +[](H arrays) { return Wrap(dstack(ToArrays(arrays))); });
  Define(m, "column_stack", +[](H arrays) { return Wrap(column_stack(ToArrays(arrays))); });
  Define(m, "tile", +[](H a, H counts) { return Wrap(tile(ToArray(a), ToShape(counts))); });
  Define(
      m, "pad", +[](H a, H pairs, H mode, H constants) {
        const Array& array = ToArray(a);
        std::vector<PadWidth> widths;
        for (const H pair : pairs)
          widths.push_back({nb::cast<std::int64_t>(pair[0]), nb::cast<std::int64_t>(pair[1])});
        return Wrap(
            pad(array, widths, ToEnum<PadMode>(mode), Argument(constants, &array).operand()));
      });
}

void BindPlacing(nb::module_& m) {
  Define(m, "flatnonzero", OfOne<flatnonzero>);
  Define(m, "argwhere", OfOne<argwhere>);
  Define(
      m, "take_along_axis", +[](H a, H indices, H axis) {
        return Wrap(take_along_axis(ToArray(a), ToArray(indices), ToOptionalInteger(axis)));
      });
  Define(
      m, "put_along_axis", +[](H a, H indices, H values, H axis) -> nb::object {
        const Array& array = ToArray(a);
        put_along_axis(array, ToArray(indices), Argument(values, &array, array.dtype()).operand(),
                       ToOptionalInteger(axis));
        return nb::none();
      });
  Define(
      m, "copyto", +[](H a, H source, H casting, H mask) -> nb::object {
        const Array& array = ToArray(a);
        copyto(array, Argument(source, &array).operand(), ToEnum<Casting>(casting), ToOut(mask));
        return nb::none();
      });
  Define(
      m, "fill_diagonal", +[](H a, H values, H wrap) -> nb::object {
        const Array& array = ToArray(a);
        fill_diagonal(array, Argument(values, &array, array.dtype()).operand(),
                      nb::cast<bool>(wrap));
        return nb::none();
      });
}

}  // namespace

void BindManipulation(nb::module_& module) {
  BindViews(module);
  BindSplits(module);
  BindJoins(module);
  BindPlacing(module);
}

}  // namespace arrayd::python
