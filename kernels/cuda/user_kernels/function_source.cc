#include "kernels/cuda/user_kernels/function_source.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <iterator>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "kernels/cuda/program/source.h"
#include "proto/ir/fault.h"

namespace arrayd::kernels::cuda {
namespace {

using Kind = ir::Statement::Kind;
using Role = ir::Variable::Role;

// Compiling takes time in the square of a function's branches. With more indices than this, gathers
// are calls that only note a failure, and the element stops where it has a branch anyway.
constexpr size_t kMostInlinedIndices = 128;

// A short innermost loop takes so many turns for each test of its fuel.
constexpr int kUnrolledTurns = 4;
constexpr int64_t kMostStepsOfAnUnrolledTurn = 64;

// The skeleton relies on it.
static_assert(ir::FaultWord(0, 1) - ir::FaultWord(0, 0) == uint64_t{1} << ir::kFaultIndexBits);

// The warnings are of labels and variables that nothing uses, and of code that nothing reaches.
constexpr std::string_view kTemplate = R"(#pragma nv_diag_suppress 111, 128, 177, 550
namespace arrayd::kernels::cuda {{
constexpr int kSpread = {}, kWholes = {}, kWholeAxes = {}, kResults = {};
constexpr int kFrameWords = {}, kFaultIndexBits = {};
constexpr bool kIsWide = {};
constexpr long long kMostFaultIndex = {};
}}
#include "kernels/cuda/skeleton/user_element.cuh"

namespace arrayd::kernels::cuda {{
ARRAYD_HD UInt32 Evaluate(const UserWork& work, const UserBindings& bindings, Field position,
                          UInt32 stage, Thread& thread) {{
const Place place = Locate(work, bindings, position);
bool has_failed = false;
UInt32 why = kRunning;
{}}}
}}

#include "kernels/cuda/skeleton/user_kernel.cuh"
)";

// Parameter 3 is a3, and variable 3 is v3. The label s3 is where statement 3 begins, and e3 is
// after the scope that it opens.
//
// Every way out of a loop passes its end, also for a pause or a fault. Only then does the compiler
// have a warp's threads wait there for each other, and not run all that follows one by one.
class Writer {
 public:
  Writer(const ir::Verified& verified, const Frame& frame) : verified_(verified), frame_(frame) {
    for (const ir::Parameter& parameter : function_.parameters) {
      numbers_.push_back(parameter.whole_rank > 0 ? wholes_++ : spread_++);
      first_axes_.push_back(std::exchange(whole_axes_, whole_axes_ + parameter.whole_rank));
    }
    int instructions = 0;
    size_t indices = 0;
    for (const ir::Statement& statement : function_.statements) {
      instructions += ir::StepsIn(function_, statement);
      if (statement.kind == Kind::kGather) indices += statement.inputs.size();
    }
    inlines_all_ = InlinesAll(instructions);
    inlines_gathers_ = indices <= kMostInlinedIndices;
  }

  std::string Source(Indexing indexing) && {
    Declare();
    Resume(0, std::ssize(function_.statements));
    for (const int variable : frame_.cleared) Assign(variable, Zero(variable));
    for (int i = 0; i < std::ssize(function_.statements); ++i) Write(i);
    End();
    // C++ has no empty arrays.
    return fmt::format(kTemplate, std::max(spread_, 1), std::max(wholes_, 1),
                       std::max(whole_axes_, 1), function_.results.size(), frame_.words,
                       ir::kFaultIndexBits, indexing == Indexing::kWide, ir::kMostFaultIndex,
                       body_);
  }

 private:
  struct Loop {
    int opener = 0;
    bool is_unrolled = false;
    std::set<int> left_too;  // The scopes around it that a statement in it leaves.
  };

  template <class... Values>
  void Line(fmt::format_string<Values...> text, Values&&... values) {
    fmt::format_to(std::back_inserter(body_), text, std::forward<Values>(values)...);
    body_ += '\n';
  }

