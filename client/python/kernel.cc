// The native base of a user's kernel. A call that has been translated before costs no Python frame.
#include "client/python/kernel.h"

#include <algorithm>
#include <cstring>

#include "client/python/ufunc.h"
#include "client/src/array/places.h"
#include "client/src/kernel/call.h"

namespace arrayd::python {
namespace {

using client::kernel::ArgumentType;
using client::kernel::Built;

struct Kernel {};

// The fields of the package's Version, and of its guards.
enum VersionField : uint8_t { kBuilt, kGuards, kExtraOperands, kGivesTuple };
enum GuardField : uint8_t { kGetter, kGetterArguments, kExpected };

std::span<PyObject*> ItemsOf(H tuple) {
  if (!PyTuple_Check(tuple.ptr())) Raise(PyExc_TypeError, "expected a tuple");
  return {reinterpret_cast<PyTupleObject*>(tuple.ptr())->ob_item,
          static_cast<size_t>(PyTuple_GET_SIZE(tuple.ptr()))};
}

// Whether a kernel that was translated for `a` is right for `b`. So -0.0 is not 0.0, but NaN is
// NaN.
bool IsSame(H a, H b) {
  if (a.is(b)) return true;
  if (!a.type().is(b.type())) return false;
  if (PyTuple_Check(a.ptr())) return std::ranges::equal(ItemsOf(a), ItemsOf(b), IsSame);
  if (PyLong_Check(a.ptr()) || PyUnicode_Check(a.ptr()) || PyMethod_Check(a.ptr())) {
    return a.equal(b);
  }
  if (!IsNumber(a)) return false;
  const auto bytes = [](H number) {
    return std::visit(
        [](auto value) { return std::string(reinterpret_cast<const char*>(&value), sizeof value); },
        ToScalar(number).value());
  };
  return bytes(a) == bytes(b);
}

// Whether all that the translation read from outside the function is as it was.
bool IsCurrent(H version) {
  return std::ranges::all_of(ItemsOf(ItemsOf(version)[kGuards]), [](H guard) {
    const auto fields = ItemsOf(guard);
    const auto arguments = ItemsOf(fields[kGetterArguments]);
    const nb::object now = nb::steal(
        PyObject_Vectorcall(fields[kGetter], arguments.data(), arguments.size(), nullptr));
    if (now.is_valid()) return IsSame(now, fields[kExpected]);
    // Translating again meets the error, and says where.
    if (PyErr_ExceptionMatches(PyExc_Exception) == 0) throw nb::python_error();
    PyErr_Clear();
    return false;
  });
}

// The operands of one call. Host data goes where an operation on the arrays among them runs.
class Operands {
 public:
  void Add(std::span<PyObject* const> objects) {
    for (const H object : objects) {
      if (const Array* array = AsArray(object)) Follow(*array);
    }
    for (const H object : objects) {
      const Operand operand = arguments_.emplace_back(object, anchor_).operand();
      if (anchor_ == nullptr) anchor_ = operand.array();
      operands_.push_back(operand);
      if (!first_.is_valid()) first_ = object;
    }
  }

  std::span<const Operand> all() const { return operands_; }

  // The daemon needs an array. Whether a number is weak has been settled by now.
  void EnsureArray() {
    if (anchor_ != nullptr || operands_.empty()) return;
    uploaded_ = Upload(first_, nullptr);
    operands_[0] = ToArray(uploaded_);
  }

 private:
  void Follow(const Array& array) {
    anchor_ = anchor_ != nullptr ? &client::Leading(*anchor_, array) : &array;
  }

  const Array* anchor_ = nullptr;
  H first_;
  nb::object uploaded_;
  absl::InlinedVector<Argument, 8> arguments_;
  absl::InlinedVector<Operand, 8> operands_;
};

// Adds the arguments to `operands`.
nb::object FindVersion(H kernel, H positional, H keywords, Operands& operands) {
  static const H kVersions = PyUnicode_InternFromString("_versions");
  absl::InlinedVector<PyObject*, 8> given(ItemsOf(positional).begin(), ItemsOf(positional).end());
  nb::tuple names;
  if (keywords.is_valid() && PyDict_GET_SIZE(keywords.ptr()) > 0) {
    names = nb::tuple(keywords);
    for (const H name : names) given.push_back(PyDict_GetItem(keywords.ptr(), name.ptr()));
  }
  try {
    operands.Add(given);
  } catch (const std::exception&) {
    kernel.attr("_check_arguments")(positional,
                                    names.empty() ? nb::dict() : nb::borrow<nb::dict>(keywords));
    throw;
  }
  absl::InlinedVector<ArgumentType, 8> types;
  for (const Operand& operand : operands.all()) types.push_back(client::kernel::TypeOf(operand));

  static_assert(std::has_unique_object_representations_v<ArgumentType>);
  nb::object key = nb::bytes(types.data(), types.size() * sizeof(ArgumentType));
  if (!names.empty()) key = nb::make_tuple(key, names);
  const nb::object versions = nb::getattr(kernel, kVersions);
  nb::object version = nb::borrow(PyDict_GetItem(versions.ptr(), key.ptr()));
  if (version.is_valid() && IsCurrent(version)) return version;

  nb::list listed;
  for (const ArgumentType& type : types) listed.append(ArgumentType(type));
  version = kernel.attr("_translate")(listed, names);
  versions[key] = version;
  return version;
}

PyObject* Call(PyObject* self, PyObject* positional, PyObject* keywords) {
  return Slot([=]() -> nb::object {
    Operands operands;
    const nb::object version = FindVersion(self, positional, keywords, operands);
    const auto fields = ItemsOf(version);
    operands.Add(ItemsOf(fields[kExtraOperands]));
    operands.EnsureArray();
    auto results = client::kernel::Call(nb::cast<const Built&>(H(fields[kBuilt])), operands.all());
    if (fields[kGivesTuple] != Py_True) return Wrap(std::move(results[0]));
    return WrapAll(
        {std::make_move_iterator(results.begin()), std::make_move_iterator(results.end())});
  });
}

}  // namespace

void BindKernel(nb::module_& module) {
  static const std::array kSlots{PyType_Slot{Py_tp_call, reinterpret_cast<void*>(Call)},
                                 PyType_Slot{0, nullptr}};
  nb::class_<Kernel>(module, "Kernel", nb::type_slots(kSlots.data())).def(nb::init<>());
  module.def("kernel_version", [](H kernel, const nb::tuple& positional, const nb::dict& keywords) {
    Operands operands;
    return FindVersion(kernel, positional, keywords, operands);
  });
  module.def("is_same", IsSame, nb::arg().none(), nb::arg().none());
}

}  // namespace arrayd::python
