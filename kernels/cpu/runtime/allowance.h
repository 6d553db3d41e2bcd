#pragma once

#include <cstdint>

#include "kernels/cpu/runtime/kernel.h"

namespace arrayd::kernels::cpu {

// Leave for a kernel to hold working memory from one of its tasks to the next. What a task holds is
// bounded by the seats, but any number of streams can be in the middle of a kernel. So a share's
// kernels wait for each other while they hold more than kMostBytes together.
class Allowance {
 public:
  static constexpr int64_t kMostBytes = 32 << 20;

  // Never waits in a crew without a pool, in a thread that has leave already, or once the crew is
  // cancelled. A crew with a pool must not be in a task.
  Allowance(const Crew& crew, int64_t bytes);
  Allowance(const Allowance&) = delete;
  Allowance& operator=(const Allowance&) = delete;
  ~Allowance();

 private:
  const Share& share_;
  const int64_t bytes_;  // Zero if they are not counted.
};

}  // namespace arrayd::kernels::cpu
