// The native base of GPUArray, and the elementwise functions. Operators and subscripts are slots of
// the type, so that they cost no Python frame.
#include <algorithm>
#include <array>
#include <limits>
#include <span>
#include <string>

#include "arrayd/functions.h"
#include "client/python/convert.h"

namespace arrayd::python {
namespace {

using Objects = std::span<const nb::handle>;

constexpr size_t kMaxOperands = 3;

// Only the loop that the other operands choose says what a huge integer means, so a small one asks
// in its place. The probe is dropped unread, and so is never computed.
Scalar StandInForHuge(const Ufunc& ufunc, std::span<const Operand> probe, nb::handle huge) {
  const DType result = ufunc(probe).dtype();
  if (IsInexact(result)) return {ToScalar(huge, result), result};
  if (result != DType::bool_ || ufunc.name().starts_with("logical")) return ToScalar(huge);

  const auto* array = std::ranges::find_if(probe, &Operand::array)->array();
  if (array->dtype() == DType::bool_ || IsInexact(array->dtype())) {
    return ToScalar(huge, IsInexact(array->dtype()) ? std::optional(array->dtype()) : std::nullopt);
  }
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  return huge < nb::int_(0) ? -kInfinity : kInfinity;
}

// `out` is None or the array to write.
nb::object Apply(const Ufunc& ufunc, Objects given, nb::handle out) {
  std::array<nb::handle, kMaxOperands> storage;
  const std::span objects(storage.data(), given.size());
  std::ranges::copy(given, storage.begin());

  const Array target = ToOut(out);
  const Array* anchor = nullptr;
  for (const nb::handle object : objects) {
    if (anchor == nullptr) anchor = AsArray(object);
  }
  nb::object uploaded;
  if (anchor == nullptr) {
    // A weak number would lose its weakness as an array, so it is the last choice.
    auto chosen = std::ranges::find_if_not(objects, IsWeakNumber);
    if (chosen == objects.end()) chosen = objects.begin();
    *chosen = uploaded = Upload(*chosen, target.valid() ? &target : nullptr);
    anchor = &ToArray(uploaded);
  }

  std::array<Argument, kMaxOperands> arguments;
  std::array<Operand, kMaxOperands> all{1, 1, 1};
  const std::span operands(all.data(), objects.size());
  for (size_t i = 0; i < objects.size(); ++i) {
    if (IsHugeInteger(objects[i])) continue;
    arguments[i] = Argument(objects[i], anchor);
    operands[i] = arguments[i].operand();
  }
  for (size_t i = 0; i < objects.size(); ++i) {
    if (IsHugeInteger(objects[i])) operands[i] = StandInForHuge(ufunc, operands, objects[i]);
  }
  return WrapOr(out, target.valid() ? ufunc(operands, target) : ufunc(operands));
}

nb::object Call(const Ufunc& ufunc, const nb::args& positional, nb::handle out) {
  const size_t arity = ufunc.arity();
  if (positional.size() == arity + 1 && out.is_none()) {
    out = positional[arity];
  } else if (positional.size() != arity) {
    Raise(PyExc_TypeError, std::string(ufunc.name()) + " takes " + std::to_string(arity) +
                               " operands, not " + std::to_string(positional.size()));
  }
  if (PyTuple_Check(out.ptr()) && nb::len(out) == 1) out = PyTuple_GET_ITEM(out.ptr(), 0);
  std::array<nb::handle, kMaxOperands> objects;
  for (size_t i = 0; i < arity; ++i) objects[i] = positional[i];
  return Apply(ufunc, {objects.data(), arity}, out);
}

// A property called __name__ would clash with the name of the class.
nb::str NameAttribute(const Ufunc& ufunc, const char* attribute) {
  if (std::string_view(attribute) != "__name__") {
    Raise(PyExc_AttributeError, std::string("a ufunc has no attribute '") + attribute + "'");
  }
  return nb::str(ufunc.name().data(), ufunc.name().size());
}

// Python calls slots directly, so nanobind does not translate what they throw.
template <class Body>
PyObject* Slot(const Body& body) noexcept {
  try {
    try {
      return body().release().ptr();
    } catch (nb::python_error& error) {
      error.restore();
    } catch (const std::bad_alloc&) {
      PyErr_NoMemory();
    } catch (...) {
      SetPythonError(std::current_exception());
    }
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  }
  return nullptr;
}

// A snapshot stands for a NumPy scalar, which `x += y` rebinds.
nb::handle InPlaceTarget(nb::handle a) { return ToArray(a).is_snapshot() ? Py_None : a; }

PyObject* Operate(const Ufunc& ufunc, nb::handle a, nb::handle b, bool in_place) noexcept {
  return Slot([&]() -> nb::object {
    if (!IsOperand(a) || !IsOperand(b)) return nb::not_implemented();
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

template <bool kInPlace>
PyObject* Power(PyObject* a, PyObject* b, PyObject* modulus) {
  if (modulus != Py_None) Py_RETURN_NOTIMPLEMENTED;
  return Binary<"pow", kInPlace>(a, b);
}

PyObject* Compare(PyObject* a, PyObject* b, int comparison) {
  // In the order of Py_LT to Py_GE.
  static const std::array kComparisons{Ufunc("less"),    Ufunc("less_equal"),
                                       Ufunc("equal"),   Ufunc("not_equal"),
                                       Ufunc("greater"), Ufunc("greater_equal")};
  return Operate(kComparisons[comparison], a, b, false);
}

PyObject* Positive(PyObject* a) {
  return Slot([a] {
    // C++ lets a bool stand for a number, and NumPy does not.
    if (ToArray(a).dtype() == DType::bool_) Raise(PyExc_TypeError, "unary + takes no booleans");
    // A copy that has the layout of an elementwise result.
    return Wrap(maximum(ToArray(a), ToArray(a)));
  });
}

PyObject* GetItem(PyObject* self, PyObject* key) {
  return Slot([=] {
    const Array& array = ToArray(self);
    return Wrap(array.slice(ToSubscript(key, array)));
  });
}

int SetItem(PyObject* self, PyObject* key, PyObject* value) {
  const nb::object done = nb::steal(Slot([=]() -> nb::object {
    if (value == nullptr) Raise(PyExc_ValueError, "an array's elements cannot be deleted");
    const Array& array = ToArray(self);
    const std::vector<Index> indices = ToSubscript(key, array);
    array.assign(indices, Argument(value, &array, array.dtype()).operand());
    return nb::none();
  }));
  return done.is_valid() ? 0 : -1;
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
      ARRAYD_OPERATOR(multiply, "multiply"),
      ARRAYD_OPERATOR(true_divide, "divide"),
      ARRAYD_OPERATOR(floor_divide, "floor_divide"),
      ARRAYD_OPERATOR(remainder, "remainder"),
      ARRAYD_OPERATOR(and, "bitwise_and"),
      ARRAYD_OPERATOR(or, "bitwise_or"),
      ARRAYD_OPERATOR(xor, "bitwise_xor"),
      ARRAYD_OPERATOR(lshift, "bitwise_left_shift"),
      ARRAYD_OPERATOR(rshift, "bitwise_right_shift"),
      Entry(Py_nb_power, Power<false>),
      Entry(Py_nb_inplace_power, Power<true>),
      Entry(Py_nb_negative, Unary<"negative">),
      Entry(Py_nb_absolute, Unary<"abs">),
      Entry(Py_nb_invert, Unary<"bitwise_invert">),
      Entry(Py_nb_positive, Positive),
      Entry(Py_tp_richcompare, Compare),
      Entry(Py_mp_subscript, GetItem),
      Entry(Py_mp_ass_subscript, SetItem),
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

  nb::class_<Ufunc>(module, "ufunc",
                    "NumPy's elementwise function of the same name. Operands broadcast and "
                    "promote, and `out` takes the result.")
      .def(nb::init<const char*>())
      .def("__call__", Call, nb::arg("operands"), nb::arg("out") = nb::none())
      .def("__getattr__", NameAttribute)
      .def_prop_ro(
          "nin", [](const Ufunc& f) { return f.arity(); }, "The number of operands.")
      .def("__repr__",
           [](H f) { return nb::str("<arrayd.ufunc {!r}>").format(f.attr("__name__")); });
  module.def("ufuncs", [] {
    nb::list all;
    for (const Ufunc& ufunc : Ufunc::all()) all.append(nb::cast(ufunc, nb::rv_policy::copy));
    return all;
  });
}

}  // namespace arrayd::python
