#pragma once

#include <memory>
#include <span>
#include <string>

#include "absl/container/inlined_vector.h"
#include "arrayd/array.h"
#include "arrayd/operand.h"
#include "client/src/kernel/value.h"

namespace arrayd::ir {
class Verified;
}  // namespace arrayd::ir

namespace arrayd::client::kernel {

// A user's kernel for one list of argument types. It belongs to no session, and any thread may
// call it.
struct Built {
  std::shared_ptr<const ir::Verified> verified;
  std::string bytes;  // As they go to the daemon.
};

ArgumentType TypeOf(const Operand& operand);

// There is an operand for each parameter, of the type that it was built for, and at least one is
// an array. A result without axes is a snapshot.
absl::InlinedVector<Array, 2> Call(const Built& kernel, std::span<const Operand> operands);

// One statement to a line.
std::string ToString(const Built& kernel);

}  // namespace arrayd::client::kernel
