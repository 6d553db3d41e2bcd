// Transfers, streams, events, callbacks and threads.
#include <atomic>
#include <csignal>
#include <future>
#include <thread>

#include "tests/client/fixture.h"

namespace arrayd::test {
namespace {

using Ints = std::vector<int32_t>;
using namespace std::chrono_literals;

constexpr int kLargestInline = (1 << 20) / sizeof(int32_t);

using Transfers = SessionTest;
ARRAYD_OVER_BOTH_TRANSPORTS(Transfers);

TEST_P(Transfers, ElementsComeBackOnEitherSideOfEveryLimit) {
  for (const int count : {0, 1, kLargestInline, kLargestInline + 1, 2 * kLargestInline, kLarge}) {
    const Ints sent = Counting(count, count);

    EXPECT_TRUE(session_.from_host(sent).to_vector<int32_t>() == sent) << count;
  }
}

TEST_P(Transfers, ABlockingUploadHasConsumedItsSource) {
  for (const int count : {5, kLarge}) {
    Ints source = Counting(count);
    const Array made = session_.from_host(source);
    const Array overwritten = session_.empty(count, DType::int32);
    overwritten.set(Bytes(source));

    source.assign(count, -1);

    EXPECT_TRUE(made.to_vector<int32_t>() == Counting(count));
    EXPECT_TRUE(overwritten.to_vector<int32_t>() == Counting(count));
  }
}

TEST_P(Transfers, HostMemoryMayBeInFortranOrder) {
  const Array a = session_.from_host(Counting(6), {2, 3}, Order::fortran);

  EXPECT_EQ(a.to_vector<int32_t>(), (Ints{0, 2, 4, 1, 3, 5}));
  EXPECT_EQ(a.copy().to_vector<int32_t>(Order::fortran), Counting(6));
}

TEST_P(Transfers, AStridedViewIsReadAndWrittenDensely) {
  for (const int count : {3, kLargestInline + 1}) {
    const Array whole = session_.zeros(2 * count, DType::int32);
    const Array odd_backwards = whole.slice(Slice{.step = -2});
    Ints source = Counting(count, 1);
    Ints expected(2 * count);
    for (int i = 0; i < count; ++i) expected[2 * (count - i) - 1] = source[i];

    odd_backwards.set(Bytes(source));

    EXPECT_TRUE(whole.to_vector<int32_t>() == expected);
    EXPECT_TRUE(odd_backwards.to_vector<int32_t>() == source);
  }
}

TEST_P(Transfers, AnyNonzeroByteReadsAsTrue) {
  const Array flags = session_.from_host(std::vector<uint8_t>{0, 2}).view(DType::bool_);

  EXPECT_EQ(flags.to_vector<bool>(), (std::vector{false, true}));
  EXPECT_EQ(flags.slice(Slice{1}).item<bool>(), true);
}

TEST_P(Transfers, TheWrongTypeOrSizeIsRefused) {
  const Array a = session_.zeros(3, DType::int32);
  Ints two(2);

  EXPECT_TRUE(Fails(ErrorKind::type, "int32, not float32", [&] { a.to_vector<float>(); }));
  EXPECT_TRUE(Fails(ErrorKind::value, "3 elements", [&] { a.item<int32_t>(); }));
  EXPECT_TRUE(Fails(ErrorKind::value, "host memory has 8", [&] { a.get(Bytes(two)); }));
  EXPECT_TRUE(Fails(ErrorKind::value, "host memory has 8", [&] { a.set(Bytes(two)); }));
  EXPECT_TRUE(Fails(ErrorKind::value, "has 12 bytes", [&] { session_.from_host(two, 3); }));
}

TEST_P(Transfers, AnAsyncUploadKeepsItsSourceUntilItIsSent) {
  auto source = std::make_shared<Ints>(Counting(kLarge));
  const std::weak_ptr<Ints> watched = source;
  daemon_.Signal(SIGSTOP);

  const Array a = session_.from_host_async(source, kLarge);
  source.reset();
  EXPECT_FALSE(watched.expired());

  daemon_.Signal(SIGCONT);
  EXPECT_TRUE(Eventually([&] { return watched.expired(); }));
  EXPECT_TRUE(a.to_vector<int32_t>() == Counting(kLarge));
}

TEST_P(Transfers, ADownloadIsASnapshot) {
  for (const int count : {5, kLarge}) {
    const Array a = session_.from_host(Counting(count));
    const auto received = std::make_shared<Ints>(count);

    const Event arrived = a.get_async(Bytes(*received), received, Order::c, session_.stream());
    a.fill(-1);
    arrived.wait();

    EXPECT_TRUE(*received == Counting(count));
  }
}

TEST_P(Transfers, SynchronizeWaitsForAsyncTransfers) {
  const Stream stream = session_.stream();
  const Array a = session_.empty(kLarge, DType::int32);
  const auto source = std::make_shared<Ints>(Counting(kLarge));
  Ints received(kLarge);

  a.set_async(Bytes(*source), source, Order::c, stream);
  a.get_async(Bytes(received), nullptr, Order::c, stream);
  stream.synchronize();

  EXPECT_TRUE(received == *source);
}

TEST_P(Transfers, WorkThatWaitsForUploadsDoesNotHoldThemUp) {
  constexpr int kUploads = 24;
  Array total = session_.zeros({}, DType::int32);

  for (int i = 1; i <= kUploads; ++i) {
    total += session_.from_host_async(Ints(kLargestInline + 1, i), kLargestInline + 1).slice(-1);
    total += session_.from_host(Ints(kLargestInline, i)).slice(-1);
  }

  EXPECT_EQ(total.item<int32_t>(), kUploads * (kUploads + 1));
}

using Events = SessionTest;
ARRAYD_OVER_BOTH_TRANSPORTS(Events);

TEST_P(Events, StreamsNeverChangeAResult) {
  const Stream producer = session_.stream();
  const Stream consumer = session_.stream();
  const Array a = session_.zeros(100, DType::int32);

  const StreamGuard outer(consumer);
  {
    const StreamGuard inner(producer);
    a += 2;
  }
  consumer.wait(producer.record());
  a *= 3;

  EXPECT_EQ(a.to_vector<int32_t>(), Ints(100, 6));
}

TEST_P(Events, AnEventBecomesReadyWithoutAWait) {
  const Event event = session_.current_stream().record();

  EXPECT_TRUE(Eventually([&] { return event.ready(); }));
}

TEST_P(Events, ElapsedTimesAddUp) {
  const Stream stream = session_.current_stream();
  const Event start = stream.record();
  const Array sum = session_.arange(10'000).sum();
  const Event middle = stream.record();
  const Array max = session_.arange(10'000).max();
  const Event end = stream.record();

  EXPECT_GT(middle.elapsed_since(start).count(), 0);
  EXPECT_GT(end.elapsed_since(start), middle.elapsed_since(start));
}

TEST_P(Events, AWaitGivesUpAtItsDeadlineAndCanBeRepeated) {
  daemon_.Signal(SIGSTOP);
  const Array a = session_.ones(3) + 1;
  const Event event = session_.current_stream().record();

  EXPECT_FALSE(event.ready());
  EXPECT_FALSE(event.wait_for(5ms));
  EXPECT_FALSE(a.wait_for(5ms));
  EXPECT_FALSE(a.wait_until(Deadline::min()));

  daemon_.Signal(SIGCONT);
  EXPECT_TRUE(a.wait_for(std::chrono::nanoseconds::max()));
  EXPECT_TRUE(event.wait_for(harness::kPatience));
}

TEST_P(Events, StreamsAndEventsReleaseTheirHandles) {
  session_.stream().record();

  session_.synchronize();

  EXPECT_EQ(Stat("handles"), 0);
}

TEST_P(Events, ACallbackRunsUnaskedAndMayWaitOnItsSession) {
  const Array a = session_.arange(kLarge, DType::int32);
  std::promise<Ints> seen;

  session_.current_stream().record().then([&](const std::optional<Error>& error) {
    seen.set_value(error ? Ints() : a.to_vector<int32_t>());
  });

  EXPECT_TRUE(seen.get_future().get() == Counting(kLarge));
}

TEST_P(Events, CallbacksOfAPastEventRunInOrder) {
  const Event event = session_.current_stream().record();
  event.wait();
  Ints order;
  std::promise<void> finished;

  for (int i = 0; i < 3; ++i) event.then([&order, i](const auto&) { order.push_back(i); });
  event.then([&](const auto&) { finished.set_value(); });

  finished.get_future().wait();
  EXPECT_EQ(order, Counting(3));
}

TEST_P(Events, ACallbackMayDropTheLastReferenceToItsSession) {
  std::promise<void> others_gone;
  std::promise<void> dropped;
  {
    const Session own = connect(address());
    own.current_stream().record().then([&, last = own](const auto&) mutable {
      others_gone.get_future().wait();
      last = Session();
      dropped.set_value();
    });
  }

  others_gone.set_value();

  dropped.get_future().wait();
  EXPECT_TRUE(Eventually([&] { return Stat("sessions") == 1; }));
}

TEST_P(Events, ACallbackThatItsSessionDoesNotOutliveGetsAnError) {
  std::optional<Error> seen;
  daemon_.Signal(SIGSTOP);
  session_.current_stream().record().then([&](const std::optional<Error>& error) { seen = error; });

  session_ = Session();

  ASSERT_TRUE(seen);
  EXPECT_EQ(seen->kind(), ErrorKind::connection);
  EXPECT_EQ(seen->code(), StatusCode::cancelled);
}

TEST_P(Events, WhatACallbackThrowsIsThrownOnceByTheNextWait) {
  const Event event = session_.current_stream().record();
  std::promise<void> finished;
  event.then([](const auto&) { throw std::runtime_error("out of tea"); });
  event.then([&](const auto&) { finished.set_value(); });
  finished.get_future().wait();

  EXPECT_TRUE(Fails(ErrorKind::internal, "out of tea", [&] { session_.synchronize(); }));
  EXPECT_NO_THROW(session_.synchronize());
}

TEST_P(Events, ManyThreadsShareOneSession) {
  constexpr int kThreads = 8;
  constexpr int kRounds = 40;
  const Array counter = session_.zeros({}, DType::int32);
  std::atomic<int> callbacks = 0;
  const auto work = [&](int id) {
    const Stream stream = id % 2 == 0 ? session_.stream() : session_.current_stream();
    const StreamGuard guard(stream);
    for (int round = 0; round < kRounds; ++round) {
      const int count = round == id ? kLargestInline + 1 : 4;
      const Array shifted = session_.from_host_async(Counting(count, round), count) + id;
      counter += 1;
      stream.record().then([&](const auto& error) { callbacks += error ? 0 : 1; });
      EXPECT_TRUE(shifted.to_vector<int32_t>() == Counting(count, round + id));
    }
  };

  {
    std::vector<std::jthread> threads;
    threads.reserve(kThreads);
    for (int id = 0; id < kThreads; ++id) threads.emplace_back(work, id);
  }

  EXPECT_EQ(counter.item<int32_t>(), kThreads * kRounds);
  EXPECT_TRUE(Eventually([&] { return callbacks == kThreads * kRounds; }));
  EXPECT_EQ(Stat("handles"), 1);
}

}  // namespace
}  // namespace arrayd::test
