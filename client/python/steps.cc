#include "client/python/steps.h"

#include <array>
#include <vector>

#include "client/python/instance.h"
#include "client/python/subscript.h"
#include "client/src/array/steps.h"

namespace arrayd::python {
namespace {

using client::ArrayState;
using client::Term;

constexpr size_t kMaxIndices = 8;

[[gnu::noinline]] bool ReadRarerNumber(PyObject* object, model::Scalar& number) {
  if (PyBool_Check(object)) {
    number.value = object == Py_True;
  } else if (PyComplex_CheckExact(object)) {
    number.value = std::complex(PyComplex_RealAsDouble(object), PyComplex_ImagAsDouble(object));
  } else {
    return ReadNumpyScalar(object, number);
  }
  return true;
}

// A number goes into `number`, which is new.
bool ToTerm(PyObject* object, Term& term, model::Scalar& number) {
  if (IsRecyclable(object)) {
    const Instance& instance = InstanceOf(object);
    term = instance.array.valid() ? Term(*client::Access::Glance("", instance.array))
                                  : Term(instance.known);
    return true;
  }
  term.number = &number;
  if (PyFloat_CheckExact(object)) {
    number.value.emplace<double>(PyFloat_AS_DOUBLE(object));
    return true;
  }
  if (!PyLong_CheckExact(object)) return ReadRarerNumber(object, number);
  int overflow = 0;
  number.value.emplace<std::int64_t>(PyLong_AsLongLongAndOverflow(object, &overflow));
  return overflow == 0;
}

// Null for a scalar, and for what is not ours.
const Array* PlainArray(PyObject* object) {
  return ThePackage().array_type.is(reinterpret_cast<PyObject*>(Py_TYPE(object)))
             ? &InstanceOf(object).array
             : nullptr;
}

// An integer that needs no wait.
bool ToPosition(PyObject* object, std::int64_t& position) {
  if (PyLong_CheckExact(object)) {
    int overflow = 0;
    position = PyLong_AsLongLongAndOverflow(object, &overflow);
    return overflow == 0;
  }
  if (PySlice_Check(object)) return false;
  Term term;
  model::Scalar number;
  if (!ToTerm(object, term, number)) return false;
  const auto* whole = std::get_if<std::int64_t>(&number.value);
  const std::optional<std::int64_t> known = whole != nullptr ? *whole : KnownPosition(term);
  position = known.value_or(0);
  return known.has_value();
}

std::span<PyObject* const> EntriesOf(PyObject* const& key) {
  if (!PyTuple_CheckExact(key)) return {&key, 1};
  return {reinterpret_cast<PyTupleObject*>(key)->ob_item,
          static_cast<size_t>(PyTuple_GET_SIZE(key))};
}

// Whether there is an integer for each axis, within its range.
bool PicksElement(const model::Layout& layout, std::span<PyObject* const> entries,
                  std::int64_t& offset) {
  if (entries.size() != layout.shape.size()) return false;
  offset = layout.offset;
  for (size_t axis = 0; axis < entries.size(); ++axis) {
    std::int64_t position = 0;
    if (!ToPosition(entries[axis], position)) return false;
    if (position < 0) position += layout.shape[axis];
    if (position < 0 || position >= layout.shape[axis]) return false;
    offset += position * layout.strides[axis];
  }
  return true;
}

// `view` is new.
bool PicksView(const model::Layout& layout, std::span<PyObject* const> entries,
               model::Layout& view) {
  if (entries.size() > kMaxIndices) return false;
  absl::InlinedVector<model::Index, kMaxIndices> indices;
  for (PyObject* entry : entries) {
    if (std::int64_t position = 0; PySlice_Check(entry)) {
      const Slice slice = ToSlice(entry);
      indices.emplace_back(model::Slice{slice.start, slice.stop, slice.step});
    } else if (entry == Py_None) {
      indices.emplace_back(model::NewAxis{});
    } else if (entry == Py_Ellipsis) {
      indices.emplace_back(model::Ellipsis{});
    } else if (ToPosition(entry, position)) {
      indices.emplace_back(position);
    } else {
      return false;
    }
  }
  return Sliced(layout, indices, view).ok();
}

}  // namespace

nb::object TryApply(model::Op op, std::span<PyObject* const> operands, PyObject* out) {
  std::array<Term, model::kMaxArity> all;
  std::array<model::Scalar, model::kMaxArity> numbers;
  bool has_ours = false;
  for (size_t i = 0; i < operands.size(); ++i) {
    if (!ToTerm(operands[i], all[i], numbers[i])) return {};
    has_ours |= all[i].home != nullptr;
  }
  if (!has_ours) return {};
  const std::span terms(all.data(), operands.size());
  if (out != nullptr && out != Py_None) {
    const Array* target = PlainArray(out);
    if (target == nullptr) return {};
    SendElementwise(op, terms, *target);
    return nb::borrow(out);
  }
  if (client::Known known; ComputeKnown(op, terms, known)) return WrapKnown(known);
  return Wrap(SendElementwise(op, terms));
}

nb::object TryUpdate(model::Op op, PyObject* a, PyObject* b) {
  return TryApply(op, std::array{a, b}, PlainArray(a) != nullptr ? a : nullptr);
}

nb::object TryList(PyObject* sequence) {
  const bool is_sequence = PyList_CheckExact(sequence) || PyTuple_CheckExact(sequence);
  if (!is_sequence || PySequence_Fast_GET_SIZE(sequence) == 0 ||
      !IsRecyclable(PySequence_Fast_GET_ITEM(sequence, 0)))
    return {};
  // Another thread may change a list during a wait.
  const nb::tuple items(nb::borrow(sequence));
  std::vector<Term> terms(items.size());
  for (size_t i = 0; i < terms.size(); ++i) {
    PyObject* item = PyTuple_GET_ITEM(items.ptr(), i);
    model::Scalar unused;
    if (!IsRecyclable(item) || PlainArray(item) != nullptr || !ToTerm(item, terms[i], unused))
      return {};
  }
  Array list = client::ListIfPlain(terms);
  return list.valid() ? Wrap(std::move(list)) : nb::object();
}

nb::object TryGetItem(PyObject* array, PyObject* key) {
  const Array* plain = PlainArray(array);
  if (plain == nullptr) return {};
  const Array& source = *plain;
  const ArrayState& state = *client::Access::State("slice", source);
  const std::span<PyObject* const> entries = EntriesOf(key);
  if (std::int64_t offset = 0; PicksElement(state.layout, entries, offset)) {
    if (client::Known known; ReadKnown(state, offset, known)) return WrapKnown(known);
    return Wrap(SendElementRead(state, offset));
  }
  if (model::Layout view; PicksView(state.layout, entries, view)) {
    return Wrap(client::ViewOf(source, std::move(view)));
  }
  const Array* list = PlainArray(key);
  Array taken = list != nullptr ? client::TakeIfPlain(source, *list) : Array();
  return taken.valid() ? Wrap(std::move(taken)) : nb::object();
}

bool TrySetItem(PyObject* array, PyObject* key, PyObject* value) {
  constexpr std::string_view kCaller = "copy_from";
  const Array* plain = PlainArray(array);
  Term term;
  model::Scalar number;
  if (plain == nullptr || !ToTerm(value, term, number)) return false;
  const ArrayState& state = client::WritableState("assign", *plain);
  const model::DType dtype = state.layout.dtype;
  const bool has_axes = term.array != nullptr && term.array->layout.rank() > 0;
  // See AsStored.
  const model::DType own = term.number != nullptr ? number.dtype.value_or(dtype) : term.dtype;
  if (own != dtype && !has_axes && KindOf(dtype) == model::Kind::kSigned &&
      !CanCastSafely(own, dtype))
    return false;

  const std::span<PyObject* const> entries = EntriesOf(key);
  model::Layout part{dtype};
  if (PicksElement(state.layout, entries, part.offset) ? has_axes
                                                       : !PicksView(state.layout, entries, part))
    return false;
  SendAssignment(kCaller, state, &part, term);
  return true;
}

}  // namespace arrayd::python
