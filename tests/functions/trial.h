#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "kernels/device.h"
#include "proto/ir/verifier.h"
#include "tests/functions/interpreter.h"

namespace arrayd::kernels {

// One call of a user's kernel, on a device and by the reference.
class FunctionTrial {
 public:
  struct Outcome {
    std::vector<std::vector<std::byte>> results;
    uint64_t fault = 0;
  };

  // The seed picks the arguments: scalars, and arrays that are dense, broadcast, strided or
  // reversed.
  FunctionTrial(std::shared_ptr<const ir::Verified> function, reference::Shape shape,
                uint64_t seed);

  // In place of that pick. Unless the parameter is whole, `values` broadcast to the shape.
  void Pass(int parameter, const reference::Array& values);

  int64_t most_steps = 20'000;

  // Throws if the device reports an error. `run`, if there is one, takes the place of the device's
  // stream.
  Outcome Run(Device& device, const std::function<void(const UserKernel&)>& run = {}) const;
  // Empty if the results and the status word are right; otherwise what went wrong.
  [[nodiscard]] std::string Check(const Outcome& outcome) const;

  std::vector<reference::ElementRun> Expected(const ir::Function& function) const;

 private:
  // How an argument lies in memory, in elements along its last axis. Zero makes it a scalar.
  struct Passed {
    reference::Array values;
    int64_t step = 1;
  };

  const ir::Function& function() const { return function_->function(); }

  std::shared_ptr<const ir::Verified> function_;
  reference::Shape shape_;
  std::vector<Passed> passed_;
};

}  // namespace arrayd::kernels
