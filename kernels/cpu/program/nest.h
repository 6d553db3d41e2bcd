#pragma once

#include <cstddef>
#include <memory>
#include <optional>

#include "kernels/arguments.h"
#include "kernels/cpu/compiled/machine_code.h"
#include "kernels/cpu/program/evaluator.h"
#include "kernels/cpu/program/schedule.h"
#include "kernels/cpu/runtime/tiling.h"

namespace arrayd::kernels::cpu {

// Runs boxes through a program's machine code, in place of an Evaluator. Any number of threads may
// use it at once. It must not outlive its arguments.
class Nest {
 public:
  // Nothing if the run is better interpreted, or has to be.
  static std::optional<Nest> For(const Schedule& schedule, const Arguments& arguments,
                                 const Traversal& traversal);

  // Computes and stores a box. A fold's values go to `values` instead, in row-major order.
  void Run(const Box& box, std::byte* values = nullptr) const;

 private:
  Nest(const Schedule& schedule, const Arguments& arguments)
      : schedule_(&schedule), arguments_(&arguments) {}

  void RunPlanes(const Box& box, const model::Dims& start, std::byte* values) const;

  const Schedule* schedule_;
  const Arguments* arguments_;
  std::shared_ptr<const MachineCode> code_;
  // The axes of the code's three loops, each -1 if tiles span too few.
  int plane_axis_ = -1;
  int row_axis_ = -1;
  int column_axis_ = -1;
};

}  // namespace arrayd::kernels::cpu
