#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>
#include <future>
#include <memory>
#include <span>
#include <thread>
#include <vector>

#include "proto/model/error.h"
#include "tests/kernels/device_fixture.h"
#include "tests/reference/samples.h"

namespace arrayd::kernels {
namespace {

using model::DType;

// Enough elements that a back end queues the work and spreads it over its threads.
constexpr int64_t kLarge = 1 << 17;

std::unique_ptr<Stream> NewStream(Device& device = TestDevice()) {
  return Must(device.OpenStream());
}

std::shared_ptr<const Event> Record(Stream& stream, Timing timing = Timing::kUntimed) {
  return Must(stream.Record(timing));
}

std::vector<std::byte> RandomBytes(int64_t count) {
  std::vector<std::byte> bytes(count);
  reference::Random random(count);
  for (int64_t at = 0; at < count; at += 8) {
    const uint64_t bits = random.Bits();
    std::memcpy(&bytes[at], &bits, std::min<int64_t>(8, count - at));
  }
  return bytes;
}

// An array of equal numbers, whose final value tells in which order its updates ran.
class Tally {
 public:
  explicit Tally(int64_t size, Device& device = TestDevice())
      : buffer_(device, size * sizeof(uint32_t)), size_(size) {}

  void Reset(Stream& stream, uint32_t value = 0) {
    const std::vector<uint32_t> values(size_, value);
    Must(stream.CopyToDevice(buffer_.data(), std::as_bytes(std::span(values))));
    expected_ = value;
  }

  // Launches x = x * 3 + term.
  void Update(Stream& stream, uint32_t term) {
    using enum Step::Kind;
    static const Program kProgram = {
        .steps = {{kLoad, DType::kUInt32},
                  {.kind = kScalar, .dtype = DType::kUInt32, .args = {0}},
                  {kApply, DType::kUInt32, model::Op::kMultiply, {0, 1}},
                  {.kind = kScalar, .dtype = DType::kUInt32, .args = {1}},
                  {kApply, DType::kUInt32, model::Op::kAdd, {2, 3}}},
        .stores = {{.step = 4, .operand = 1}}};
    const Operand operand = {buffer_.data(), {sizeof(uint32_t)}};
    Must(stream.Launch(kProgram, {.shape = {size_},
                                  .operands = {operand, operand},
                                  .scalars = {AsElement(3), AsElement(term)}}));
    expected_ = expected_ * 3 + term;
  }

  bool IsUpToDate(Stream& stream) const { return AllEqual(buffer_.Read(stream).data(), expected_); }

  bool AllEqual(const std::byte* copy, uint32_t value) const {
    const std::vector<uint32_t> values(size_, value);
    return std::memcmp(copy, values.data(), size_ * sizeof(uint32_t)) == 0;
  }

  std::shared_ptr<const std::byte> StartCopy(Stream& stream) const {
    return Must(stream.CopyToHost(buffer_.data(), size_ * sizeof(uint32_t)));
  }

 private:
  static model::Element AsElement(uint32_t value) {
    model::Element element;
    std::memcpy(element.bytes.data(), &value, sizeof(value));
    return element;
  }

