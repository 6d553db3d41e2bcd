#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/arguments.h"

// The fused kernels by which the back end's speed is judged.
namespace arrayd::kernels::cuda {

struct Workload {
  struct Buffer {
    model::DType dtype;
    int64_t bytes;
  };

  std::string name;
  Program program;
  Arguments arguments;          // Its operands have no addresses yet.
  std::vector<Buffer> buffers;  // One for each operand, which fills it. The last is stored.

  Arguments At(std::span<std::byte* const> addresses) const;

  // What a kernel cannot avoid moving.
  int64_t bytes() const;
};

// Each covers side * side points, or nearly; `side` is a multiple of 64.
std::vector<Workload> Workloads(int64_t side);

Workload WorkloadNamed(std::string_view name, int64_t side);

// Floats between 0.5 and 1.5.
std::vector<std::byte> RandomContents(const Workload::Buffer& buffer, int seed);

}  // namespace arrayd::kernels::cuda
