// Elements are read from kept pages, which never show anything but the session's latest writes.
#include <csignal>
#include <numeric>
#include <thread>

#include "tests/client/fixture.h"

namespace arrayd::test {
namespace {

class Pages : public SessionTest {
 protected:
  static int64_t SumOfElements(const Array& array) {
    int64_t sum = 0;
    for (int64_t i = 0; i < array.size(); ++i) sum += array.slice(i).item<int32_t>();
    return sum;
  }
};
ARRAYD_OVER_BOTH_TRANSPORTS(Pages);

TEST_P(Pages, ALoopOverElementsMakesARoundTripForEachPage) {
  constexpr int64_t kCount = 20'000;
  const Array array = session_.arange(0, kCount, 1, DType::int32);
  array.wait();
  const int64_t before = Stat("operations");

  EXPECT_EQ(SumOfElements(array), kCount * (kCount - 1) / 2);

  // There are 20 pages on one host, and each that is late costs an element's read.
  EXPECT_LT(Stat("operations") - before, 200);
}

TEST_P(Pages, PickingElementsNeverWaitsForADaemonThatIsBusy) {
  const Array array = session_.arange(0, 2000, 1, DType::int32);
  array.wait();
  daemon_.Signal(SIGSTOP);

  Array sum = array.slice(0);
  for (int i = 1; i < 1000; ++i) sum = sum + array.slice(i);

  daemon_.Signal(SIGCONT);
  EXPECT_EQ(sum.item<int32_t>(), 999 * 1000 / 2);
}

TEST_P(Pages, APageThatArrivesAfterAWriteIsDropped) {
  const Array array = session_.zeros(8, DType::int32);
  array.wait();
  daemon_.Signal(SIGSTOP);
  for (int i = 0; i < 1000; ++i) array.slice(i % 8);

  array.assign({3}, 5);
  daemon_.Signal(SIGCONT);
  session_.synchronize();

  EXPECT_EQ(SumOfElements(array), 5);
}

TEST_P(Pages, ThreadsThatCountInNeighbouringElementsLoseNothing) {
  constexpr int kThreads = 4;
  constexpr int kSteps = 300;
  const Array counters = session_.zeros(kThreads, DType::int32);
  const Array one = session_.ones(1, DType::int32).sum().astype(DType::int32);

  std::vector<std::jthread> threads;
  threads.reserve(kThreads);
  for (int own = 0; own < kThreads; ++own) {
    threads.emplace_back([&, own] {
      for (int step = 1; step <= kSteps; ++step) {
        counters.slice(own) += one.item<int32_t>() == 1 ? Operand(one) : Operand(0);
        ASSERT_EQ(counters.slice(own).item<int32_t>(), step);
      }
    });
  }
  threads.clear();

  EXPECT_EQ(counters.to_vector<int32_t>(), std::vector<int32_t>(kThreads, kSteps));
}

TEST_P(Pages, AKnownScalarServesWhereAnArrayIsNeeded) {
  const Array array = session_.arange(0, 100, 1, DType::int32);
  SumOfElements(array);

  const Array known = array.slice(7) * 2;

  EXPECT_TRUE(known.is_snapshot());
  EXPECT_EQ(known.broadcast_to(3).sum().item<int64_t>(), 42);
  EXPECT_EQ(array.slice(known).item<int32_t>(), 14);
}

}  // namespace
}  // namespace arrayd::test
