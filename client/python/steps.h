#pragma once

#include <span>

#include "client/python/convert.h"
#include "proto/model/op_table.h"

// The steps that loops are made of, for plain arguments: our own arrays and scalars, numbers, and
// subscripts of integers and slices. Each gives no object, or false, if the general way is needed.
namespace arrayd::python {

// There are as many operands as `op` takes. `out` is null or None, or else takes the result.
nb::object TryApply(model::Op op, std::span<PyObject* const> operands, PyObject* out = nullptr);
// `a op= b`, which rebinds a scalar.
nb::object TryUpdate(model::Op op, PyObject* a, PyObject* b);

// `asarray` of a list or tuple of scalars that have one dtype and lie together.
nb::object TryList(PyObject* sequence);

nb::object TryGetItem(PyObject* array, PyObject* key);
bool TrySetItem(PyObject* array, PyObject* key, PyObject* value);

}  // namespace arrayd::python