  DeviceBuffer buffer_;
  int64_t size_;
  uint32_t expected_ = 0;
};

TEST(Device, DescribesItself) {
  const DeviceInfo& info = TestDevice().info();

  EXPECT_TRUE(info.name == "cpu" || info.name.starts_with("cuda:")) << info.name;
  EXPECT_NE(info.description, "");
  EXPECT_GT(info.memory_bytes, 0);
  EXPECT_TRUE(TestDevice().Health().ok());
}

TEST(Device, AllocationsAreAlignedAndUsableToTheLastByte) {
  for (const int64_t size : {1, 63, 4096, 4097, (2 << 20) - 1, (9 << 20) + 3}) {
    const DeviceBuffer buffer(TestDevice(), size);
    const DeviceBuffer neighbour(TestDevice(), size);
    const std::unique_ptr<Stream> stream = NewStream();
    const std::vector<std::byte> bytes = RandomBytes(size);

    Must(stream->CopyToDevice(buffer.data(), bytes));
    Must(stream->CopyToDevice(neighbour.data(), std::vector<std::byte>(size)));

    EXPECT_EQ(reinterpret_cast<uintptr_t>(buffer.data()) % 64, 0U) << size;
    EXPECT_TRUE(buffer.Read(*stream) == bytes) << size;
    Finish(*stream);
  }
}

TEST(Device, WorksOnAfterRunningOutOfMemory) {
  for (const int64_t size : {int64_t{1} << 50, INT64_MAX}) {
    const absl::Status status = TestDevice().Allocate(size).status();

    ASSERT_FALSE(status.ok()) << size;
    EXPECT_EQ(model::KindOf(status), model::ErrorKind::kMemory) << status;
  }

  Tally tally(100);
  const std::unique_ptr<Stream> stream = NewStream();
  tally.Reset(*stream);
  tally.Update(*stream, 1);
  EXPECT_TRUE(tally.IsUpToDate(*stream));
  EXPECT_TRUE(TestDevice().Health().ok());
}

TEST(Device, ClosingOneLeavesAnotherWorking) {
  Tally tally(100);
  const std::unique_ptr<Stream> stream = NewStream();
  tally.Reset(*stream);
  tally.Update(*stream, 1);

  {
    const std::unique_ptr<Device> other = OpenTestDevice();
    Tally other_tally(100, *other);
    const std::unique_ptr<Stream> other_stream = NewStream(*other);
    other_tally.Reset(*other_stream);
    other_tally.Update(*other_stream, 2);
    EXPECT_TRUE(other_tally.IsUpToDate(*other_stream));
  }

  tally.Update(*stream, 3);
  EXPECT_TRUE(tally.IsUpToDate(*stream));
}

TEST(Stream, SmallAndLargeLaunchesRunInOrder) {
  Tally large(kLarge);
  Tally small(3);
  const std::unique_ptr<Stream> stream = NewStream();
  large.Reset(*stream);
  small.Reset(*stream);

  // More launches than a queue is likely to hold.
  for (uint32_t i = 0; i < 3000; ++i) {
    if (i % 500 == 0) large.Update(*stream, i);
    small.Update(*stream, i);
  }

  EXPECT_TRUE(large.IsUpToDate(*stream));
  EXPECT_TRUE(small.IsUpToDate(*stream));
}

TEST(Stream, CopiesKeepTheirPlaceAmongLaunches) {
  for (const int64_t size : {int64_t{3}, kLarge}) {
    Tally backlog(kLarge);
    Tally tally(size);
    const std::unique_ptr<Stream> stream = NewStream();
    backlog.Reset(*stream);
    for (uint32_t i = 0; i < 4; ++i) backlog.Update(*stream, i);

    tally.Reset(*stream, 1);
    tally.Update(*stream, 2);
    const std::shared_ptr<const std::byte> first = tally.StartCopy(*stream);
    tally.Update(*stream, 4);
    tally.Reset(*stream, 10);
    const std::shared_ptr<const std::byte> second = tally.StartCopy(*stream);
    tally.Update(*stream, 5);
    Finish(*stream);

    EXPECT_TRUE(tally.AllEqual(first.get(), 5));
    EXPECT_TRUE(tally.AllEqual(second.get(), 10));
    EXPECT_TRUE(tally.IsUpToDate(*stream));
  }
}

TEST(Stream, AnUploadHasConsumedItsSourceOnReturn) {
  for (const int64_t size : {5, 70'001, (5 << 20) + 1}) {
    Tally backlog(kLarge);
    const DeviceBuffer buffer(TestDevice(), size);
    const std::unique_ptr<Stream> stream = NewStream();
    std::vector<std::byte> source = RandomBytes(size);
    backlog.Reset(*stream);
    backlog.Update(*stream, 1);

    Must(stream->CopyToDevice(buffer.data(), source));
    std::memset(source.data(), 0, size);

    EXPECT_TRUE(buffer.Read(*stream) == RandomBytes(size)) << size;
  }
}

TEST(Stream, CopiesStartAndEndAtAnyByte) {
  const DeviceBuffer buffer(TestDevice(), 1000);
  const std::unique_ptr<Stream> stream = NewStream();
  std::vector<std::byte> expected = RandomBytes(1000);
  const std::vector<std::byte> patch = RandomBytes(77);
  Must(stream->CopyToDevice(buffer.data(), expected));

  Must(stream->CopyToDevice(buffer.data() + 13, patch));
  const std::shared_ptr<const std::byte> part = Must(stream->CopyToHost(buffer.data() + 7, 301));

  std::ranges::copy(patch, expected.begin() + 13);
  EXPECT_TRUE(buffer.Read(*stream) == expected);
  EXPECT_EQ(std::memcmp(part.get(), &expected[7], 301), 0);
}

TEST(Stream, ADownloadMayBeDroppedEarlyOrOutliveItsStream) {
  Tally tally(kLarge);
  std::unique_ptr<Stream> stream = NewStream();
  tally.Reset(*stream, 1);
  tally.Update(*stream, 1);

  tally.StartCopy(*stream).reset();
  tally.Update(*stream, 1);
  std::shared_ptr<const std::byte> kept = tally.StartCopy(*stream);
  Finish(*stream);
  stream.reset();

  EXPECT_TRUE(tally.AllEqual(kept.get(), 13));
  std::async(std::launch::async, [&] { kept.reset(); }).get();
}

TEST(Stream, ItsDestructorWaitsAndItsEventsOutliveIt) {
  Tally tally(kLarge);
  std::unique_ptr<Stream> stream = NewStream();
  tally.Reset(*stream);
  for (uint32_t i = 0; i < 5; ++i) tally.Update(*stream, i);
  const std::shared_ptr<const Event> event = Record(*stream);

  stream.reset();

  EXPECT_TRUE(event->Ready());
  EXPECT_TRUE(event->Wait().ok());
  EXPECT_TRUE(tally.IsUpToDate(*NewStream()));
}

TEST(Stream, AwaitOrdersWorkAcrossStreams) {
  for (const int64_t size : {int64_t{3}, kLarge}) {
    Tally backlog(kLarge);
    Tally tally(size);
    const std::array streams = {NewStream(), NewStream(), NewStream()};
    backlog.Reset(*streams[0]);
    for (uint32_t i = 0; i < 4; ++i) backlog.Update(*streams[0], i);
    tally.Reset(*streams[0]);

    for (uint32_t i = 0; i < 9; ++i) {
      tally.Update(*streams[i % 3], i);
      Must(streams[(i + 1) % 3]->Await(Record(*streams[i % 3])));
    }

    EXPECT_TRUE(tally.IsUpToDate(*streams[0]));
  }
}

TEST(Stream, AnEventAfterAnAwaitCoversTheAwaitedWork) {
  Tally tally(kLarge);
  const std::array streams = {NewStream(), NewStream(), NewStream()};
  tally.Reset(*streams[0]);
  for (uint32_t i = 0; i < 5; ++i) tally.Update(*streams[0], i);
  const std::shared_ptr<const Event> updated = Record(*streams[0]);

  Must(streams[0]->Await(updated));
  Must(streams[1]->Await(updated));
  Finish(*streams[1]);

  EXPECT_TRUE(updated->Ready());
  EXPECT_TRUE(tally.IsUpToDate(*streams[2]));
}

TEST(Stream, OnceCancelledItsEventsStillMarkTheEndOfItsWrites) {
  Tally abandoned(kLarge);
  Tally wanted(kLarge);
  std::unique_ptr<Stream> doomed = NewStream();
  const std::unique_ptr<Stream> stream = NewStream();
  abandoned.Reset(*doomed);
  wanted.Reset(*stream);
  for (uint32_t i = 0; i < 5; ++i) {
    abandoned.Update(*doomed, i);
    wanted.Update(*stream, i);
  }
  const std::shared_ptr<const Event> before = Record(*doomed);

  std::future<void> cancelled = std::async(std::launch::async, [&] { doomed->Cancel(); });
  abandoned.Update(*doomed, 5);
  cancelled.get();
  Finish(*doomed);
  abandoned.Reset(*stream, 7);
  Finish(*stream);
  doomed.reset();

  EXPECT_TRUE(before->Ready());
  EXPECT_TRUE(abandoned.IsUpToDate(*stream));
  EXPECT_TRUE(wanted.IsUpToDate(*stream));
  EXPECT_TRUE(TestDevice().Health().ok());
}

TEST(Event, BecomesReadyWithoutAnyoneWaiting) {
  Tally tally(kLarge);
  const std::unique_ptr<Stream> stream = NewStream();
  tally.Reset(*stream);
  tally.Update(*stream, 1);

  const std::shared_ptr<const Event> event = Record(*stream);
  while (!event->Ready()) std::this_thread::yield();

  EXPECT_TRUE(tally.IsUpToDate(*NewStream()));
}

TEST(Event, TimesBetweenEventsAddUp) {
  Tally tally(kLarge);
  const std::unique_ptr<Stream> stream = NewStream();
  tally.Reset(*stream);

  const std::shared_ptr<const Event> start = Record(*stream, Timing::kTimed);
  tally.Update(*stream, 1);
  const std::shared_ptr<const Event> middle = Record(*stream, Timing::kTimed);
  tally.Update(*stream, 2);
  const std::shared_ptr<const Event> end = Record(*stream, Timing::kTimed);
  Must(end->Wait());

  const double first = Must(middle->Since(*start)).count();
  const double second = Must(end->Since(*middle)).count();
  const double whole = Must(end->Since(*start)).count();
  EXPECT_GT(first, 0);
  EXPECT_GT(second, 0);
  // CUDA gives milliseconds as a float, to about a microsecond.
  EXPECT_NEAR(first + second, whole, 2000 + whole * 1e-6);
  EXPECT_EQ(Must(end->Since(*end)).count(), 0);
}

TEST(Threads, EachCanDriveAStreamOfItsOwn) {
  std::array<std::future<bool>, 6> verdicts;
  for (uint32_t thread = 0; thread < verdicts.size(); ++thread) {
    verdicts[thread] = std::async(std::launch::async, [thread, &device = TestDevice()] {
      bool right = true;
      for (const int64_t size : {int64_t{5}, kLarge / 2, int64_t{1031}}) {
        Tally tally(size, device);
        const std::unique_ptr<Stream> stream = NewStream(device);
        tally.Reset(*stream, thread);
        for (uint32_t i = 0; i < 4; ++i) tally.Update(*stream, i);
        right = tally.IsUpToDate(*stream) && right;
      }
      return right;
    });
  }

  for (std::future<bool>& verdict : verdicts) EXPECT_TRUE(verdict.get());
}

TEST(Threads, ManyCanWaitForOneEvent) {
  Tally tally(kLarge);
  const std::unique_ptr<Stream> stream = NewStream();
  tally.Reset(*stream);
  for (uint32_t i = 0; i < 5; ++i) tally.Update(*stream, i);
  const std::shared_ptr<const Event> event = Record(*stream);

  std::array<std::future<bool>, 4> verdicts;
  for (std::future<bool>& verdict : verdicts) {
    verdict = std::async(std::launch::async, [&] {
      return event->Wait().ok() && event->Ready() && tally.IsUpToDate(*NewStream());
    });
  }

  for (std::future<bool>& verdict : verdicts) EXPECT_TRUE(verdict.get());
}

TEST(Threads, CanHandAStreamOn) {
  Tally tally(1031);
  std::unique_ptr<Stream> stream = NewStream();
  tally.Reset(*stream);

  for (uint32_t i = 0; i < 3; ++i) {
    std::async(std::launch::async, [&] { tally.Update(*stream, i); }).get();
  }
  std::async(std::launch::async, [&] { stream.reset(); }).get();

  EXPECT_TRUE(tally.IsUpToDate(*NewStream()));
}

}  // namespace
}  // namespace arrayd::kernels