  std::string_view TypeOf(int variable) const {
    return TypeName(function_.variables[variable].dtype);
  }
  std::string Zero(int variable) const { return fmt::format("{}()", TypeOf(variable)); }
  std::string Kept(int variable) const {
    return fmt::format("thread.Kept<{}>({})", TypeOf(variable), frame_.homes[variable].word);
  }

  std::string Value(int position) const {
    const ir::Variable& variable = function_.variables[position];
    switch (variable.role) {
      case Role::kArgument:
        return fmt::format("a{}", variable.parameter);
      case Role::kExtent:
        return fmt::format("Int64(bindings.whole_axes[{}].extent)",
                           first_axes_[variable.parameter] + variable.axis);
      case Role::kConstant: {
        std::array<uint64_t, 2> words{};
        std::memcpy(words.data(), variable.value.bytes.data(), model::SizeOf(variable.dtype));
        return fmt::format("FromWords<{}>({:#x}, {:#x})", TypeOf(position), words[0], words[1]);
      }
      case Role::kLocal:
        break;
    }
    return frame_.homes[position].stays ? Kept(position) : fmt::format("v{}", position);
  }

  void Assign(int variable, std::string_view value) {
    if (frame_.homes[variable].stays) {
      Line("thread.Keep<{}>({}, {});", TypeOf(variable), frame_.homes[variable].word, value);
    } else {
      Line("v{} = {};", variable, value);
    }
  }

  void Declare() {
    for (size_t i = 0; i < function_.parameters.size(); ++i) {
      if (function_.parameters[i].whole_rank > 0) continue;
      Line("const {0} a{1} = ArgumentAt<{0}, {2}>(bindings, place);",
           TypeName(function_.parameters[i].dtype), i, numbers_[i]);
    }
    for (int i = 0; i < std::ssize(function_.variables); ++i) {
      if (function_.variables[i].role != Role::kLocal || frame_.homes[i].stays) continue;
      Line("{} v{} = {{}};", TypeOf(i), i);
    }
  }

  // The first at or after a statement.
  auto PauseFrom(int statement) const {
    return std::ranges::lower_bound(frame_.pauses, statement, {}, &Frame::Pause::statement);
  }

  // Leads an element that has paused among these statements back there. It enters each loop at
  // the head, because compilers make poor code for a loop with two entries.
  void Resume(int first, int end) {
    if (PauseFrom(first) == PauseFrom(end)) return;
    Line("if (stage != kRunning) {{");
    for (auto pause = PauseFrom(first); pause != PauseFrom(end);) {
      const int at = pause->statement;
      const bool is_loop = function_.statements[at].kind == Kind::kLoop;
      const auto next = is_loop ? PauseFrom(verified_.end_of(at)) : pause + 1;
      Line("if (stage == kFirstPause + {}) {{", at);
      for (const int variable : pause->saved) Line("v{} = {};", variable, Kept(variable));
      Line("stage = kRunning; goto s{}; }}", at);
      if (next != pause + 1) {
        Line("if (stage < kFirstPause + {}) goto s{};", verified_.end_of(at), at);
      }
      pause = next;
    }
    Line("__builtin_unreachable(); }}");
  }

  // `recounted` is what the element will count again when it goes on.
  void PauseIfLate(const Frame::Pause& pause, int64_t recounted) {
    Line("if (thread.IsLate(work)) {{ if (has_failed) {}", Retiring());
    for (const int saved : pause.saved)
      Line("thread.Keep({}, v{});", frame_.homes[saved].word, saved);
    Line("thread.fuel += {}; {} }}", recounted,
         Returning(fmt::format("kFirstPause + {}", pause.statement)));
  }

