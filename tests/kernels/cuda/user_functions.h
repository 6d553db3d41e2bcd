#pragma once

#include <map>
#include <memory>
#include <string>

#include "kernels/work/user_kernel.h"
#include "proto/ir/verifier.h"
#include "tests/kernels/device_fixture.h"

// Users' functions for the tests and the measurements of the CUDA back end.
namespace arrayd::kernels::cuda {

using VerifiedPtr = std::shared_ptr<const ir::Verified>;

// Of an int64 `n`: the sum of i * j for all j < i < n. It has no end if `n` is negative.
VerifiedPtr NestedSums();

// Of an int64 `n` and a whole int64 `table`: the sum of table[i] for all i < n.
VerifiedPtr SumOfFirst();

// Of int64s `n` and `turns`: it fails in turn `n` of its loop, counted from zero.
VerifiedPtr FailsAfter();

// By name, those that are the hardest to compile, with nearly so many statements. Each takes a
// float64 or the like, an int64, and a whole array.
std::map<std::string, VerifiedPtr> HardFunctions(int statements);

// A call whose int64 arguments are all `n`, and whose other arguments are zeros or empty. It has no
// limit on its steps.
class UniformCall {
 public:
  UniformCall(Device& device, VerifiedPtr function, int64_t points, int64_t n);

  absl::Status Run(Stream& stream) const { return stream.Run(work_); }
  // Makes the last parameter an array of `extent` elements, which all lie at `element`.
  void PassWhole(std::byte* element, int64_t extent) {
    work_.arguments.back() = {{element, {0}}, {extent}};
  }

  int64_t FirstResult(Stream& stream) const;
  uint64_t Fault(Stream& stream) const;

 private:
  const DeviceBuffer results_;
  const DeviceBuffer status_;
  UserKernel work_;
};

}  // namespace arrayd::kernels::cuda
