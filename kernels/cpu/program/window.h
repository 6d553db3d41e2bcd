#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/arguments.h"
#include "kernels/cpu/loops/loops.h"
#include "kernels/cpu/runtime/tiling.h"

namespace arrayd::kernels::cpu {

// How one operand looks through the tiles of a run. A register holds a box in row-major order.
class Window {
 public:
  enum class Pattern : uint8_t {
    kDense,    // A box lies in memory as it does in a register.
    kUniform,  // A box is one element.
    kStrided,
  };

  // No box is larger than `tile`. The operand outlives the window.
  Window(const Operand& operand, int element_size, const MoveLoops& moves, const model::Dims& shape,
         const model::Dims& tile);

  Pattern pattern() const { return pattern_; }
  int element_size() const { return size_; }
  int64_t Offset(const Box& box) const { return box.Offset(operand_->strides); }
  std::byte* Address(const Box& box) const { return operand_->data + Offset(box); }

  // These two may overrun the register.
  void Gather(const Box& box, std::byte* reg) const;
  // For an operand of a kPosition step.
  void Enumerate(const Box& box, std::byte* reg) const;

  void Scatter(const Box& box, const std::byte* reg, bool past_caches) const;

 private:
  // Calls visit(register plane, operand's offset, row stride, column stride, rows, columns).
  template <class Visitor>
  void ForEachPlane(const Box& box, std::byte* reg, Visitor visit) const;

  const Operand* operand_;
  const MoveLoops* moves_;
  int size_;
  Pattern pattern_;
  // A box moves as planes over these two axes, each -1 if tiles span too few.
  int row_axis_ = -1;
  int column_axis_ = -1;
  bool has_more_axes_ = false;
};

}  // namespace arrayd::kernels::cpu