  // Each of these three is one statement.
  std::string Returning(std::string_view stage) const {
    if (loops_.empty()) return fmt::format("return {};", stage);
    return fmt::format("{{ why = {}; goto e{}; }}", stage, loops_.back().opener);
  }
  std::string Retiring() const { return loops_.empty() ? "goto failed;" : Returning("kRetired"); }
  std::string Leaving(int opener) {
    if (loops_.empty() || opener >= loops_.back().opener) return fmt::format("goto e{};", opener);
    loops_.back().left_too.insert(opener);
    return Returning(fmt::format("kLeaving + {}", opener));
  }

  std::string Failing(int statement) const {
    return fmt::format("if (!has_failed) Report(work, {:#x}); {}", ir::FaultWord(statement),
                       Retiring());
  }

  // Unrolled turns may have gone beyond the limit, which comes before whatever else they met.
  void CheckTheLimit(const Loop& loop) {
    if (loop.is_unrolled) Line("if (thread.IsOverItsLimit()) {{ {} }}", Failing(loop.opener));
  }

  void Write(int position) {
    const ir::Statement& statement = function_.statements[position];
    const auto pause = PauseFrom(position);
    if (statement.assigns() && pause != PauseFrom(position + 1)) {
      PauseIfLate(*pause, 0);
      Line("s{}:", position);
    }
    switch (statement.kind) {
      case Kind::kMove:
        return Assign(statement.target, fmt::format("Cast<{}>({})", TypeOf(statement.target),
                                                    Value(statement.inputs[0])));
      case Kind::kApply:
        return Apply(statement);
      case Kind::kGather:
        return inlines_gathers_ ? Gather(position) : CallGather(position);
      case Kind::kBlock:
        return Line("{{");
      case Kind::kLoop:
        return OpenLoop(*pause);
      case Kind::kIf:
        return Line("if ({}) {{", Value(statement.inputs[0]));
      case Kind::kElse:
        return Line("}} else {{");
      case Kind::kEnd:
        if (!loops_.empty() && loops_.back().opener == verified_.opener_of(position)) {
          return CloseLoop();
        }
        return Line("}} e{}:;", verified_.opener_of(position));
      case Kind::kLeave:
        return Line("{}", Leaving(verified_.opener_of(position)));
      case Kind::kFail:
        if (!loops_.empty()) CheckTheLimit(loops_.back());
        return Line("{}", Failing(position));
    }
  }

  std::vector<std::string> InputsOf(const ir::Statement& statement) const {
    std::vector<std::string> inputs;
    inputs.reserve(statement.inputs.size());
    for (const int input : statement.inputs) inputs.push_back(Value(input));
    return inputs;
  }

  void Apply(const ir::Statement& statement) {
    const model::DType dtype = function_.variables[statement.inputs.back()].dtype;
    // Beyond sums and products, even the cheap ops on complex numbers have branches.
    const bool branches =
        model::KindOf(dtype) == model::Kind::kComplex && statement.op > model::Op::kMultiply;
    Assign(statement.target, branches && !inlines_all_
                                 ? OutOfLineCallOf(statement.op, InputsOf(statement))
                                 : CallOf({Step::Kind::kApply, dtype, statement.op}, inlines_all_,
                                          InputsOf(statement)));
  }

  void Gather(int position) {
    const ir::Statement& statement = function_.statements[position];
    Line("{{ Field offset = 0;");
    for (int axis = 0; axis < std::ssize(statement.inputs); ++axis) {
      Line("const Int64 i{} = {};", axis, Value(statement.inputs[axis]));
      Line("if (!Seek<{0}>(bindings, i{1}, offset)) {{ Report(work, {2:#x}, i{1}); {3} }}",
           first_axes_[statement.source] + axis, axis, ir::FaultWord(position, axis), Retiring());
    }
    Assign(statement.target, fmt::format("ElementAt<{}>(bindings.wholes[{}], offset)",
                                         TypeOf(statement.target), numbers_[statement.source]));
    Line("}}");
  }

