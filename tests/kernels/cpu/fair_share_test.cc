#include <gtest/gtest.h>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <deque>
#include <latch>
#include <string>
#include <thread>
#include <vector>

#include "kernels/cpu/routines/sort_words.h"
#include "kernels/cpu/runtime/thread_pool.h"
#include "kernels/fair_clock.h"
#include "tests/kernels/device_fixture.h"

namespace arrayd::kernels::cpu {
namespace {

using std::chrono_literals::operator""h;
using std::chrono_literals::operator""ms;

// Gives turns of a millisecond to two shares that always wait, and spells out who got each.
std::string Turns(FairClock& clock, Share& a, Share& b, int count) {
  std::string order;
  for (int turn = 0; turn < count; ++turn) {
    Share& next = clock.Rank(a) <= clock.Rank(b) ? a : b;
    clock.CatchUp(next);
    clock.Serve(next);
    FairClock::Charge(next, 1ms);
    order += &next == &a ? 'a' : 'b';
  }
  return order;
}

TEST(FairClock, InterleavesSharesByWeight) {
  FairClock clock;
  Share a(4);
  Share b(1);

  EXPECT_EQ(Turns(clock, a, b, 15), "abaaaabaaaabaaa");
}

TEST(FairClock, OwesAnIdleShareOnlyAMoment) {
  FairClock clock;
  Share idle(1);
  Share busy(1);
  FairClock::Charge(busy, 1h);
  clock.Serve(busy);

  EXPECT_EQ(Turns(clock, idle, busy, 31), std::string(25, 'a') + "ababab");
}

// Callers that keep the pool busy until they are destroyed.
class Load {
 public:
  Load(ThreadPool& pool, Share& share, int callers) : pool_(pool) {
    for (int i = 0; i < callers; ++i) {
      threads_.emplace_back([&] {
        pool.Run({share, cancelled_}, int64_t{1} << 60,
                 [](int64_t) { std::this_thread::sleep_for(1ms); });
      });
    }
  }
  ~Load() {
    cancelled_ = true;
    pool_.DropCancelled();
  }

 private:
  ThreadPool& pool_;
  std::atomic<bool> cancelled_ = false;
  std::deque<std::jthread> threads_;
};

void AwaitUse(const Share& share, std::chrono::nanoseconds more) {
  const auto enough = share.device_time() + more;
  while (share.device_time() < enough) std::this_thread::sleep_for(1ms);
}

// The pool divides the time that it has measured, so a slow machine does not change the ratio.
TEST(FairShare, FollowsWeightsAndNotTheNumberOfCallers) {
  for (const int seats : {1, 3}) {
    ThreadPool pool(seats);
    Share major(3);
    Share minor(1);
    const Load many(pool, minor, 8);
    AwaitUse(minor, 100ms);
    const Load one(pool, major, 1);
    AwaitUse(major, 200ms);

    const auto major_before = major.device_time();
    const auto minor_before = minor.device_time();
    AwaitUse(minor, 300ms);

    const std::chrono::duration<double> major_time = major.device_time() - major_before;
    EXPECT_NEAR(major_time / (minor.device_time() - minor_before), 3, 1) << seats << " seats";
  }
}

// Another share's task, which holds the only seat until it is released.
struct FullPool {
  FullPool() { seated.wait(); }

  ThreadPool pool{1};
  Share other{1};
  std::atomic<bool> never = false;
  std::latch seated{1};
  std::latch released{1};
  std::jthread holder{[this] {
    pool.Run({other, never}, 1, [&](int64_t) {
      seated.count_down();
      released.wait();
    });
  }};
};

TEST(FairShare, BriefWorkThatIsOwedNeedsNoSeatAndIsCharged) {
  FullPool full;
  Share light(1);

  full.pool.RunBrief({light, full.never}, [] { std::this_thread::sleep_for(1ms); });

  EXPECT_GE(light.device_time(), 1ms);
  full.released.count_down();
}

TEST(FairShare, BriefWorkBeyondItsPartWaitsForASeatUntilItIsCancelled) {
  FullPool full;
  Share greedy(1);
  FairClock::Charge(greedy, 1h);
  std::atomic<bool> cancelled = false;
  std::latch asking(1);
  bool ran = false;
  std::thread caller([&] {
    asking.count_down();
    full.pool.RunBrief({greedy, cancelled}, [&] { ran = true; });
  });
  asking.wait();
  std::this_thread::sleep_for(20ms);

  cancelled = true;
  full.pool.DropCancelled();

  caller.join();
  EXPECT_FALSE(ran);
  full.released.count_down();
}

TEST(SortWordsInSlices, SortsSkewedWordsAndPausesAfterEachSlice) {
  std::vector<uint64_t> words(3 * kSliceWords + 5);
  for (uint64_t i = 0; i < words.size(); ++i) words[i] = i * 0x9e3779b97f4a7c15 >> (i % 64);
  std::vector<uint64_t> expected = words;
  SortWords(expected.data(), std::ssize(expected));

  int slices = 0;
  for (Sliced sort = SortWordsInSlices(words.data(), std::ssize(words)); sort.RunSlice();) ++slices;

  EXPECT_TRUE(words == expected);
  EXPECT_GT(slices, 8);
}

TEST(SortWords, SortsFewValuesOnEitherSideOfWhatIsCounted) {
  for (const uint32_t count : {100U, 40'000U}) {
    for (const uint32_t span : {1U, count - 1, count, 32'767U, 32'768U}) {
      std::vector<uint32_t> words(count);
      for (uint32_t i = 0; i < count; ++i) words[i] = ~0U - i * 0x9e3779b9 % (span + 1);
      words.back() = ~0U - span;
      std::vector<uint32_t> expected = words;
      std::ranges::sort(expected);

      SortWords(words.data(), count);

      EXPECT_TRUE(words == expected) << count << " words that span " << span;
    }
  }
}

}  // namespace
}  // namespace arrayd::kernels::cpu
