// Kernels that are traced from lambdas. Each is compared with the same code on plain numbers.
#include <arrayd/kernel.h>
#include <gmock/gmock.h>

#include <numeric>
#include <optional>
#include <thread>

#include "tests/client/fixture.h"

// NOLINTNEXTLINE(google-build-using-namespace): as users write them.
using namespace arrayd::kernel;

namespace arrayd::test {
namespace {

using testing::ElementsAre;
using Ints = std::vector<int64_t>;

class KernelTest : public testing::Test {
 protected:
  template <class T>
  Array Upload(std::initializer_list<T> elements) const {
    return session_.from_host(std::vector(elements));
  }

  // For each number from -20 to 79.
  void ExpectSame(const Kernel<>& kernel, const std::function<int64_t(int64_t)>& plain) const {
    Ints numbers(100);
    std::iota(numbers.begin(), numbers.end(), -20);
    const Array results = kernel(session_.from_host(numbers)).astype(DType::int64);
    std::ranges::transform(numbers, numbers.begin(), plain);
    EXPECT_EQ(results.to_vector<int64_t>(), numbers);
  }

  harness::Daemon daemon_;
  Session session_ = connect(daemon_.address(harness::Transport::kUnix));
};

std::string Line(int number) { return "kernel_test.cc:" + std::to_string(number); }

TEST_F(KernelTest, EachElementTakesItsOwnBranchesAndTurns) {
  const Kernel collatz([](Value n) {
    Value steps = 0;
    while_([&] { return n > 1; },
           [&] {
             if_(n % 2 == 0, [&] { n >>= 1; }, [&] { n = 3 * n + 1; });
             ++steps;
           });
    return steps;
  });

  ExpectSame(collatz, [](int64_t n) {
    int steps = 0;
    for (; n > 1; ++steps) n = n % 2 == 0 ? n / 2 : 3 * n + 1;
    return steps;
  });
}

TEST_F(KernelTest, BreakContinueAndReturnLeaveWhatTheyDoInCpp) {
  const Kernel kernel([](const Value& n) {
    Value total = 0;
    for_(n, 0, -3, [&](const Value& i) {
      if_(i % 5 == 0, [] { continue_(); });
      for_(1, i, [&](const Value& j) {
        if_(j * j > i, [] { break_(); });
        if_(total > 1500, [&] { return_(-j); });
        total += i ^ j;
      });
    });
    return total;
  });

  ExpectSame(kernel, [](int64_t n) {
    int64_t total = 0;
    for (int64_t i = n; i > 0; i -= 3) {
      if (i % 5 == 0) continue;
      for (int64_t j = 1; j < i && j * j <= i; ++j) {
        if (total > 1500) return -j;
        total += i ^ j;
      }
    }
    return total;
  });
}

TEST_F(KernelTest, ValuesAreCopiedSwappedAndKeptInContainersAsNumbersAre) {
  const auto shuffle = [](const auto& n, auto repeat) {
    std::vector recent = {n, n + 1};
    auto first = n;
    repeat(n, [&] {
      std::swap(recent[0], recent[1]);
      const auto old = recent[0]++;
      recent[1] = (recent[1] + old * 3) & 1023;
    });
    return recent[0] * 1024 + recent[1] - first--;
  };
  const Kernel kernel([&](const Value& n) {
    return shuffle(
        n, [](const Value& count, auto turn) { for_(count, [&](const Value&) { turn(); }); });
  });

  ExpectSame(kernel, [&](int64_t n) {
    return shuffle(n, [](int64_t count, auto turn) {
      while (count-- > 0) turn();
    });
  });
}

TEST_F(KernelTest, AndAndOrSkipTheirRightOperand) {
  const Kernel kernel([](const Value& i, Whole table) {
    Value reads = 0;
    const Value found = i < table.size() && (++reads, table[i] > 0);
    const Value missed = i >= table.size() || !(table[i] > 0);
    return std::tuple(found, missed, reads);
  });

  const auto [found, missed, reads] = kernel(Upload({0, 1, 2}), Upload({5.0, -5.0}));

  EXPECT_THAT(found.astype(DType::int64).to_vector<int64_t>(), ElementsAre(1, 0, 0));
  EXPECT_THAT(missed.astype(DType::int64).to_vector<int64_t>(), ElementsAre(0, 1, 1));
  EXPECT_THAT(reads.to_vector<int64_t>(), ElementsAre(1, 1, 0));
}

TEST_F(KernelTest, DTypesFollowEachCallsOperands) {
  const Kernel kernel([](const Value& x, const Value& times) {
    Value total = 0;
    for_(times, [&](const Value&) { total += x * 2; });
    return total;
  });

  EXPECT_THAT(kernel(Upload({0.5F}), 3).to_vector<float>(), ElementsAre(3));
  EXPECT_THAT(kernel(Upload<int8_t>({100}), 1).to_vector<int8_t>(), ElementsAre(-56));
  EXPECT_THAT(kernel(0.25, Upload({1, 2})).to_vector<double>(), ElementsAre(0.5, 1));
  EXPECT_EQ(kernel(session_.ones({2, 1}), Upload({1, 2, 3})).shape(), (Shape{2, 3}));
}

TEST_F(KernelTest, FunctionsAreThoseOfArrays) {
  const auto formula = [](const auto& x) {
    return where(x > 1, logaddexp(sqrt(x), -x), modf(x).first) + x.astype(DType::int8) / 2;
  };
  const Kernel kernel([&](const Value& x) { return formula(x); });
  const Array x = Upload({0.25, 1.5, 7.0});

  EXPECT_EQ(kernel(x).to_vector<double>(), formula(x).to_vector<double>());
}

TEST_F(KernelTest, AStraightKernelFusesWithTheExpressionAroundIt) {
  const Kernel kernel([](const Value& x) { return x * x + 1; });
  const Array x = session_.from_host(std::vector(100'000, 1.0));
  session_.synchronize();
  const int64_t before = session_.stats().at("kernels_launched");

  const Array y = kernel(x + 2) * 3;

  EXPECT_EQ(y.to_vector<double>(), std::vector(100'000, 30.0));
  EXPECT_EQ(session_.stats().at("kernels_launched") - before, 1);
}

TEST_F(KernelTest, AKernelCallsAnotherWhoseReturnLeavesOnlyItself) {
  const Kernel find([](const Value& wanted, Whole grid) {
    for_(grid.shape(0), [&](const Value& row) {
      for_(grid.shape(-1), [&](const Value& column) {
        if_(grid[{row, column}] == wanted, [&] { return_({row, column}); });
      });
    });
    return std::pair(-1, -1);
  });
  const Kernel distance([&](const Value& wanted, Whole grid) {
    const auto [row, column] = find(wanted, grid);
    return 10 * row + column + 100 * find(6, grid)[1];
  });

  const Array found = distance(Upload({4, 3, 9}), Upload({1, 2, 3, 4, 5, 6}).reshape({2, 3}));

  EXPECT_THAT(found.to_vector<int64_t>(), ElementsAre(210, 202, 189));
}

TEST_F(KernelTest, TheLambdaRunsOnceAndThreadsShareTheKernel) {
  int runs = 0;
  const Kernel kernel([&](Value x) {
    for_(3, [&](const Value&) { x += ++runs; });
    return x;
  });

  std::vector<std::jthread> threads;
  for (const DType dtype : {DType::int32, DType::float32, DType::float64, DType::int32}) {
    threads.emplace_back(
        [&, dtype] { EXPECT_EQ(kernel(session_.zeros({1}, dtype)).item<int>(), 3); });
  }
  threads.clear();

  EXPECT_EQ(runs, 1);
}

TEST_F(KernelTest, AnElementsErrorNamesItsLine) {
  const int first = __LINE__ + 2;
  const Kernel kernel([](const Value& i, Whole table) {
    if_(i == 7, [] { fail("seven is {unlucky}"); });
    return table[i];
  });
  const auto call = [&](int i) {
    return [&, i] { kernel(Upload({0, i}), Upload({5, 6})).wait(); };
  };

  EXPECT_TRUE(Fails(ErrorKind::value, Line(first), call(7)));
  EXPECT_TRUE(Fails(ErrorKind::value, "seven is {unlucky}", call(7)));
  EXPECT_TRUE(Fails(ErrorKind::index, Line(first + 1), call(2)));
  EXPECT_THAT(kernel(Upload({0, -1}), Upload({5, 6})).to_vector<int>(), ElementsAre(5, 6));
}

TEST_F(KernelTest, ACallThatCannotBeTypedIsRefusedAtOnce) {
  const int line = __LINE__ + 2;
  const Kernel kernel([](const Value& x, Whole table) {
    const Value odd = x & 1;
    return table[odd];
  });
  const Array ints = Upload({1, 2});

  EXPECT_TRUE(Fails(ErrorKind::type, Line(line), [&] { kernel(0.5, ints); }));
  EXPECT_TRUE(Fails(ErrorKind::type, "takes 2 arguments, but got 1", [&] { kernel(ints); }));
  EXPECT_TRUE(Fails(ErrorKind::type, "argument 2 is a Whole", [&] { kernel(ints, 3); }));
  EXPECT_THROW(kernel(ints, ints.reshape({1, 2})), Error);
  EXPECT_THAT(kernel(ints, ints).to_vector<int>(), ElementsAre(2, 1));
}

TEST_F(KernelTest, AValueMustBeAssignedOnEveryWay) {
  const auto sign = [](bool has_else) {
    return Kernel([&](const Value& x) {
      Value result;
      if_(
          x < 0, [&] { result = -1; },
          [&] {
            if (has_else) result = 1;
          });
      return result;
    });
  };

  ExpectSame(sign(true), [](int64_t x) { return x < 0 ? -1 : 1; });
  EXPECT_TRUE(Fails(ErrorKind::type, "before it is assigned", [&] { sign(false)(Upload({1})); }));
}

TEST(KernelTracing, RefusesWhatIsOutOfPlace) {
  const auto refuses = [](const std::string& text, auto function) {
    return Fails(ErrorKind::type, text, [&] { const Kernel kernel(function); });
  };
  std::optional<Value> escaped;

  EXPECT_TRUE(refuses("after its branch or loop has ended", [&](const Value& x) {
    if_(x > 0, [&] { escaped.emplace(x); });
    return *escaped;
  }));
  EXPECT_TRUE(refuses("another kernel", [&](const Value& x) { return x + *escaped; }));
  EXPECT_TRUE(refuses("break_ is in no", [](const Value& x) { return break_(), x; }));
  EXPECT_TRUE(refuses("has 2 results", [](const Value& x) { return return_({x, x}), x; }));
  EXPECT_TRUE(Fails(ErrorKind::type, "only within the lambda", [] { return Value(1); }));
}

}  // namespace
}  // namespace arrayd::test
