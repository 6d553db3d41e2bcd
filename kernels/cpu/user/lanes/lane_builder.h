#pragma once

#include <array>
#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "kernels/cpu/user/lanes/lane_code.h"

namespace arrayd::kernels::cpu::user {

// Adds instructions to lane code. It gives each new value the least reach that its inputs allow,
// computes it outside every loop that it does not depend on, and reuses what it has computed.
class LaneBuilder {
 public:
  explicit LaneBuilder(Form::Target target) : target_(target), bodies_(kElementDepth + 1) {}

  Form::Target target() const { return target_; }
  const Value& operator[](ValueId value) const { return code_.values[value]; }
  std::optional<uint64_t> ConstantOf(ValueId value) const { return facts_[value].constant; }

  // How many instructions there are so far.
  int size() const;

  int NewLabel() { return code_.labels++; }
  int NewStream(const ElementStream& stream);
  // One that has no target.
  void Add(const Instruction& instruction);

  // Only these values can be assigned.
  ValueId NewVariable(model::DType dtype, bool is_varying);
  void Assign(ValueId variable, ValueId value);
  // What `value` holds now, whatever is assigned later.
  ValueId Snapshot(ValueId value);

  int InputNumber(const Input& input);
  ValueId Take(const Input& input);
  ValueId Constant(model::DType dtype, uint64_t bits);
  // Of a held dtype that holds it exactly.
  ValueId Number(model::DType dtype, double number);

  // `op` must be one that machine code has instructions for.
  ValueId Apply(model::Op op, model::DType dtype, ValueId a, ValueId b = kNoValue,
                ValueId c = kNoValue);
  // Gives `a`'s dtype to a bitwise op that works on unsigned integers of its size.
  ValueId ApplyToBits(model::Op op, ValueId a, ValueId b);
  ValueId Where(ValueId condition, ValueId a, ValueId b);
  ValueId Cast(ValueId x, model::DType from, model::DType to);
  // Gives the instruction its target.
  ValueId Compute(Instruction instruction, Value result);
  // The same for one that must stay behind the checks before it, and takes its inputs as they are.
  ValueId ComputeHere(const Instruction& instruction, model::DType dtype, bool is_varying);

  // The same value with that reach, which is kVarying if its own is.
  ValueId WithReach(ValueId value, Value::Reach reach);
  Value::Reach UniformReach(model::DType dtype) const;

  LaneCode Finish() &&;

 private:
  // Depths count loops, of which the outermost is over the elements.
  static constexpr int kElementDepth = 1;

  struct Facts {
    int depth = 0;
    bool is_variable = false;
    int assignments = 0;
    std::optional<uint64_t> constant;
  };
  // Inputs go with their numbers of assignments.
  using Computation =
      std::tuple<Instruction::Kind, model::Op, model::DType, int, uintptr_t, model::DType,
                 Value::Reach, std::array<std::pair<ValueId, int>, model::kMaxArity>>;

  int depth() const { return static_cast<int>(bodies_.size()) - 1; }
  int DepthOfInputs(const Instruction& instruction) const;
  bool SuitsGeneralRegisters(const Instruction& instruction, model::DType result) const;
  ValueId Emit(Instruction instruction, const Value& result, int depth);
  ValueId AddValue(const Value& value, const Facts& facts);
  void CloseBody();

  Form::Target target_;
  LaneCode code_;
  std::vector<Facts> facts_;                      // For each value.
  std::vector<std::vector<Instruction>> bodies_;  // For each depth that is open.
  std::map<Input, int> input_numbers_;
  absl::flat_hash_map<Computation, ValueId> invariants_;
  absl::flat_hash_map<Computation, ValueId> since_last_label_;
};

}  // namespace arrayd::kernels::cpu::user
