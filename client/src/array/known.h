#pragma once

#include <span>

#include "client/src/array/access.h"

// Scalars whose values the client has. Exact operations on them run here, and the daemon gets them
// as numbers. No result depends on whether a scalar was known.
namespace arrayd::client {

// A known scalar, without the cost of an Array. A result has the home of one of its operands.
struct Known {
  const Home* home = nullptr;
  model::DType dtype = model::DType::kBool;
  model::Element element;
};

// An operand, which points to its parts. It is a number, an array, or a known scalar.
struct Term {
  explicit Term(const model::Scalar& number) : number(&number) {}
  explicit Term(const ArrayState& state)
      : home(&state), array(&state), element(state.known()), dtype(state.layout.dtype) {}
  explicit Term(const Known& known)
      : home(known.home), element(&known.element), dtype(known.dtype) {}
  Term() = default;

  const model::Scalar* number = nullptr;  // If set, nothing else is.
  const Home* home = nullptr;
  const ArrayState* array = nullptr;
  const model::Element* element = nullptr;
  model::DType dtype = model::DType::kBool;
};

// False unless all the operands are numbers or known, one at least is known, and every device is
// sure to give the same bits. Errors are left to the caller, too.
bool ComputeKnown(model::Op op, std::span<const Term> operands, Known& result);

// The same for elements of a dtype that `op` computes in. A lone operand comes twice.
bool ComputeExactly(model::Op op, model::DType loop, const model::Element& a,
                    const model::Element& b, model::Element& result);

// What a known integer means in a subscript.
std::optional<int64_t> KnownPosition(const Term& term);

// A snapshot that the daemon has not heard of.
Array ToSnapshot(const Home& home, model::DType dtype, const model::Element& element);

// A snapshot's element has arrived.
void Remember(const ArrayState& state, std::span<const std::byte> element);

}  // namespace arrayd::client
