#include "kernels/cpu/user/machine/register_plan.h"

#include <algorithm>
#include <map>
#include <utility>

#include "kernels/cpu/user/lanes/lifetimes.h"

namespace arrayd::kernels::cpu::user {
namespace {

using Kind = Instruction::Kind;
using Life = Lifetimes::Life;
using Step = RegisterPlan::Step;

// Enough to cover the latency of arithmetic. More would not fit the registers.
constexpr int kPieces = 4;
// Values lie in memory during a call anyway, and more elements spread its cost.
constexpr int kPiecesWithCalls = 8;
// Longer code has independent work of its own, and would outgrow the instruction cache.
constexpr int kMostUnrolledSteps = 4000;
// One piece goes through so many instructions before the next, and so they share temporaries. The
// processor looks far enough ahead to overlap them.
constexpr size_t kLongestRun = 48;

bool Varies(const LaneCode& code, const Instruction& instruction) {
  const ValueId value = instruction.target != kNoValue ? instruction.target : instruction.in[0];
  return value != kNoValue && code.values[value].is_varying();
}

bool TakesAllPieces(const Instruction& instruction) {
  return instruction.kind == Kind::kCall || instruction.kind >= Kind::kTurn;
}

std::vector<Step> OrderSteps(const LaneCode& code, int pieces) {
  std::vector<Step> steps;
  std::vector<int> run;
  const auto end_run = [&] {
    for (int piece = 0; piece < pieces; ++piece) {
      for (const int instruction : run) steps.push_back({instruction, piece});
    }
    run.clear();
  };
  for (int i = 0; i < std::ssize(code.instructions); ++i) {
    const Instruction& instruction = code.instructions[i];
    const auto must_precede = [&](int position) {
      const Instruction& earlier = code.instructions[position];
      if (earlier.kind == Kind::kFail && !instruction.is_pure()) return true;
      return instruction.target != kNoValue &&
             std::ranges::count(earlier.in, instruction.target) > 0;
    };
    if (!TakesAllPieces(instruction) && Varies(code, instruction)) {
      run.push_back(i);
      if (run.size() == kLongestRun) end_run();
    } else {
      if (TakesAllPieces(instruction) || std::ranges::any_of(run, must_precede)) end_run();
      steps.push_back({i, 0});
    }
  }
  return steps;
}

class Planner {
 public:
  Planner(const LaneCode& code, const Geometry& geometry) : code_(code) {
    plan_.steps = OrderSteps(code, geometry.pieces);
    for (const Value& value : code.values) {
      const bool is_mask = value.dtype == model::DType::kBool && geometry.has_mask_registers;
      const Bank bank = value.reach == Value::Reach::kScalar ? Bank::kGeneral
                        : is_mask                            ? Bank::kMask
                                                             : Bank::kVector;
      const int count = value.is_varying() && !value.is_raw ? geometry.pieces : 1;
      plan_.first_homes.push_back(static_cast<int>(plan_.homes.size()));
      plan_.homes.insert(plan_.homes.end(), count, {bank, value.dtype});
      sizes_.insert(sizes_.end(), count,
                    value.is_raw ? kBlock * model::SizeOf(value.dtype) : geometry.vector_bytes);
      is_raw_.insert(is_raw_.end(), count, value.is_raw);
    }
    plan_.first_homes.push_back(static_cast<int>(plan_.homes.size()));
  }

  RegisterPlan Run(const FreeRegisters& free) && {
    FindLives();
    AssignRegisters(free);
    const Placement placement = Place(lives_, sizes_);
    for (size_t i = 0; i < lives_.size(); ++i) plan_.homes[i].offset = placement.offsets[i];
    plan_.frame_bytes = placement.bytes;
    for (int i = 0; i < std::ssize(plan_.steps); ++i) {
      const ValueId input = code_.instructions[plan_.steps[i].instruction].in[0];
      plan_.steps[i].ends_first_input =
          input != kNoValue && lives_[plan_.first_homes[input]].last == i;
    }
    return std::move(plan_);
  }

 private:
  // From a first step up to a last, which is left out.
  using Spans = std::map<int, int>;

