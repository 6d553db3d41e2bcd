#include "client/python/front.h"

#include <nanobind/stl/string_view.h>
#include <structmember.h>

#include <algorithm>
#include <array>

#include "client/python/ufunc.h"

namespace arrayd::python {
namespace {

using Slots = std::array<H, PlainCall::kMostParameters>;

// It keeps what it refers to for the life of the process.
struct Front {
  PyObject base;
  vectorcallfunc call;
  PyObject* attributes;
  PyObject* weak_references;
  PyObject* function;
  PlainCall plain;
  // For each parameter of the plain call. Null if it has no keyword, or no default.
  Slots keywords;
  Slots defaults;
  // Of the function's other parameters: a tuple for the positional ones, and a dict for them all.
  PyObject* later_defaults;
  PyObject* named_defaults;
};

Front& ToFront(PyObject* self) { return *reinterpret_cast<Front*>(self); }

// Whether the call gives the plain call's parameters, and leaves the others at their defaults.
bool Assign(const Front& front, Arguments given, PyObject* keywords, Slots& slots) {
  const size_t count = front.plain.parameters;
  slots = front.defaults;
  std::copy_n(given.begin(), std::min(given.size(), count), slots.begin());
  if (given.size() > count) {
    const Arguments rest = given.subspan(count);
    const Arguments later(reinterpret_cast<const H*>(PySequence_Fast_ITEMS(front.later_defaults)),
                          PyTuple_GET_SIZE(front.later_defaults));
    // With keywords too, a parameter could come twice.
    if (keywords != nullptr || rest.size() > later.size() ||
        !std::ranges::equal(rest, later.first(rest.size()), &H::is)) {
      return false;
    }
  }
  for (Py_ssize_t i = 0; keywords != nullptr && i < PyTuple_GET_SIZE(keywords); ++i) {
    // Keywords in source text are interned. The function gets any other.
    PyObject* const name = PyTuple_GET_ITEM(keywords, i);
    const H value = *(given.data() + given.size() + i);
    size_t place = given.size();
    while (place < count && !front.keywords[place].is(name)) ++place;
    if (place < count) {
      slots[place] = value;
    } else if (!value.is(PyDict_GetItem(front.named_defaults, name))) {
      return false;
    }
  }
  return std::all_of(slots.begin(), slots.begin() + count, [](H slot) { return slot.is_valid(); });
}

PyObject* Call(PyObject* self, PyObject* const* arguments, size_t flagged, PyObject* keywords) {
  const Front& front = ToFront(self);
  const Arguments given(reinterpret_cast<const H*>(arguments), PyVectorcall_NARGS(flagged));
  return Slot([&] {
    nb::object answer;
    if (front.plain.parameters == PlainCall::kAsGiven) {
      if (keywords == nullptr && !given.empty()) answer = front.plain.answer(given);
    } else if (Slots slots; Assign(front, given, keywords, slots)) {
      answer = front.plain.answer(Arguments(slots).first(front.plain.parameters));
    }
    if (answer.is_valid()) return answer;
    return nb::steal(PyObject_Vectorcall(front.function, arguments, flagged, keywords));
  });
}

PyObject* Bound(PyObject* self, PyObject* instance, PyObject* /*type*/) {
  return instance == nullptr ? Py_NewRef(self) : PyMethod_New(self, instance);
}

PyObject* Describe(PyObject* self) { return PyObject_Repr(ToFront(self).function); }

// With these two, `inspect` and `help` see the function.
PyObject* ClassOf(PyObject* self, void* /*closure*/) {
  return PyObject_Type(ToFront(self).function);
}

PyObject* Attribute(PyObject* self, PyObject* name) {
  PyObject* own = PyObject_GenericGetAttr(self, name);
  if (own != nullptr || PyErr_ExceptionMatches(PyExc_AttributeError) == 0) return own;
  PyErr_Clear();
  return PyObject_GetAttr(ToFront(self).function, name);
}

void Forget(PyObject* self) {
  PyTypeObject* const type = Py_TYPE(self);
  PyObject_ClearWeakRefs(self);
  type->tp_free(self);
  Py_DECREF(type);
}

// Pickle and copy take it for a function, which is known by its name.
PyObject* Reduce(PyObject* self, PyObject* /*unused*/) {
  return PyObject_GetAttrString(self, "__qualname__");
}

PyTypeObject* NewFrontType() {
  static std::array members{
      PyMemberDef{"__vectorcalloffset__", T_PYSSIZET, offsetof(Front, call), READONLY, nullptr},
      PyMemberDef{"__dictoffset__", T_PYSSIZET, offsetof(Front, attributes), READONLY, nullptr},
      PyMemberDef{"__weaklistoffset__", T_PYSSIZET, offsetof(Front, weak_references), READONLY,
                  nullptr},
      PyMemberDef{}};
  static std::array properties{
      PyGetSetDef{"__dict__", PyObject_GenericGetDict, nullptr, nullptr, nullptr},
      PyGetSetDef{"__class__", ClassOf, nullptr, nullptr, nullptr}, PyGetSetDef{}};
  static std::array methods{PyMethodDef{"__reduce__", Reduce, METH_NOARGS, nullptr}, PyMethodDef{}};
  std::array slots{PyType_Slot{Py_tp_call, reinterpret_cast<void*>(PyVectorcall_Call)},
                   PyType_Slot{Py_tp_descr_get, reinterpret_cast<void*>(Bound)},
                   PyType_Slot{Py_tp_dealloc, reinterpret_cast<void*>(Forget)},
                   PyType_Slot{Py_tp_repr, reinterpret_cast<void*>(Describe)},
                   PyType_Slot{Py_tp_getattro, reinterpret_cast<void*>(Attribute)},
                   PyType_Slot{Py_tp_members, members.data()},
                   PyType_Slot{Py_tp_getset, properties.data()},
                   PyType_Slot{Py_tp_methods, methods.data()},
                   PyType_Slot{}};
  PyType_Spec spec{"arrayd._core.function", sizeof(Front), 0,
                   Py_TPFLAGS_HAVE_VECTORCALL | Py_TPFLAGS_METHOD_DESCRIPTOR |
                       Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION,
                   slots.data()};
  PyObject* type = PyType_FromSpec(&spec);
  if (type == nullptr) throw nb::python_error();
  return reinterpret_cast<PyTypeObject*>(type);
}

nb::object NewFront(H name, H function) {
  static PyTypeObject* const type = NewFrontType();
  const PlainCall plain = FindPlainCall(nb::cast<std::string_view>(name));
  const nb::object code = function.attr("__code__");
  const nb::tuple names(code.attr("co_varnames"));
  const nb::object given = function.attr("__defaults__");
  const nb::tuple defaults = given.is_none() ? nb::tuple() : nb::tuple(given);
  const auto positional = nb::cast<size_t>(code.attr("co_argcount"));
  const auto unnamed = nb::cast<size_t>(code.attr("co_posonlyargcount"));
  if (plain.parameters > positional) Raise(PyExc_TypeError, "the function has too few parameters");

  nb::object object = nb::steal(PyType_GenericAlloc(type, 0));
  if (!object.is_valid()) throw nb::python_error();
  Front& front = ToFront(object.ptr());
  front.call = Call;
  front.function = function.inc_ref().ptr();
  front.plain = plain;
  const size_t required = positional - defaults.size();
  for (size_t i = 0; i < plain.parameters; ++i) {
    if (i >= unnamed) front.keywords[i] = H(names[i]).inc_ref();
    if (i >= required) front.defaults[i] = H(defaults[i - required]).inc_ref();
  }
  const nb::object keyword_only = function.attr("__kwdefaults__");
  nb::dict named;
  if (!keyword_only.is_none()) named.update(keyword_only);
  nb::list later;
  for (size_t i = plain.parameters; i >= required && i < positional; ++i) {
    later.append(defaults[i - required]);
    if (i >= unnamed) named[names[i]] = defaults[i - required];
  }
  front.later_defaults = nb::tuple(later).release().ptr();
  front.named_defaults = named.release().ptr();
  return object;
}

}  // namespace

void BindFront(nb::module_& module) { Define(module, "front", NewFront); }

}  // namespace arrayd::python
