#pragma once

#include <span>

#include "client/src/array/known.h"
#include "proto/model/views.h"

// The operations that loops are made of, sent without copying or allocating anything but a result.
// The public functions and the language bindings share them.
namespace arrayd::client {

// A number is converted into `storage`.
Term ToTerm(std::string_view caller, const Operand& operand, model::Scalar& storage);

// There are as many operands as `op` takes. The result of the first is a snapshot if NumPy's is a
// scalar; the second writes to `array`.
Array SendElementwise(model::Op op, std::span<const Term> operands);
void SendElementwise(model::Op op, std::span<const Term> operands, const Array& array);

// Copies `value` to `part`, which is a view of the writable `target`; if null, to all of that.
void SendAssignment(std::string_view caller, const ArrayState& target, const model::Layout* part,
                    const Term& value);

// The element of `source` at `offset` in its buffer: from a kept page, and else as a new snapshot.
bool ReadKnown(const ArrayState& source, int64_t offset, Known& element);
Array SendElementRead(const ArrayState& source, int64_t offset);

// These give no array unless the operands are plain: vectors and matrices of one dtype, and one
// list of integers that picks from a vector.
Array MultiplyIfPlain(const Array& a, const Array& b);
Array TakeIfPlain(const Array& source, const Array& indices);
// Likewise a vector of some scalars, which have one dtype and lie together.
Array ListIfPlain(std::span<const Term> scalars);

}  // namespace arrayd::client
