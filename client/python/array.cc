// The native base of arrays and scalars. Operators and subscripts are slots of the type, so that
// they cost no Python frame.
#include <algorithm>
#include <array>
#include <string>

#include "arrayd/functions.h"
#include "arrayd/routines.h"
#include "arrayd/type_info.h"
#include "client/python/convert.h"
#include "client/python/subscript.h"
#include "client/python/ufunc.h"
#include "client/src/array/places.h"

namespace arrayd::python {
namespace {

// A snapshot stands for a NumPy scalar, which `x += y` rebinds.
nb::handle InPlaceTarget(nb::handle a) { return ToArray(a).is_snapshot() ? Py_None : a; }

// An operator whose other operand is none of ours. A scalar has a say; an array leaves it alone.
nb::object BesideForeign(const Ufunc& ufunc, nb::handle a, nb::handle b) {
  const nb::handle ours = IsOperand(a) ? a : b;
  const nb::object operate = nb::getattr(ours, "_beside_foreign", nb::none());
  if (operate.is_none()) return nb::not_implemented();
  return operate(nb::str(ufunc.name().data(), ufunc.name().size()), a, b);
}

PyObject* Operate(const Ufunc& ufunc, nb::handle a, nb::handle b, bool in_place) noexcept {
  return Slot([&]() -> nb::object {
    if (!IsOperand(a) || !IsOperand(b)) {
      // Left to another library's array, `a += b` would rebind `a` and write nothing.
      const bool writes = in_place && nb::hasattr(b, "__array__") && !InPlaceTarget(a).is_none();
      if (!writes) return BesideForeign(ufunc, a, b);
    }
    // Beside a NumPy array a scalar is just a number, and the result is NumPy's.
    if (!a.type().is(ThePackage().array_type) && AsArray(b) == nullptr && IsHostArray(b) &&
        ToArray(a).is_snapshot()) {
      return nb::not_implemented();
    }
    return Apply(ufunc, std::array{a, b}, in_place ? InPlaceTarget(a) : Py_None);
  });
}

// A function's name as a template argument.
struct Name {
  // NOLINTNEXTLINE(google-explicit-constructor)
  constexpr Name(const char* name) {
    std::copy_n(name, std::char_traits<char>::length(name), text.begin());
  }
  std::array<char, 24> text{};
};

template <Name kName>
const Ufunc& Named() {
  static const Ufunc ufunc(kName.text.data());
  return ufunc;
}

template <Name kName>
PyObject* Unary(PyObject* a) {
  return Slot([a] { return Apply(Named<kName>(), std::array{nb::handle(a)}, Py_None); });
}

template <Name kName, bool kInPlace = false>
PyObject* Binary(PyObject* a, PyObject* b) {
  return Operate(Named<kName>(), a, b, kInPlace);
}

// As a NumPy integer does, a snapshot of one repeats a list or tuple: `[0] * counts.max()`.
bool Repeats(nb::handle sequence, nb::handle count) {
  if (!PyList_Check(sequence.ptr()) && !PyTuple_Check(sequence.ptr())) return false;
  const Array& array = ToArray(count);
  return array.is_snapshot() && isdtype(array.dtype(), DTypeKind::integral);
}

PyObject* Multiply(PyObject* a, PyObject* b) {
  return Slot([=]() -> nb::object {
    if (Repeats(a, b) || Repeats(b, a)) return nb::not_implemented();
    return nb::steal(Binary<"multiply">(a, b));
  });
}

template <bool kInPlace>
PyObject* Power(PyObject* a, PyObject* b, PyObject* modulus) {
  if (modulus != Py_None) Py_RETURN_NOTIMPLEMENTED;
  return Binary<"pow", kInPlace>(a, b);
}

bool IsNoneOrText(PyObject* object) {
  return object == Py_None || PyUnicode_Check(object) || PyBytes_Check(object);
}

PyObject* Compare(PyObject* a, PyObject* b, int comparison) {
  if (IsNoneOrText(b) && (comparison == Py_EQ || comparison == Py_NE) && nb::inst_ready(a)) {
    return Slot([=]() -> nb::object {
      if (ToArray(a).ndim() == 0) return nb::not_implemented();
      return Wrap(full_like(ToArray(a), comparison == Py_NE, {.dtype = DType::bool_}));
    });
  }
  // In the order of Py_LT to Py_GE.
  static const std::array kComparisons{Ufunc("less"),    Ufunc("less_equal"),
                                       Ufunc("equal"),   Ufunc("not_equal"),
                                       Ufunc("greater"), Ufunc("greater_equal")};
  PyObject* const result = Operate(kComparisons[comparison], a, b, false);
  if (result != Py_NotImplemented || !nb::inst_ready(a)) return result;
  return Slot([=] {
    nb::object declined = nb::steal(result);
    // Python would go on to compare identities, and call a Fraction unequal to every element.
    if (ToArray(a).ndim() > 0 &&
        nb::isinstance(b, nb::module_::import_("numbers").attr("Number"))) {
      PyErr_Format(PyExc_TypeError, "cannot compare an array with a %s: convert it to a float",
                   Py_TYPE(b)->tp_name);
      throw nb::python_error();
    }
    return declined;
  });
}

PyObject* GetItem(PyObject* self, PyObject* key) {
  return Slot([=] {
    const Array& array = ToArray(self);
    return Wrap(array.slice(std::span<const Index>(ToSubscript(key, array, array.ndim()))));
  });
}

// Having this slot is what tells pandas, among others, that an object is more than a number.
PyObject* GetEntry(PyObject* self, Py_ssize_t position) {
  const nb::object key = nb::steal(PyLong_FromSsize_t(position));
  return key.is_valid() ? GetItem(self, key.ptr()) : nullptr;
}

PyObject* RefuseIteration(PyObject* /*self*/) {
  PyErr_SetString(PyExc_TypeError, "a scalar is not iterable");
  return nullptr;
}

// Without this, bytearray would make one byte of each element.
int RefuseBuffer(PyObject* /*self*/, Py_buffer* view, int /*flags*/) {
  view->obj = nullptr;
  PyErr_SetString(PyExc_TypeError,
                  "the array's bytes are in the daemon: use bytes(a), a.get() or a.map()");
  return -1;
}

int SetItem(PyObject* self, PyObject* key, PyObject* value) {
  const nb::object done = nb::steal(Slot([=]() -> nb::object {
    if (value == nullptr) Raise(PyExc_ValueError, "an array's elements cannot be deleted");
    const Array& array = ToArray(self);
    const client::RunsOn guard(array);
    const Subscript indices = ToSubscript(key, array, array.ndim());
    const nb::object stored = IsBasic(indices) ? AsStored(value, array.dtype()) : nb::borrow(value);
    array.assign(indices, Argument(stored, &array, array.dtype()));
    return nb::none();
  }));
  return done.is_valid() ? 0 : -1;
}

// Makes the object `self` name another array.
void Rebind(H self, H other) {
  ToArray(self);  // Raises unless it holds one already.
  *nb::inst_ptr<Array>(self) = ToArray(other);
}

void InstallTypes(H array_type, H vectors_type, H scalar_types) {
  Package& package = ThePackage();
  package.array_type = array_type.inc_ref();
  package.vectors_type = vectors_type.inc_ref();
  for (int i = 0; i < kDTypeCount; ++i) {
    const nb::object type = scalar_types[FromDType(static_cast<DType>(i + 1))];
    package.scalar_types[i] = type.inc_ref();
    // Python would iterate by subscripts. Unlike `__iter__ = None`, this leaves no attribute to
    // find.
    reinterpret_cast<PyTypeObject*>(type.ptr())->tp_iter = RefuseIteration;
  }
}

ArrayObject AsVectors(H components, H dtype) {
  auto vectors = nb::steal<ArrayObject>(nb::inst_alloc(ThePackage().vectors_type).release());
  nb::setattr(vectors, "_components", components);
  nb::setattr(vectors, "_dtype", dtype);
  return vectors;
}

template <class Function>
PyType_Slot Entry(int slot, Function* function) {
  return {slot, reinterpret_cast<void*>(function)};
}

const PyType_Slot* Slots() {
#define ARRAYD_OPERATOR(slot, name) \
  Entry(Py_nb_##slot, Binary<name>), Entry(Py_nb_inplace_##slot, Binary<name, true>)
  static const std::array kSlots{
      ARRAYD_OPERATOR(add, "add"),
      ARRAYD_OPERATOR(subtract, "subtract"),
      ARRAYD_OPERATOR(true_divide, "divide"),
      ARRAYD_OPERATOR(floor_divide, "floor_divide"),
      ARRAYD_OPERATOR(remainder, "remainder"),
      ARRAYD_OPERATOR(and, "bitwise_and"),
      ARRAYD_OPERATOR(or, "bitwise_or"),
      ARRAYD_OPERATOR(xor, "bitwise_xor"),
      ARRAYD_OPERATOR(lshift, "bitwise_left_shift"),
      ARRAYD_OPERATOR(rshift, "bitwise_right_shift"),
      Entry(Py_nb_multiply, Multiply),
      Entry(Py_nb_inplace_multiply, Binary<"multiply", true>),
      Entry(Py_nb_power, Power<false>),
      Entry(Py_nb_inplace_power, Power<true>),
      Entry(Py_nb_negative, Unary<"negative">),
      Entry(Py_nb_absolute, Unary<"abs">),
      Entry(Py_nb_invert, Unary<"bitwise_invert">),
      Entry(Py_nb_positive, Unary<"positive">),
      Entry(Py_tp_richcompare, Compare),
      Entry(Py_mp_subscript, GetItem),
      Entry(Py_mp_ass_subscript, SetItem),
      Entry(Py_sq_item, GetEntry),
      Entry(Py_bf_getbuffer, RefuseBuffer),
      PyType_Slot{0, nullptr},
  };
#undef ARRAYD_OPERATOR
  return kSlots.data();
}

}  // namespace

void BindArray(nb::module_& module) {
  ThePackage().native_type =
      nb::class_<Array>(module, "Array", nb::type_slots(Slots()))
          .def_prop_ro(
              "shape", [](H a) { return FromShape(ToArray(a).shape()); },
              "The length of each axis.")
          .def_prop_ro(
              "strides", [](H a) { return FromShape(ToArray(a).strides()); },
              "The bytes from one element to the next along each axis.")
          .def_prop_ro(
              "dtype", [](H a) { return FromDType(ToArray(a).dtype()); },
              "The NumPy dtype of the elements.")
          .def_prop_ro(
              "ndim", [](H a) -> std::int64_t { return ToArray(a).ndim(); }, "The number of axes.")
          .def_prop_ro("size", [](H a) { return ToArray(a).size(); }, "The number of elements.");
  module.def("is_operand", IsOperand, nb::arg().none());
  Define(module, "is_snapshot", +[](H a) { return ToArray(a).is_snapshot(); });
  Define(module, "rebind", Rebind);
  Define(module, "install_types", InstallTypes);
  Define(module, "as_vectors", AsVectors);
  Define(module, "as_stored", +[](H value, H dtype) { return AsStored(value, ToDType(dtype)); });
  module.def("check_positions", CheckPositions);
}

}  // namespace arrayd::python
