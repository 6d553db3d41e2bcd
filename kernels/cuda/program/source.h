#pragma once

#include <string>
#include <string_view>

#include "kernels/arguments.h"
#include "kernels/cuda/program/variant.h"

namespace arrayd::kernels::cuda {

// The function that every generated source defines.
inline constexpr const char* kKernelName = "Kernel";

// The dtype's name in proto/scalar.
std::string_view TypeName(model::DType dtype);

// CUDA C++ that puts the program's body into the skeleton of the variant's family.
std::string GenerateSource(const Program& program, const Variant& variant);

}  // namespace arrayd::kernels::cuda
