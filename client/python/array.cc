// The native base of arrays and scalars. Operators and subscripts are slots of the type, so that
// they cost no Python frame.
#include <algorithm>
#include <array>
#include <string>
#include <utility>
#include <variant>

#include "arrayd/functions.h"
#include "arrayd/routines.h"
#include "arrayd/type_info.h"
#include "client/python/convert.h"
#include "client/python/instance.h"
#include "client/python/steps.h"
#include "client/python/subscript.h"
#include "client/python/ufunc.h"
#include "client/src/array/places.h"
#include "client/src/array/transfers.h"

namespace arrayd::python {
namespace {

using model::Op;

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

template <Op kOp>
const Ufunc& UfuncOf() {
  static const Ufunc ufunc(Info(kOp).name);
  return ufunc;
}

// What `attempt` gives or throws, and else what `otherwise` does.
template <class Attempt, class Otherwise>
PyObject* Either(const Attempt& attempt, const Otherwise& otherwise) {
  return Slot([&] {
    nb::object result = attempt();
    return result.is_valid() ? std::move(result) : nb::steal(otherwise());
  });
}

template <Op kOp>
PyObject* Unary(PyObject* a) {
  return Either(
      [a] { return TryApply(kOp, {&a, 1}); },
      [a] { return Apply(UfuncOf<kOp>(), std::array{nb::handle(a)}, Py_None).release(); });
}

PyObject* Positive(PyObject* a) {
  static const Ufunc ufunc("positive");
  return Slot([a] { return Apply(ufunc, std::array{nb::handle(a)}, Py_None); });
}

template <Op kOp, bool kInPlace = false>
PyObject* Binary(PyObject* a, PyObject* b) {
  return Either([=] { return kInPlace ? TryUpdate(kOp, a, b) : TryApply(kOp, std::array{a, b}); },
                [=] { return Operate(UfuncOf<kOp>(), a, b, kInPlace); });
}

PyObject* MatrixMultiply(PyObject* a, PyObject* b) {
  return Slot([=]() -> nb::object {
    if (IsArray(a) && IsArray(b)) return Wrap(matmul(ToArray(a), ToArray(b)));
    if (!IsOperand(a) || !IsOperand(b)) return nb::not_implemented();
    return nb::module_::import_("arrayd").attr("matmul")(nb::handle(a), nb::handle(b));
  });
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
    return nb::steal(Binary<Op::kMultiply>(a, b));
  });
}

template <bool kInPlace>
PyObject* Power(PyObject* a, PyObject* b, PyObject* modulus) {
  if (modulus != Py_None) Py_RETURN_NOTIMPLEMENTED;
  return Binary<Op::kPow, kInPlace>(a, b);
}

bool IsNoneOrText(PyObject* object) {
  return object == Py_None || PyUnicode_Check(object) || PyBytes_Check(object);
}

bool HoldsVectors(PyObject* a) { return !InstanceOf(a).array.valid() && !InstanceOf(a).is_known(); }

// In the order of Py_LT to Py_GE.
constexpr std::array kComparisons{Op::kLess,     Op::kLessEqual, Op::kEqual,
                                  Op::kNotEqual, Op::kGreater,   Op::kGreaterEqual};

