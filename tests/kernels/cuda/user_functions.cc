#include "tests/kernels/cuda/user_functions.h"

#include <cstring>
#include <functional>
#include <ranges>
#include <utility>
#include <vector>

#include "proto/model/scalar.h"

namespace arrayd::kernels::cuda {
namespace {

using model::DType;
using model::Op;
using Kind = ir::Statement::Kind;
using Role = ir::Variable::Role;
using Inputs = decltype(ir::Statement::inputs);

// Writes a function. Variables are their positions.
class Sketch {
 public:
  int Argument(DType dtype) {
    function_.parameters.push_back({dtype});
    return Add({Role::kArgument, dtype, static_cast<int>(function_.parameters.size()) - 1});
  }
  // There is one, and it is the last parameter.
  void Whole(DType dtype, int rank) { function_.parameters.push_back({dtype, rank}); }
  int Local(DType dtype) { return Add({.dtype = dtype}); }

  int Apply(int target, Op op, Inputs inputs) {
    function_.statements.push_back({Kind::kApply, op, target, std::move(inputs)});
    return target;
  }
  int Move(int target, int input) {
    function_.statements.push_back({.kind = Kind::kMove, .target = target, .inputs = {input}});
    return target;
  }
  int Gather(int target, int index) {
    function_.statements.push_back({.kind = Kind::kGather,
                                    .target = target,
                                    .inputs = Inputs(function_.parameters.back().whole_rank, index),
                                    .source = static_cast<int>(function_.parameters.size()) - 1});
    return target;
  }

  void Fail() { function_.statements.push_back({Kind::kFail}); }
  void If(Op comparison, int a, int b, const std::function<void()>& body) {
    function_.statements.push_back(
        {.kind = Kind::kIf, .inputs = {Apply(condition_, comparison, {a, b})}});
    body();
    function_.statements.push_back({Kind::kEnd});
  }
  // Counts from zero until it meets `end`.
  void For(int counter, int end, const std::function<void()>& body) {
    Move(counter, zero_);
    function_.statements.push_back({Kind::kLoop});
    If(Op::kEqual, counter, end,
       [&] { function_.statements.push_back({.kind = Kind::kLeave, .source = 1}); });
    body();
    Apply(counter, Op::kAdd, {counter, one_});
    function_.statements.push_back({Kind::kEnd});
  }

  VerifiedPtr Return(int result) {
    function_.results = {result};
    return Must(ir::Verify(std::move(function_)));
  }

 private:
  int Add(const ir::Variable& variable) {
    function_.variables.push_back(variable);
    return static_cast<int>(function_.variables.size()) - 1;
  }

  ir::Function function_{.labels = {"sketch"}};
  const int zero_ = Add({Role::kConstant, DType::kInt64});
  const int one_ = Add({Role::kConstant, DType::kInt64, 0, 0, {std::byte{1}}});
  const int condition_ = Local(DType::kBool);
};

// What the hard functions have in common.
struct Hard : Sketch {
  Hard(DType number, int rank)
      : dtype(number), x(Argument(dtype)), n(Argument(DType::kInt64)), y(Local(dtype)) {
    Whole(DType::kInt64, rank);
  }

  void Repeat(int times, const std::function<void()>& piece) {
    For(turn, n, [&] {
      for (int i = 0; i < times; ++i) piece();
    });
  }

