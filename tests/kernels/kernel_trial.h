#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "kernels/device.h"
#include "tests/kernels/device_fixture.h"
#include "tests/reference/array.h"
#include "tests/reference/reduce.h"

namespace arrayd::kernels {

// How an operand lies in its buffer. The default is dense, row-major and aligned.
struct Placement {
  bool transposed = false;   // Reverses the nesting.
  std::vector<int> nesting;  // The axes from outermost to innermost in memory.
  int64_t inner_step = 1;    // In elements, along the innermost axis.
  bool flip_outer = false;   // Every other axis runs backwards.
  // These two count multiples of the dtype's alignment.
  int64_t padding = 0;  // Between the end of each axis and its next start.
  int64_t skew = 0;     // From an address aligned for any vector.
};

// The reference's name for a fold, and the dtype that makes it accumulate as the fold does.
reference::Reduction AsReduction(Fold fold, model::DType dtype);

// Builds a program and its arguments one step at a time, works out with the reference what they
// must give, and runs them. The methods that add a step return its number.
class KernelTrial {
 public:
  explicit KernelTrial(reference::Shape shape);

  // `values` broadcast to the shape, by strides of zero.
  int Load(const reference::Array& values, const Placement& placement = {});
  int Scalar(const reference::Value& value);
  int Position(const model::Dims& strides);
  int Cast(int step, model::DType dtype);
  int Apply(model::Op op, const std::vector<int>& steps);

  void Store(int step, const Placement& placement = {});
  void StoreOver(int step, int load);
  void StoreFold(Fold fold, int step, int reduced_rank, bool fold_is_inner,
                 const Placement& placement = {});

  // Empty if every store is right and no other byte has changed; otherwise what went wrong.
  [[nodiscard]] std::string Run(Device& device = TestDevice());

  // After Run, what a store wrote, in row-major order.
  const std::vector<std::byte>& stored(int store = 0) const { return outputs_[store].actual; }

  const Program& program() const { return program_; }
  int operands() const { return static_cast<int>(regions_.size()); }

 private:
  // Where an operand's elements are.
  struct Region {
    std::optional<int> buffer;
    int64_t first = 0;
    reference::Shape strides;
  };
  struct Output {
    reference::Array expected;
    std::vector<std::byte> actual;
  };

  int AddStep(const Step& step, reference::Array values);
  uint16_t AddRegion(model::DType dtype, const reference::Shape& shape, const Placement& placement);
  void AddStore(int step, uint16_t operand, reference::Array expected);
  std::vector<std::vector<std::byte>> Execute(Device& device) const;
  std::string CheckStore(size_t index, std::vector<std::vector<std::byte>>& after);

  reference::Shape shape_;
  Program program_;
  Arguments arguments_;                   // Without its operands, which need addresses.
  std::vector<reference::Array> values_;  // Of each step.
  std::vector<Region> regions_;           // Of each operand.
  std::vector<Output> outputs_;           // Of each store.
  std::vector<std::vector<std::byte>> buffers_;
};

}  // namespace arrayd::kernels