  void FindLives() {
    Lifetimes lifetimes(plan_.homes.size());
    for (int i = 0; i < std::ssize(plan_.steps); ++i) {
      const Instruction& instruction = code_.instructions[plan_.steps[i].instruction];
      lifetimes.Advance(instruction.kind);
      const auto mention = [&](ValueId value) {
        if (value == kNoValue) return;
        const int first = plan_.first_homes[value];
        const int count = plan_.first_homes[value + 1] - first;
        if (!TakesAllPieces(instruction))
          return lifetimes.Mention(first + plan_.steps[i].piece % count);
        for (int piece = 0; piece < count; ++piece) lifetimes.Mention(first + piece);
      };
      std::ranges::for_each(instruction.in, mention);
      mention(instruction.target);
      if (instruction.kind != Kind::kCall) continue;
      calls_.push_back(i);
      weights_of_calls_.push_back(weights_of_calls_.back() + lifetimes.weight_here());
    }
    lives_ = std::move(lifetimes).Finish();
  }

  // As a range of positions among `calls_`.
  std::pair<size_t, size_t> CallsWithin(const Life& life) const {
    const auto first = std::ranges::upper_bound(calls_, life.first);
    return {first - calls_.begin(),
            std::lower_bound(first, calls_.end(), life.last) - calls_.begin()};
  }

  // Those that gain most for the time that they hold a register choose first.
  void AssignRegisters(const FreeRegisters& free) {
    std::vector<std::pair<double, int>> claims;
    for (int home = 0; home < std::ssize(lives_); ++home) {
      const Life& life = lives_[home];
      if (life.first < 0 || is_raw_[home]) continue;
      const auto [first_call, last_call] = CallsWithin(life);
      const double gain =
          life.weight - 2 * (weights_of_calls_[last_call] - weights_of_calls_[first_call]);
      if (gain > 0) claims.emplace_back(-gain / (life.last - life.first + 1), home);
    }
    std::ranges::sort(claims);
    std::array<std::vector<Spans>, 3> taken;
    for (size_t bank = 0; bank < taken.size(); ++bank) taken[bank].resize(free[bank].size());
    for (const auto& [rank, home] : claims) {
      const auto bank = static_cast<size_t>(plan_.homes[home].bank);
      for (size_t i = 0; i < taken[bank].size(); ++i) {
        if (!TryToTake(taken[bank][i], lives_[home])) continue;
        plan_.homes[home].number = free[bank][i];
        for (auto [call, end] = CallsWithin(lives_[home]); call < end; ++call) {
          plan_.steps[calls_[call]].saved.push_back(home);
        }
        break;
      }
    }
  }

  static bool TryToTake(Spans& taken, const Life& life) {
    const int end = std::max(life.last, life.first + 1);
    const auto next = taken.lower_bound(end);
    if (next != taken.begin() && std::prev(next)->second > life.first) return false;
    taken.emplace_hint(next, life.first, end);
    return true;
  }

  const LaneCode& code_;
  RegisterPlan plan_;
  // For each home.
  std::vector<int> sizes_;
  std::vector<bool> is_raw_;
  std::vector<Life> lives_;

  std::vector<int> calls_;                      // Positions among the steps.
  std::vector<double> weights_of_calls_ = {0};  // Summed over those before each.
};

}  // namespace

Geometry GeometryFor(const LaneCode& code, const Form& form) {
  const bool is_avx512 = form.target == Form::Target::kAvx512;
  Geometry geometry{.vector_bytes = is_avx512 ? 64 : 32,
                    .has_mask_registers = is_avx512,
                    .is_one_element = form.width == Form::Width::kOneElement,
                    .lanes = 2,
                    .pieces = 1};
  if (geometry.is_one_element) return geometry;
  int widest = 4;
  bool calls = false;
  bool calls_for_blocks = false;
  for (const Instruction& instruction : code.instructions) {
    if (instruction.target == kNoValue) continue;
    const Value& value = code.values[instruction.target];
    if (value.reach != Value::Reach::kScalar && !value.is_raw) {
      widest = std::max(widest, model::SizeOf(value.dtype));
    }
    if (instruction.kind != Kind::kCall || !value.is_varying()) continue;
    calls = true;
    calls_for_blocks |= instruction.takes_whole_block;
  }
  geometry.lanes = geometry.vector_bytes / widest;
  if (form.width == Form::Width::kOneVector) return geometry;
  // No group is longer than the block that a call takes.
  geometry.pieces = kBlock / geometry.lanes;
  if (!calls_for_blocks)
    geometry.pieces = std::min(geometry.pieces, calls ? kPiecesWithCalls : kPieces);
  while (geometry.pieces > 1 && geometry.pieces * code.instructions.size() > kMostUnrolledSteps) {
    geometry.pieces /= 2;
  }
  return geometry;
}

RegisterPlan PlanRegisters(const LaneCode& code, const Geometry& geometry,
                           const FreeRegisters& free) {
  return Planner(code, geometry).Run(free);
}

}  // namespace arrayd::kernels::cpu::user
