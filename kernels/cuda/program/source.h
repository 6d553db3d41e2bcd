#pragma once

#include <span>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "kernels/arguments.h"
#include "kernels/cuda/program/signature.h"
#include "kernels/cuda/program/variant.h"

namespace arrayd::kernels::cuda {

// The function that every generated source defines.
inline constexpr const char* kKernelName = "Kernel";

// The dtype's name in proto/scalar.
std::string_view TypeName(model::DType dtype);

// CUDA C++ that puts the program's body into the skeleton of the variant's family.
std::string GenerateSource(const Program& program, const Variant& variant);

// The parts of a source.

// The type in which an element is loaded.
std::string_view ReadAs(model::DType dtype);

// One of skeleton/access.cuh.
std::string_view AccessOf(const Variant& variant, int operand);

// One of skeleton/partial.cuh.
std::string FolderOf(const Program& program);

// The definitions that skeleton/space.cuh needs.
std::string PreambleOf(const Signature& signature, const Variant& variant);

// Whether a kernel of so many instructions repeats its long functions, or else calls them.
bool InlinesAll(int instructions);

// The expression for a step that applies an op.
std::string CallOf(const Step& step, bool inlines_all, std::span<const std::string> inputs);
std::string OutOfLineCallOf(model::Op op, std::span<const std::string> inputs);

// The expression for a loaded operand's element.
using ElementOf = absl::FunctionRef<std::string(int operand)>;

// Defines v0, v1 and so on as the values of the steps.
std::string StatementsOf(const Program& program, bool inlines_all, ElementOf element_of,
                         int first_scalar = 0);

}  // namespace arrayd::kernels::cuda
