// The native bases of scalars, which turn them into Python's numbers.
#include <array>

#include "client/python/instance.h"
#include "client/python/ufunc.h"

namespace arrayd::python {
namespace {

// Waits for it, unless it is known.
model::Scalar ValueOf(PyObject* self) {
  const Instance& instance = InstanceOf(self);
  if (instance.is_known())
    return FromElement(instance.known.element.bytes.data(), instance.known.dtype);
  const Array& array = ToArray(self);
  model::Element element;
  array.get(std::span(element.bytes).first(array.itemsize()));
  return FromElement(element.bytes.data(), static_cast<model::DType>(array.dtype()));
}

struct ToNumber {
  PyObject* operator()(bool value) const { return PyBool_FromLong(value ? 1 : 0); }
  PyObject* operator()(std::int64_t value) const { return PyLong_FromLongLong(value); }
  PyObject* operator()(std::uint64_t value) const { return PyLong_FromUnsignedLongLong(value); }
  PyObject* operator()(double value) const { return PyFloat_FromDouble(value); }
  PyObject* operator()(std::complex<double> value) const {
    return PyComplex_FromDoubles(value.real(), value.imag());
  }
};

PyObject* Number(PyObject* self) {
  return Slot([self] { return nb::steal(std::visit(ToNumber{}, ValueOf(self).value)); });
}

template <PyObject* (*kConvert)(PyObject*)>
PyObject* Converted(PyObject* self) {
  return Slot([self] {
    nb::object number = nb::steal(std::visit(ToNumber{}, ValueOf(self).value));
    // NumPy has its own way to drop an imaginary part.
    if (number.is_valid() && PyComplex_CheckExact(number.ptr()))
      number = nb::handle(self).attr("_lone")();
    return number.is_valid() ? nb::steal(kConvert(number.ptr())) : number;
  });
}

int IsTrue(PyObject* self) {
  const Instance& instance = InstanceOf(self);
  // A comparison that decides a branch is the commonest of all.
  if (instance.is_known() && KindOf(instance.known.dtype) < model::Kind::kFloat) {
    return instance.known.element.bytes != model::Element().bytes ? 1 : 0;
  }
  const nb::object number = nb::steal(Number(self));
  return number.is_valid() ? PyObject_IsTrue(number.ptr()) : -1;
}

}  // namespace

void BindScalars(nb::module_& module) {
  static std::array methods{
      PyMethodDef{"_number", [](PyObject* self, PyObject* /*none*/) { return Number(self); },
                  METH_NOARGS, nullptr},
      PyMethodDef{}};
  const nb::handle scalar = AddType(module, "arrayd._core.Scalar", ThePackage().native_type,
                                    {Entry(Py_nb_bool, IsTrue),
                                     Entry(Py_nb_int, Converted<PyNumber_Long>),
                                     Entry(Py_nb_float, Converted<PyNumber_Float>),
                                     {Py_tp_methods, methods.data()}});
  AddType(module, "arrayd._core.Integer", scalar, {Entry(Py_nb_index, Number)});
}

}  // namespace arrayd::python