PyObject* CompareInFull(PyObject* a, PyObject* b, int comparison) {
  if (IsNoneOrText(b) && (comparison == Py_EQ || comparison == Py_NE) && !HoldsVectors(a)) {
    return Slot([=]() -> nb::object {
      if (ToArray(a).ndim() == 0) return nb::not_implemented();
      return Wrap(full_like(ToArray(a), comparison == Py_NE, {.dtype = DType::bool_}));
    });
  }
  PyObject* const result = Operate(Ufunc(Info(kComparisons[comparison]).name), a, b, false);
  if (result != Py_NotImplemented || HoldsVectors(a)) return result;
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

PyObject* Compare(PyObject* a, PyObject* b, int comparison) {
  return Either([=] { return TryApply(kComparisons[comparison], std::array{a, b}); },
                [=] { return CompareInFull(a, b, comparison); });
}

// NumPy's scalars come this way in `alpha * x`.
PyObject* ArrayUfunc(PyObject* self, PyObject* const* arguments, Py_ssize_t count,
                     PyObject* keywords) {
  const auto attempt = [=]() -> nb::object {
    if (keywords != nullptr || count < 2 || PyUnicode_Check(arguments[1]) == 0 ||
        PyUnicode_CompareWithASCIIString(arguments[1], "__call__") != 0) {
      return {};
    }
    PyObject* number = PyDict_GetItem(ThePackage().ops_of_numpy.ptr(), arguments[0]);
    if (number == nullptr) return {};
    const auto op = static_cast<Op>(PyLong_AsLong(number));
    return count - 2 == Info(op).arity ? TryApply(op, {arguments + 2, arguments + count})
                                       : nb::object();
  };
  return Either(attempt, [=] {
    const nb::object method = nb::steal(PyMethod_New(ThePackage().array_ufunc.ptr(), self));
    return method.is_valid() ? PyObject_Vectorcall(method.ptr(), arguments, count, keywords)
                             : nullptr;
  });
}

PyObject* GetItem(PyObject* self, PyObject* key) {
  return Slot([=]() -> nb::object {
    if (nb::object item = TryGetItem(self, key); item.is_valid()) return item;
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

// Large host data that a view takes as it is goes by way of `set`, which sends it in pieces.
bool TrySetLarge(const Array& array, std::span<const Index> indices, H value) {
  const auto is_array = [](const Index& index) {
    return std::holds_alternative<std::shared_ptr<const Array>>(index.value());
  };
  if (std::cmp_less_equal(array.nbytes(), client::kMostBytesSetAtOnce) || !IsHostArray(value) ||
      ToInteger(value.attr("nbytes")) <= client::kMostBytesSetAtOnce || !IsBasic(indices) ||
      std::ranges::any_of(indices, is_array) || nb::hasattr(value, "mask")) {
    return false;
  }
  const nb::object view = Wrap(array.slice(indices));
  const auto agrees = [&](const char* name) {
    return nb::getattr(view, name).equal(nb::getattr(value, name));
  };
  if (!agrees("dtype") || !agrees("shape")) return false;
  view.attr("set")(value);
  return true;
}

int SetItem(PyObject* self, PyObject* key, PyObject* value) {
  const nb::object done = nb::steal(Slot([=]() -> nb::object {
    if (value == nullptr) Raise(PyExc_ValueError, "an array's elements cannot be deleted");
    if (TrySetItem(self, key, value)) return nb::none();
    const Array& array = ToArray(self);
    const client::RunsOn guard(array);
    const Subscript indices = ToSubscript(key, array, array.ndim());
    if (TrySetLarge(array, indices, value)) return nb::none();
    const nb::object stored = IsBasic(indices) ? AsStored(value, array.dtype()) : nb::borrow(value);
    array.assign(indices, Argument(stored, &array, array.dtype()));
    return nb::none();
  }));
  return done.is_valid() ? 0 : -1;
}

// Makes the object `self` name another array.
void InstallTypes(H array_type, H vectors_type, H scalar_types) {
  Package& package = ThePackage();
  package.array_type = array_type.inc_ref();
  MakeRecyclable(array_type);
  package.vectors_type = vectors_type.inc_ref();
  for (int i = 0; i < kDTypeCount; ++i) {
    const nb::object type = scalar_types[std::string(model::kDTypes[i].name).c_str()];
    package.scalar_types[i] = type.inc_ref();
    MakeRecyclable(type);
    // Python would iterate by subscripts. Unlike `__iter__ = None`, this leaves no attribute to
    // find.
    reinterpret_cast<PyTypeObject*>(type.ptr())->tp_iter = RefuseIteration;
  }
}

void InstallDispatch(H array_ufunc, H counterparts) {
  nb::dict ops;
  for (const auto [numpys, ours] : nb::borrow<nb::dict>(counterparts)) {
    if (const auto op = client::Access::OpOf(nb::cast<const Ufunc&>(ours)))
      ops[numpys] = static_cast<int>(*op);
  }
  ThePackage().array_ufunc = array_ufunc.inc_ref();
  ThePackage().ops_of_numpy = ops.release();
}

ArrayObject AsVectors(H components, H dtype) {
  auto vectors = NewEmpty(ThePackage().vectors_type);
  nb::setattr(vectors, "_components", components);
  nb::setattr(vectors, "_dtype", dtype);
  return vectors;
}

// Without `kNeedsSize`, it does not wait for a selection's count.
template <auto kGet, bool kNeedsSize = true>
PyObject* Property(PyObject* self, void* /*closure*/) {
  return Slot([self]() -> nb::object {
    const Array& array = ToArray(self);
    return kGet(kNeedsSize ? client::LayoutOf("", array)
                           : client::Access::Glance("", array)->layout);
  });
}

nb::object ShapeOf(const model::Layout& layout) { return FromShape(layout.shape); }
nb::object StridesOf(const model::Layout& layout) { return FromShape(layout.strides); }
nb::object DTypeOf(const model::Layout& layout) {
  return FromDType(static_cast<DType>(layout.dtype));
}
nb::object RankOf(const model::Layout& layout) { return nb::int_(layout.rank()); }
nb::object SizeOf(const model::Layout& layout) { return nb::int_(layout.size()); }

int SetShape(PyObject* self, PyObject* shape, void* /*closure*/) {
  const nb::object done = nb::steal(Slot([=] {
    if (shape == nullptr || !nb::hasattr(self, "_view_for_shape")) {
      Raise(PyExc_AttributeError, "this shape cannot be changed");
    }
    Rebind(self, nb::handle(self).attr("_view_for_shape")(nb::handle(shape)));
    return nb::none();
  }));
  return done.is_valid() ? 0 : -1;
}

std::vector<PyType_Slot> Slots() {
  static std::array properties{
      PyGetSetDef{"shape", Property<ShapeOf>, SetShape,
                  "The length of each axis. Setting it reshapes an array, if that needs no copy."},
      PyGetSetDef{"strides", Property<StridesOf>, nullptr,
                  "The bytes from one element to the next along each axis."},
      PyGetSetDef{"dtype", Property<DTypeOf, false>, nullptr, "The NumPy dtype of the elements."},
      PyGetSetDef{"ndim", Property<RankOf, false>, nullptr, "The number of axes."},
      PyGetSetDef{"size", Property<SizeOf>, nullptr, "The number of elements."},
      PyGetSetDef{}};
  static std::array methods{PyMethodDef{"__array_ufunc__", _PyCFunction_CAST(ArrayUfunc),
                                        METH_FASTCALL | METH_KEYWORDS, nullptr},
                            PyMethodDef{}};
#define ARRAYD_OPERATOR(slot, op) \
  Entry(Py_nb_##slot, Binary<Op::op>), Entry(Py_nb_inplace_##slot, Binary<Op::op, true>)
  return {
      ARRAYD_OPERATOR(add, kAdd),
      ARRAYD_OPERATOR(subtract, kSubtract),
      ARRAYD_OPERATOR(true_divide, kDivide),
      ARRAYD_OPERATOR(floor_divide, kFloorDivide),
      ARRAYD_OPERATOR(remainder, kRemainder),
      ARRAYD_OPERATOR(and, kBitwiseAnd),
      ARRAYD_OPERATOR(or, kBitwiseOr),
      ARRAYD_OPERATOR(xor, kBitwiseXor),
      ARRAYD_OPERATOR(lshift, kBitwiseLeftShift),
      ARRAYD_OPERATOR(rshift, kBitwiseRightShift),
      Entry(Py_nb_multiply, Multiply),
      Entry(Py_nb_inplace_multiply, Binary<Op::kMultiply, true>),
      Entry(Py_nb_matrix_multiply, MatrixMultiply),
      Entry(Py_nb_power, Power<false>),
      Entry(Py_nb_inplace_power, Power<true>),
      Entry(Py_nb_negative, Unary<Op::kNegative>),
      Entry(Py_nb_absolute, Unary<Op::kAbs>),
      Entry(Py_nb_invert, Unary<Op::kBitwiseInvert>),
      Entry(Py_nb_positive, Positive),
      Entry(Py_tp_richcompare, Compare),
      Entry(Py_mp_subscript, GetItem),
      Entry(Py_mp_ass_subscript, SetItem),
      Entry(Py_sq_item, GetEntry),
      Entry(Py_bf_getbuffer, RefuseBuffer),
      {Py_tp_getset, properties.data()},
      {Py_tp_methods, methods.data()},
  };
#undef ARRAYD_OPERATOR
}

}  // namespace

void BindArray(nb::module_& module) {
  ThePackage().native_type = AddType(module, "arrayd._core.Array", nb::handle(), Slots());
  Define(module, "install_dispatch", InstallDispatch);
  module.def("is_operand", IsOperand, nb::arg().none());
  Define(module, "is_snapshot", +[](H a) { return ToArray(a).is_snapshot(); });
  Define(module, "rebind", Rebind);
  Define(module, "first_object", FirstObject);
  Define(module, "install_types", InstallTypes);
  Define(module, "as_vectors", AsVectors);
  Define(module, "as_stored", +[](H value, H dtype) { return AsStored(value, ToDType(dtype)); });
  module.def("check_positions", CheckPositions);
}

}  // namespace arrayd::python
