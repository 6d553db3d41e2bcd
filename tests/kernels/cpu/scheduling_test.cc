#include <gtest/gtest.h>

#include <atomic>
#include <cstdint>
#include <memory>
#include <thread>
#include <vector>

#include "kernels/cpu/cpu_device.h"
#include "kernels/cpu/program/schedule.h"
#include "kernels/cpu/runtime/cpu_stream.h"
#include "kernels/cpu/runtime/thread_pool.h"
#include "tests/kernels/device_fixture.h"

namespace arrayd::kernels::cpu {
namespace {

constexpr int64_t kEndless = int64_t{1} << 60;

// Sums of a repeated 1, which take as long as asked and need no memory.
struct Count {
  void Launch(Stream& stream, int64_t length, int64_t results = 1, bool inner = true) {
    totals.resize(results);
    Must(stream.Launch({{{.dtype = model::DType::kInt64}}, {{0, 1}}, Fold::kSum},
                       {.shape = {results, length},
                        .operands = {{reinterpret_cast<std::byte*>(&one), {0, 0}},
                                     {reinterpret_cast<std::byte*>(totals.data()), {8, 0}}},
                        .reduced_rank = 1,
                        .fold_is_inner = inner}));
  }

  int64_t one = 1;
  std::vector<int64_t> totals;
};

TEST(CpuStream, BriefWorkOnAnIdleStreamHasEndedOnReturn) {
  const auto stream = Must(TestDevice().OpenStream());
  Count count;

  count.Launch(*stream, 100);

  EXPECT_EQ(count.totals[0], 100);
  EXPECT_TRUE(Must(stream->Record(Timing::kUntimed))->Ready());
}

TEST(CpuStream, WorkOfAFewTasksOnAFreeDeviceHasEndedOnReturn) {
  const auto device = Must(Open({.threads = 3}));
  const auto stream = Must(device->OpenStream());
  Count count;

  for (int turn = 0; turn < 100; ++turn) {
    count.Launch(*stream, 1'000'000 + turn);

    ASSERT_EQ(count.totals[0], 1'000'000 + turn);
  }
}

TEST(CpuStream, ALentCallerRunsShortWorkButQueuesLongWork) {
  const auto device = Must(Open({.threads = 3}));
  const auto stream = Must(device->OpenStream());
  Count modest;
  Count endless;

  stream->LendCaller(true);
  modest.Launch(*stream, 6'000'000);
  EXPECT_EQ(modest.totals[0], 6'000'000);

  stream->LendCaller(true);
  endless.Launch(*stream, kEndless);
  const auto ended = Must(stream->Record(Timing::kUntimed));
  EXPECT_FALSE(ended->Ready());
  stream->Cancel();
  EXPECT_TRUE(ended->Wait().ok());
}

TEST(CpuStream, AnEndlessKernelTakesTurnsWithOthersUntilItIsCancelled) {
  for (const int threads : {1, 3}) {
    for (const bool inner : {true, false}) {
      const auto device = Must(Open({.threads = threads}));
      const auto hog = Must(device->OpenStream());
      const auto other = Must(device->OpenStream());
      Count endless;
      Count modest;
      endless.Launch(*hog, kEndless / 1024, 1024, inner);
      const auto ended = Must(hog->Record(Timing::kUntimed));

      for (int turn = 0; turn < 3; ++turn) {
        modest.Launch(*other, 1'000'000 + turn);
        Finish(*other);
        EXPECT_EQ(modest.totals[0], 1'000'000 + turn);
      }
      EXPECT_FALSE(ended->Ready());
      hog->Cancel();

      EXPECT_TRUE(ended->Wait().ok());
    }
  }
}

// Holds a stream up behind an endless kernel, calls `submit` well over `bound` times, and checks
// after each that the work of `bound` calls earlier has ended.
template <class Submit>
void ExpectBoundedBacklog(int bound, Submit submit) {
  const auto gate = Must(TestDevice().OpenStream());
  const auto stream = Must(TestDevice().OpenStream());
  Count endless;
  endless.Launch(*gate, kEndless);
  Must(stream->Await(Must(gate->Record(Timing::kUntimed))));
  std::atomic<int> submitted = 0;
  std::thread opener([&] {
    while (submitted < bound - 1) std::this_thread::yield();
    gate->Cancel();
  });

  std::vector<std::shared_ptr<const Event>> events;
  int overtaken = 0;
  for (int i = 0; i < 3 * bound; ++i, ++submitted) {
    submit(*stream);
    events.push_back(Must(stream->Record(Timing::kUntimed)));
    if (i > bound && !events[i - bound - 1]->Ready()) ++overtaken;
  }
  opener.join();
  Finish(*stream);

  EXPECT_EQ(overtaken, 0);
}

TEST(CpuStream, AFullQueueBlocksTheCaller) {
  Count count;
  ExpectBoundedBacklog(kMaxQueuedTasks, [&](Stream& stream) { count.Launch(stream, 1000); });
}

TEST(CpuStream, QueuedUploadsHoldBoundedMemory) {
  constexpr int kUploads = 16;
  const std::vector<std::byte> source(kMaxQueuedUploadBytes / kUploads);
  std::vector<std::byte> target(source.size());
  ExpectBoundedBacklog(kUploads,
                       [&](Stream& stream) { Must(stream.CopyToDevice(target.data(), source)); });
}

TEST(ThreadPool, RunsEachTaskOnceAndSeatsNoMoreThreadsThanAllowed) {
  constexpr int kSeats = 3;
  constexpr int kTasks = 500;
  ThreadPool pool(kSeats);
  Share share(1);
  const std::atomic<bool> cancelled = false;
  std::atomic<int> running = 0;
  std::atomic<bool> overfull = false;
  std::vector<std::vector<int>> runs(5, std::vector<int>(kTasks));

  std::vector<std::thread> callers;
  callers.reserve(runs.size());
  for (std::vector<int>& mine : runs) {
    callers.emplace_back([&] {
      pool.Run({share, cancelled}, kTasks, [&](int64_t index) {
        if (++running > kSeats) overfull = true;
        ++mine[index];
        std::this_thread::yield();
        --running;
      });
    });
  }
  for (std::thread& caller : callers) caller.join();

  EXPECT_FALSE(overfull);
  for (const std::vector<int>& mine : runs) EXPECT_EQ(mine, std::vector<int>(kTasks, 1));
}

TEST(ThreadPool, IsFreeOnlyWhileNothingRunsAndNobodyElseHasUsedIt) {
  ThreadPool pool(2);
  Share mine(1);
  Share other(1);
  const std::atomic<bool> cancelled = false;

  EXPECT_TRUE(pool.IsFreeFor(mine));
  pool.Run({mine, cancelled}, 1, [&](int64_t) { EXPECT_FALSE(pool.IsFreeFor(mine)); });
  EXPECT_TRUE(pool.IsFreeFor(mine));
  pool.Run({other, cancelled}, 1, [](int64_t) {});
  EXPECT_FALSE(pool.IsFreeFor(mine));
}

TEST(ThreadPool, GoesBackwardIfAsked) {
  ThreadPool pool(1);
  Share share(1);
  const std::atomic<bool> cancelled = false;
  std::vector<int64_t> order;

  pool.Run(
      {share, cancelled}, 3, [&](int64_t index) { order.push_back(index); },
      ThreadPool::Direction::kBackward);

  EXPECT_EQ(order, (std::vector<int64_t>{2, 1, 0}));
}

TEST(ThreadPool, GivesALoneCallerEverySeat) {
  constexpr int kSeats = 4;
  ThreadPool pool(kSeats);
  Share share(1);
  const std::atomic<bool> cancelled = false;
  std::atomic<int> arrived = 0;

  pool.Run({share, cancelled}, kSeats, [&](int64_t) {
    for (++arrived; arrived < kSeats;) std::this_thread::yield();
  });

  EXPECT_EQ(arrived, kSeats);
}

TEST(ScheduleCache, KeepsWhatIsUsedAndDropsTheRest) {
  const auto copy_of = [](uint16_t operand) { return Program{{{.args = {operand}}}, {{0, 0}}}; };
  ScheduleCache cache;
  const std::weak_ptr<const Schedule> used = Must(cache.Get(copy_of(1)));
  const std::weak_ptr<const Schedule> unused = Must(cache.Get(copy_of(2)));

  for (uint16_t operand = 3; operand < 3000; ++operand) {
    Must(cache.Get(copy_of(operand)));
    Must(cache.Get(copy_of(1)));
  }

  EXPECT_FALSE(used.expired());
  EXPECT_TRUE(unused.expired());
}

}  // namespace
}  // namespace arrayd::kernels::cpu
