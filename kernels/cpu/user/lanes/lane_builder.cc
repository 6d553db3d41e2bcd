#include "kernels/cpu/user/lanes/lane_builder.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "kernels/cpu/loops/op_loops.h"
#include "kernels/cpu/user/lanes/pruning.h"

namespace arrayd::kernels::cpu::user {
namespace {

using model::DType;
using model::Op;
using Kind = Instruction::Kind;
using Reach = Value::Reach;

// Few computations are repeated from further back.
constexpr size_t kMostRemembered = 800;

Instruction Move(ValueId value, DType dtype) {
  return {
      .kind = Kind::kMove, .in = {value, kNoValue, kNoValue}, .loop = FindCastLoop(dtype, dtype)};
}

}  // namespace

uint64_t HeldBits(const std::byte* stored, DType dtype) {
  const auto read = [&]<class T>(T value) {
    std::memcpy(&value, stored, sizeof(value));
    return static_cast<uint64_t>(value);  // NOLINT(bugprone-signed-char-misuse): a number.
  };
  // clang-format off
  switch (dtype) {
    case DType::kBool:   return read(uint8_t{}) != 0 ? ~uint64_t{0} : 0;
    case DType::kInt8:   return read(int8_t{});
    case DType::kUInt8:  return read(uint8_t{});
    case DType::kInt16:  return read(int16_t{});
    case DType::kUInt16: return read(uint16_t{});
    case DType::kInt32:  return read(int32_t{});
    default:             return model::SizeOf(dtype) == 4 ? read(uint32_t{}) : read(uint64_t{});
  }
  // clang-format on
}

ValueId LaneBuilder::AddValue(const Value& value, const Facts& facts) {
  code_.values.push_back(value);
  facts_.push_back(facts);
  return static_cast<ValueId>(code_.values.size()) - 1;
}

Reach LaneBuilder::UniformReach(DType dtype) const {
  return target_ == Form::Target::kLoops || IsFloat(dtype) ? Reach::kShared : Reach::kScalar;
}

int LaneBuilder::size() const {
  size_t count = 0;
  for (const std::vector<Instruction>& body : bodies_) count += body.size();
  return static_cast<int>(count);
}

int LaneBuilder::NewStream(const ElementStream& stream) {
  code_.streams.push_back(stream);
  return static_cast<int>(code_.streams.size()) - 1;
}

void LaneBuilder::Add(const Instruction& instruction) {
  if (instruction.kind == Kind::kLoop) bodies_.emplace_back();
  bodies_.back().push_back(instruction);
  if (instruction.kind == Kind::kRepeat) CloseBody();
  if (instruction.kind == Kind::kLabel || instruction.kind == Kind::kLoop) since_last_label_ = {};
}

void LaneBuilder::CloseBody() {
  std::vector<Instruction>& outer = bodies_[depth() - 1];
  outer.insert(outer.end(), bodies_.back().begin(), bodies_.back().end());
  bodies_.pop_back();
}

ValueId LaneBuilder::NewVariable(DType dtype, bool is_varying) {
  return AddValue({dtype, is_varying ? Reach::kVarying : UniformReach(dtype)},
                  {.depth = INT32_MAX, .is_variable = true});
}

void LaneBuilder::Assign(ValueId variable, ValueId value) {
  if ((*this)[variable].is_varying() && !(*this)[value].is_varying()) {
    value = WithReach(value, Reach::kShared);
  }
  bodies_.back().push_back(Move(value, (*this)[variable].dtype));
  bodies_.back().back().target = variable;
  ++facts_[variable].assignments;
}

ValueId LaneBuilder::Snapshot(ValueId value) {
  if (!facts_[value].is_variable) return value;
  const Value copy = (*this)[value];
  return Emit(Move(value, copy.dtype), copy, depth());
}

int LaneBuilder::InputNumber(const Input& input) {
  const auto [entry, is_new] = input_numbers_.try_emplace(input, code_.inputs.size());
  if (is_new) code_.inputs.push_back(input);
  return entry->second;
}

ValueId LaneBuilder::Take(const Input& input) {
  const ValueId value = Emit({.kind = Kind::kInput, .number = InputNumber(input)},
                             {input.dtype, UniformReach(input.dtype)}, 0);
  if (input.kind == Input::Kind::kConstant) facts_[value].constant = input.bits;
  return value;
}

ValueId LaneBuilder::Constant(DType dtype, uint64_t bits) {
  return Take({.kind = Input::Kind::kConstant, .dtype = dtype, .bits = bits});
}

ValueId LaneBuilder::Number(DType dtype, double number) {
  if (dtype == DType::kFloat64) return Constant(dtype, std::bit_cast<uint64_t>(number));
  if (dtype == DType::kFloat32) {
    return Constant(dtype, std::bit_cast<uint32_t>(static_cast<float>(number)));
  }
  return Constant(dtype, static_cast<int64_t>(dtype == DType::kBool ? -number : number));
}

ValueId LaneBuilder::Apply(Op op, DType dtype, ValueId a, ValueId b, ValueId c) {
  return Compute({.kind = Kind::kApply,
                  .op = op,
                  .dtype = dtype,
                  .in = {a, b, c},
                  .loop = FindOpLoop(op, dtype).loop},
                 {model::ResultType(op, dtype)});
}

ValueId LaneBuilder::ApplyToBits(Op op, ValueId a, ValueId b) {
  const DType dtype = (*this)[a].dtype;
  const DType word = model::SizeOf(dtype) == 8 ? DType::kUInt64 : DType::kUInt32;
  return Compute({.kind = Kind::kApply,
                  .op = op,
                  .dtype = word,
                  .in = {a, b, kNoValue},
                  .loop = FindVectorLoop(op, word)},
                 {dtype});
}

ValueId LaneBuilder::Where(ValueId condition, ValueId a, ValueId b) {
  const DType dtype = (*this)[b].dtype;
  if (dtype != DType::kBool) return Apply(Op::kWhere, dtype, condition, a, b);
  const ValueId chosen = Apply(Op::kBitwiseAnd, dtype, a, condition);
  return Apply(Op::kBitwiseOr, dtype, chosen, Apply(Op::kGreater, dtype, b, condition));
}

ValueId LaneBuilder::Cast(ValueId x, DType from, DType to) {
  return Compute({.kind = Kind::kCast,
                  .dtype = from,
                  .in = {x, kNoValue, kNoValue},
                  .loop = FindCastLoop(from, to)},
                 {to});
}

bool LaneBuilder::SuitsGeneralRegisters(const Instruction& instruction, DType result) const {
  if (IsFloat(result) || instruction.kind == Kind::kCall) return false;
  if (instruction.op != Op::kBitwiseLeftShift && instruction.op != Op::kBitwiseRightShift) {
    return true;
  }
  // Only a vector's shifts take any count.
  return std::cmp_less(ConstantOf(instruction.in[1]).value_or(UINT64_MAX), BitsIn(result));
}

ValueId LaneBuilder::Compute(Instruction instruction, Value result) {
  result.reach = SuitsGeneralRegisters(instruction, result.dtype) ? Reach::kScalar : Reach::kShared;
  for (const ValueId input : instruction.in) {
    if (input != kNoValue) result.reach = std::max(result.reach, (*this)[input].reach);
  }
  for (ValueId& input : instruction.in) {
    if (input != kNoValue && result.reach != Reach::kScalar &&
        (*this)[input].reach == Reach::kScalar) {
      input = WithReach(input, Reach::kShared);
    }
  }
  return Emit(instruction, result, DepthOfInputs(instruction));
}

ValueId LaneBuilder::ComputeHere(const Instruction& instruction, DType dtype, bool is_varying) {
  return Emit(instruction, {dtype, is_varying ? Reach::kVarying : UniformReach(dtype)}, depth());
}

ValueId LaneBuilder::WithReach(ValueId value, Reach reach) {
  const Value source = (*this)[value];
  if (source.reach == reach) return value;
  if (source.reach == Reach::kScalar && reach == Reach::kVarying) {
    value = WithReach(value, Reach::kShared);
  }
  const Instruction move = Move(value, source.dtype);
  return Emit(move, {source.dtype, reach}, DepthOfInputs(move));
}

int LaneBuilder::DepthOfInputs(const Instruction& instruction) const {
  int deepest = 0;
  for (const ValueId input : instruction.in) {
    if (input != kNoValue) deepest = std::max(deepest, facts_[input].depth);
  }
  return std::min(deepest, depth());
}

ValueId LaneBuilder::Emit(Instruction instruction, const Value& result, int depth) {
  std::array<std::pair<ValueId, int>, model::kMaxArity> inputs;
  std::ranges::transform(instruction.in, inputs.begin(), [&](ValueId input) {
    return std::pair(input, input == kNoValue ? 0 : facts_[input].assignments);
  });
  if (since_last_label_.size() == kMostRemembered) since_last_label_.clear();
  // A check that has passed would pass again, whichever statement it is for.
  const int number = instruction.kind == Kind::kIndex ? 0 : instruction.number;
  const auto [entry, is_new] =
      (depth == 0 ? invariants_ : since_last_label_)
          .try_emplace({instruction.kind, instruction.op, instruction.dtype, number,
                        reinterpret_cast<uintptr_t>(instruction.loop), result.dtype, result.reach,
                        inputs});
  if (!is_new) return entry->second;
  instruction.target = entry->second = AddValue(result, {.depth = depth});
  bodies_[depth].push_back(instruction);
  return instruction.target;
}

LaneCode LaneBuilder::Finish() && {
  const int elements = NewLabel();
  bodies_[0].push_back({.kind = Kind::kBegin, .number = elements});
  bodies_[kElementDepth].push_back({.kind = Kind::kNext, .number = elements});
  CloseBody();
  code_.instructions = std::move(bodies_[0]);
  Prune(code_);
  return std::move(code_);
}

}  // namespace arrayd::kernels::cpu::user