  void CallGather(int position) {
    const ir::Statement& statement = function_.statements[position];
    Line("{{ const auto got = Gather<{}, {}, {}>(work, bindings, has_failed, {:#x}, 0, {});",
         TypeOf(statement.target), numbers_[statement.source], first_axes_[statement.source],
         ir::FaultWord(position), fmt::join(InputsOf(statement), ", "));
    Assign(statement.target, "got.value");
    Line("has_failed = got.has_failed; }}");
  }

  // A gather waits for memory whatever surrounds it, and its copies would take more registers.
  bool IsWorthUnrolling(int loop) const {
    const int end = verified_.end_of(loop);
    const auto body = std::span(function_.statements).subspan(loop, end - loop);
    return inlines_all_ && verified_.steps_of_turn(loop) <= kMostStepsOfAnUnrolledTurn &&
           PauseFrom(loop + 1) == PauseFrom(end) &&
           std::ranges::count(body, Kind::kGather, &ir::Statement::kind) == 0;
  }

  void OpenLoop(const Frame::Pause& pause) {
    const int position = pause.statement;
    const int64_t steps = verified_.steps_of_turn(position);
    loops_.push_back({position, IsWorthUnrolling(position)});
    Line("s{}:;\n#pragma unroll 1\nfor (;;) {{", position);
    Resume(position + 1, verified_.end_of(position));
    Line("if (thread.RunsOut({})) {{ if (!thread.Refuel()) {{ {} }}", steps, Failing(position));
    PauseIfLate(pause, steps);
    Line("}}");
    if (!loops_.back().is_unrolled) return;
    Line("#pragma unroll\nfor (int turn = 0; turn < {}; ++turn) {{", kUnrolledTurns);
    Line("if (turn > 0) thread.fuel -= {};", steps);
  }

  void CloseLoop() {
    const Loop loop = std::move(loops_.back());
    loops_.pop_back();
    if (loop.is_unrolled) Line("}}");
    Line("}} e{}: Rejoin(why);", loop.opener);
    CheckTheLimit(loop);
    for (const int opener : loop.left_too) {
      Line("if (why == kLeaving + {}) {{ why = kRunning; {} }}", opener, Leaving(opener));
    }
    Line("if (why != kRunning) {}", Returning("why"));
  }

  void End() {
    Line("if (has_failed) goto failed;");
    for (size_t i = 0; i < function_.results.size(); ++i) {
      Line("Give<{}>(bindings, position, {});", i, Value(function_.results[i]));
    }
    Line("return kWaiting;\nfailed:");
    // After the fault of a function that pauses, the host clears all results.
    for (size_t i = 0; i < function_.results.size() && !frame_.pauses_at_all(); ++i) {
      Line("Give<{}>(bindings, position, {});", i, Zero(function_.results[i]));
    }
    Line("return kRetired;");
  }

  const ir::Verified& verified_;
  const ir::Function& function_ = verified_.function();
  const Frame& frame_;
  // For each parameter, its place in UserBindings among those of its kind, and that of its axes.
  std::vector<int> numbers_;
  std::vector<int> first_axes_;
  int spread_ = 0;
  int wholes_ = 0;
  int whole_axes_ = 0;
  bool inlines_all_ = true;
  bool inlines_gathers_ = true;
  std::vector<Loop> loops_;  // Those that are open, outermost first.
  std::string body_;
};

}  // namespace

Indexing IndexingFor(const UserKernel& work) {
  const auto is_wide = [](int64_t number) { return !std::in_range<int32_t>(number); };
  for (const UserKernel::Argument& argument : work.arguments) {
    if (argument.extents.empty()) continue;
    if (std::ranges::any_of(argument.extents, is_wide) ||
        std::ranges::any_of(argument.array.strides, is_wide)) {
      return Indexing::kWide;
    }
  }
  return Indexing::kNarrow;
}

std::string SourceOf(const ir::Verified& verified, const Frame& frame, Indexing indexing) {
  return Writer(verified, frame).Source(indexing);
}

}  // namespace arrayd::kernels::cuda
