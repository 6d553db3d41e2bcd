#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "proto/ir/function.h"

namespace arrayd::ir {

// A function that is within the limits, well nested and well typed, and what checking it has shown.
// Only Verify makes one, and a back end runs nothing else.
class Verified {
 public:
  const Function& function() const { return function_; }
  // Equal only for functions that compute the same in the same way, whatever their labels.
  const std::string& key() const { return key_; }

  // For a statement that opens a scope, or a kElse: the position of that scope's kEnd.
  int end_of(int statement) const { return facts_[statement].end; }
  // For a kIf: the position of its kElse, or else of its kEnd.
  int else_of(int statement) const { return facts_[statement].otherwise; }
  // For a kElse, a kEnd or a kLeave: the position of the statement that opened its scope.
  int opener_of(int statement) const { return facts_[statement].opener; }

  // An element counts these steps as it begins each turn of a kLoop, and fails once its count is
  // over the call's limit. They cover both sides of each branch, but not the turns of inner loops.
  int64_t steps_of_turn(int loop) const { return facts_[loop].steps; }
  // What lies outside every loop, which is not counted.
  int64_t steps_outside_loops() const { return steps_outside_loops_; }

  bool has_loops() const { return has_loops_; }
  bool may_fail() const { return may_fail_; }

 private:
  friend class Verifier;

  struct Facts {
    int end = 0;
    int otherwise = 0;
    int opener = 0;
    int64_t steps = 0;
  };

  Verified() = default;

  Function function_;
  std::string key_;
  std::vector<Facts> facts_;
  int64_t steps_outside_loops_ = 0;
  bool has_loops_ = false;
  bool may_fail_ = false;
};

// Takes time in proportion to the function's size. Its enums must be in range, and nothing else.
absl::StatusOr<std::shared_ptr<const Verified>> Verify(Function function);

// About one for each simple instruction.
int StepsIn(const Function& function, const Statement& statement);

}  // namespace arrayd::ir