  const DType dtype;
  const int x;
  const int n;
  const int y;  // The result.
  const int turn = Local(DType::kInt64);
  const int index = Local(DType::kInt64);
};

int64_t FirstWord(const DeviceBuffer& buffer, Stream& stream) {
  int64_t word = 0;
  std::memcpy(&word, buffer.Read(stream).data(), sizeof(word));
  return word;
}

}  // namespace

VerifiedPtr NestedSums() {
  Sketch f;
  const int n = f.Argument(DType::kInt64);
  const int i = f.Local(DType::kInt64);
  const int j = f.Local(DType::kInt64);
  const int sum = f.Local(DType::kInt64);
  f.For(i, n, [&] {
    f.For(j, i, [&] {
      f.Apply(sum, Op::kAdd, {sum, f.Apply(f.Local(DType::kInt64), Op::kMultiply, {i, j})});
    });
  });
  return f.Return(sum);
}

VerifiedPtr SumOfFirst() {
  Sketch f;
  const int n = f.Argument(DType::kInt64);
  f.Whole(DType::kInt64, 1);
  const int i = f.Local(DType::kInt64);
  const int sum = f.Local(DType::kInt64);
  f.For(i, n, [&] { f.Apply(sum, Op::kAdd, {sum, f.Gather(f.Local(DType::kInt64), i)}); });
  return f.Return(sum);
}

VerifiedPtr FailsAfter() {
  Sketch f;
  const int n = f.Argument(DType::kInt64);
  const int i = f.Local(DType::kInt64);
  f.For(i, f.Argument(DType::kInt64), [&] { f.If(Op::kEqual, i, n, [&] { f.Fail(); }); });
  return f.Return(i);
}

std::map<std::string, VerifiedPtr> HardFunctions(int statements) {
  constexpr int kForTheLoop = 16;
  const int room = statements - kForTheLoop;
  std::map<std::string, VerifiedPtr> functions;
  const auto add = [&](const char* name, DType dtype, int rank, const auto& write) {
    Hard f(dtype, rank);
    f.Move(f.y, f.x);
    write(f);
    f.Apply(f.y, Op::kAdd, {f.y, f.Move(f.Local(dtype), f.index)});
    functions[name] = f.Return(f.y);
  };
  const auto chain = [&](Op first, Op second) {
    return [=](Hard& f) {
      f.Repeat(room / 2, [&] { f.Apply(f.y, second, {f.Apply(f.y, first, {f.y, f.x}), f.x}); });
    };
  };
  const auto gathers = [&](Hard& f) { f.Repeat(room, [&] { f.Gather(f.index, f.index); }); };

  add("arithmetic", DType::kFloat64, 1, chain(Op::kMultiply, Op::kAdd));
  add("complex arithmetic", DType::kComplex128, 1, chain(Op::kMultiply, Op::kAdd));
  add("complex powers", DType::kComplex128, 1, chain(Op::kPow, Op::kDivide));
  add("complex extremes", DType::kComplex128, 1, chain(Op::kMaximum, Op::kMinimum));
  add("shifts", DType::kInt64, 1, chain(Op::kBitwiseLeftShift, Op::kBitwiseXor));
  add("gathers", DType::kFloat64, 1, gathers);
  add("gathers on 8 axes", DType::kFloat64, ir::kMaxWholeRank, gathers);
  add("casts", DType::kFloat64, 1, [&](Hard& f) {
    const int half = f.Local(DType::kBFloat16);
    f.Repeat(room / 3, [&] { f.Move(f.y, f.Move(f.index, f.Move(half, f.y))); });
  });
  add("branches", DType::kFloat64, 1, [&](Hard& f) {
    f.Repeat(room / 5, [&] {
      f.If(Op::kLess, f.y, f.x, [&] { f.Apply(f.y, Op::kDivide, {f.x, f.y}); });
      f.Apply(f.y, Op::kSubtract, {f.y, f.x});
    });
  });
  add("loops", DType::kFloat64, 1, [&](Hard& f) {
    f.Repeat(room / 9, [&] { f.For(f.index, f.n, [&] { f.Apply(f.y, Op::kAdd, {f.y, f.x}); }); });
  });
  add("nested loops", DType::kFloat64, 1, [&](Hard& f) {
    constexpr int kDepth = ir::kMaxNesting - 2;
    const std::function<void(int)> nest = [&](int depth) {
      f.Apply(f.y, Op::kAdd, {f.y, f.x});
      if (depth > 0) f.For(f.Local(DType::kInt64), f.n, [&] { nest(depth - 1); });
    };
    f.Repeat(room / (9 * kDepth + 1), [&] { nest(kDepth); });
  });
  add("live values", DType::kComplex128, 1, [&](Hard& f) {
    std::vector<int> values = {f.y};
    f.Repeat(1, [&] {
      while (std::ssize(values) < room / 2) {
        values.push_back(f.Apply(f.Local(f.dtype), Op::kAdd, {values.back(), f.x}));
      }
      for (const int value : values | std::views::reverse)
        f.Apply(f.y, Op::kSubtract, {value, f.y});
    });
  });
  // A compiler would like to compute each before the loop, and hold them all.
  add("invariants", DType::kFloat64, 1, [&](Hard& f) {
    const int power = f.Local(f.dtype);
    f.Repeat(1, [&] {
      f.Move(power, f.x);
      for (int i = 0; i < room / 2; ++i) {
        f.Apply(f.y, Op::kSubtract, {f.Apply(power, Op::kMultiply, {power, f.x}), f.y});
      }
    });
  });
  return functions;
}

UniformCall::UniformCall(Device& device, VerifiedPtr function, int64_t points, int64_t n)
    : results_(device, points * model::SizeOf(DType::kComplex128)),
      status_(device, sizeof(uint64_t)),
      work_{.function = std::move(function),
            .shape = {points},
            .results = {results_.data()},
            .status = status_.data(),
            .most_steps = int64_t{1} << 62} {
  for (const ir::Parameter& parameter : work_.function->function().parameters) {
    UserKernel::Argument& argument = work_.arguments.emplace_back();
    argument.extents.resize(parameter.whole_rank);
    if (parameter.dtype == DType::kInt64) std::memcpy(argument.scalar.bytes.data(), &n, sizeof(n));
  }
}

int64_t UniformCall::FirstResult(Stream& stream) const { return FirstWord(results_, stream); }
uint64_t UniformCall::Fault(Stream& stream) const { return FirstWord(status_, stream); }

}  // namespace arrayd::kernels::cuda
