#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "kernels/arguments.h"
#include "kernels/cpu/program/schedule.h"
#include "kernels/cpu/runtime/kernel.h"

namespace arrayd::kernels::cpu {

// A kernel that waits in a stream's queue.
struct Launched {
  std::shared_ptr<const Schedule> schedule;
  Arguments arguments;
};

// Consecutive elementwise kernels in which no row, an index of the first axis, touches what another
// row writes. A few rows at a time then go through all of them while they are in the cache, which
// is what successive updates in place need, and above all a loop over an array's columns. The bits
// are those of running each kernel whole, in order.
class Series {
 public:
  // Takes the kernel, or else leaves it as it is. A series that has refused one is complete.
  bool Add(Launched& kernel);

  size_t size() const { return kernels_.size(); }
  Effort effort() const { return effort_; }

  void Run(const Crew& crew);

 private:
  // Memory that kernels touch: `low` up to `high` in the first row, and so on at each stride.
  struct Region {
    intptr_t low;
    intptr_t high;
    int64_t stride;
    bool written;
  };

  bool Overlap(const Region& a, const Region& b) const;
  static bool SharesRows(const Region& a, const Region& b);
  // Whether rows are still independent with it.
  bool Touch(const Region& region);
  int64_t RowsPerBand(int seats) const;

  std::vector<Launched> kernels_;
  std::vector<Region> regions_;
  int64_t rows_ = 0;
  int64_t row_points_ = 0;  // The most in any kernel.
  Effort effort_ = 0;
};

}  // namespace arrayd::kernels::cpu
