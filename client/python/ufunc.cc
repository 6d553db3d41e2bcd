// The native base of arrayd.ufunc. A call with at most `out=` costs no Python frame.
#include "client/python/ufunc.h"

#include <nanobind/stl/variant.h>

#include <algorithm>
#include <array>
#include <limits>
#include <string>
#include <vector>

#include "client/python/spellings.h"
#include "client/python/steps.h"
#include "client/src/array/access.h"
#include "client/src/array/places.h"

namespace arrayd::python {
namespace {

using Objects = std::span<const nb::handle>;

constexpr size_t kMaxOperands = 3;

// Only the loop that the other operands choose says what a huge integer means, so a small one asks
// in its place. The probe is dropped unread, and so is never computed.
Scalar StandInForHuge(const Ufunc& ufunc, std::span<const Operand> probe,
                      std::optional<DType> dtype, nb::handle huge) {
  const DType result = ufunc.call(probe, {}, {.dtype = dtype}).front().dtype();
  if (IsInexact(result)) return {ToScalar(huge, result), result};
  if (result != DType::bool_ || ufunc.name().starts_with("logical")) return ToScalar(huge);

  const auto* array = std::ranges::find_if(probe, &Operand::array)->array();
  if (array->dtype() == DType::bool_ || IsInexact(array->dtype())) {
    return ToScalar(huge, IsInexact(array->dtype()) ? std::optional(array->dtype()) : std::nullopt);
  }
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  return huge < nb::int_(0) ? -kInfinity : kInfinity;
}

// Calls `body` with `given` as operands, at least one of them an array. If none is ours yet, they
// go to the session of `target`, if that is valid.
template <class Body>
nb::object WithOperands(const Ufunc& ufunc, Objects given, const Array& target,
                        std::optional<DType> dtype, const Body& body) {
  std::array<nb::handle, kMaxOperands> storage;
  const std::span objects(storage.data(), given.size());
  std::ranges::copy(given, storage.begin());

  const Array* anchor = nullptr;
  for (const nb::handle object : objects) {
    const Array* array = AsArray(object);
    if (array != nullptr) anchor = anchor != nullptr ? &client::Leading(*anchor, *array) : array;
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
    if (IsHugeInteger(objects[i])) operands[i] = StandInForHuge(ufunc, operands, dtype, objects[i]);
  }
  return body(operands);
}

const Ufunc& ToUfunc(H object) {
  if (!nb::inst_check(object) || !nb::inst_ready(object)) {
    Raise(PyExc_TypeError, "the ufunc has not been initialised");
  }
  return *nb::inst_ptr<Ufunc>(object);
}

// The entries of a tuple that has one for each operand.
std::array<nb::handle, kMaxOperands> Entries(const Ufunc& ufunc, H tuple) {
  if (!PyTuple_Check(tuple.ptr()) || PyTuple_GET_SIZE(tuple.ptr()) != ufunc.arity()) {
    Raise(PyExc_TypeError,
          std::string(ufunc.name()) + " takes " + std::to_string(ufunc.arity()) + " operands");
  }
  std::array<nb::handle, kMaxOperands> entries;
  for (int i = 0; i < ufunc.arity(); ++i) entries[i] = PyTuple_GET_ITEM(tuple.ptr(), i);
  return entries;
}

// The `out` of a call that has no other keyword and no tuple for it. Otherwise null.
PyObject* PlainOut(PyObject* keywords) {
  if (keywords == nullptr || PyDict_GET_SIZE(keywords) == 0) return Py_None;
  if (PyDict_GET_SIZE(keywords) != 1) return nullptr;
  PyObject* out = PyDict_GetItemString(keywords, "out");
  return out == nullptr || PyTuple_Check(out) ? nullptr : out;
}

PyObject* Call(PyObject* self, PyObject* positional, PyObject* keywords) {
  return Slot([=] {
    const Ufunc& ufunc = ToUfunc(self);
    PyObject* out = PlainOut(keywords);
    const std::span given(reinterpret_cast<PyTupleObject*>(positional)->ob_item,
                          PyTuple_GET_SIZE(positional));
    const size_t arity = ufunc.arity();
    const bool ends_with_out =
        keywords == nullptr && given.size() == arity + 1 && IsArray(given.back());
    if (ends_with_out) out = given.back();
    if (out != nullptr && ufunc.result_count() == 1 && (ends_with_out || given.size() == arity)) {
      if (const std::optional<model::Op> op = client::Access::OpOf(ufunc)) {
        if (nb::object result = TryApply(*op, given.first(arity), out); result.is_valid())
          return result;
      }
      std::array<nb::handle, kMaxOperands> objects;
      std::ranges::copy(given.first(arity), objects.begin());
      return Apply(ufunc, Objects(objects).first(arity), out);
    }
    return nb::steal(PyObject_Call(nb::getattr(self, "_call").ptr(), positional, keywords));
  });
}

std::vector<Array> ToOuts(H outs) {
  std::vector<Array> arrays;
  for (const H out : outs) arrays.push_back(ToOut(out));
  return arrays;
}

// One result, or a tuple of two. There are as many `outs`.
nb::object WrapResults(H outs, std::vector<Array> results) {
  nb::list wrapped;
  for (size_t i = 0; i < results.size(); ++i) {
    wrapped.append(WrapOr(nb::object(outs[i]), std::move(results[i])));
  }
  return results.size() == 1 ? nb::object(wrapped[0]) : nb::tuple(wrapped);
}

nb::object CallWithOptions(H function, H operands, H outs, H dtype, H where) {
  const auto& ufunc = nb::cast<const Ufunc&>(function);
  const std::vector<Array> targets = ToOuts(outs);
  const UfuncOptions options{ToOptionalDType(dtype), ToOut(where)};
  const auto target = std::ranges::find_if(targets, &Array::valid);
  const client::RunsOn guard(target != targets.end() ? *target : Array());
  const auto objects = Entries(ufunc, operands);
  return WithOperands(ufunc, Objects(objects).first(ufunc.arity()),
                      target != targets.end() ? *target : options.where, options.dtype,
                      [&](std::span<const Operand> converted) {
                        return WrapResults(outs, ufunc.call(converted, targets, options));
                      });
}

nb::object Outer(H function, H a, H b, H outs, H dtype, H where) {
  return WrapResults(
      outs, nb::cast<const Ufunc&>(function).outer(ToArray(a), ToArray(b), ToOuts(outs),
                                                   {ToOptionalDType(dtype), ToOut(where)}));
}

ArrayObject Reduce(H function, H a, H axes, H dtype, H out, H keepdims, H initial, H where) {
  UfuncReduceOptions options{
      .keepdims = nb::cast<bool>(keepdims), .dtype = ToOptionalDType(dtype), .where = ToOut(where)};
  if (!initial.is_none()) {
    options.initial = ToScalar(initial, options.dtype.value_or(ToArray(a).dtype()));
  }
  return WrapOr(
      out, nb::cast<const Ufunc&>(function).reduce(ToArray(a), ToAxes(axes), options, ToOut(out)));
}

ArrayObject Accumulate(H function, H a, H axis, H dtype, H out) {
  return WrapOr(
      out, nb::cast<const Ufunc&>(function).accumulate(ToArray(a), nb::cast<std::int64_t>(axis),
                                                       ToOptionalDType(dtype), ToOut(out)));
}

std::variant<std::monostate, bool, std::int64_t, double> Identity(const Ufunc& ufunc) {
  const std::optional<Scalar> identity = ufunc.identity();
  if (!identity) return {};
  if (const auto* flag = std::get_if<bool>(&identity->value())) return *flag;
  if (const auto* whole = std::get_if<std::int64_t>(&identity->value())) return *whole;
  return std::get<double>(identity->value());
}

}  // namespace

nb::object Apply(const Ufunc& ufunc, Objects objects, nb::handle out) {
  const Array target = ToOut(out);
  const client::RunsOn guard(target);
  return WithOperands(ufunc, objects, target, {}, [&](std::span<const Operand> operands) {
    return WrapOr(out, target.valid() ? ufunc(operands, target) : ufunc(operands));
  });
}

void BindUfunc(nb::module_& module) {
  static const std::array kSlots{PyType_Slot{Py_tp_call, reinterpret_cast<void*>(Call)},
                                 PyType_Slot{0, nullptr}};
  nb::class_<Ufunc>(module, "ufunc", nb::type_slots(kSlots.data()))
      .def(nb::init<const char*>())
      .def_prop_ro("nin", &Ufunc::arity, "The number of operands.")
      .def_prop_ro("nout", &Ufunc::result_count, "The number of results.")
      .def_prop_ro("identity", Identity, "What `reduce` makes of no elements, or None.");
  Define(module, "ufunc_call", CallWithOptions);
  Define(module, "ufunc_outer", Outer);
  Define(module, "ufunc_reduce", Reduce);
  Define(module, "ufunc_accumulate", Accumulate);
  module.def("ufunc_names", [] {
    nb::typed<nb::list, nb::str> names;
    for (const Ufunc& ufunc : Ufunc::all()) {
      names.append(nb::str(ufunc.name().data(), ufunc.name().size()));
    }
    return names;
  });
}

}  // namespace arrayd::python
