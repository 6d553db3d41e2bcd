// What a device does with other devices and other processes.

#include <fcntl.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <future>
#include <memory>
#include <vector>

#include "kernels/cpu/cpu_device.h"
#include "kernels/cuda/cuda_device.h"
#include "proto/model/error.h"
#include "tests/kernels/device_fixture.h"

namespace arrayd::kernels {
namespace {

using model::ErrorKind;
using Bytes = std::vector<std::byte>;

// More pieces than are staged at once, and not a whole number of them.
constexpr int64_t kManyPieces = (9 << 20) + 3;

Bytes Pattern(int64_t count) {
  Bytes bytes(count);
  for (int64_t i = 0; i < count; ++i) bytes[i] = static_cast<std::byte>(1 + i % 251);
  return bytes;
}

std::unique_ptr<Device> OpenHost() { return Must(cpu::Open({.threads = 1})); }

Bytes ContentsOf(const SharedMemory& memory, Stream& stream) {
  const auto copy = Must(stream.CopyToHost(memory.data(), memory.bytes()));
  Finish(stream);
  return {copy.get(), copy.get() + memory.bytes()};
}

// Sends bytes from `home` to `away` and back, ordered by events alone.
void ExpectRoundTrip(Device& home, Device& away, int64_t count) {
  const Bytes bytes = Pattern(count);
  const DeviceBuffer sent(home, count);
  const DeviceBuffer abroad(away, count);
  const DeviceBuffer returned(home, count);
  const std::unique_ptr<Stream> at_home = Must(home.OpenStream());
  const std::unique_ptr<Stream> at_away = Must(away.OpenStream());

  Must(at_home->CopyToDevice(sent.data(), bytes));
  Must(at_away->Await(Must(at_home->Record(Timing::kUntimed))));
  Must(at_away->CopyFrom(abroad.data(), home, sent.data(), count));
  Must(at_home->Await(Must(at_away->Record(Timing::kUntimed))));
  Must(at_home->CopyFrom(returned.data(), away, abroad.data(), count));

  EXPECT_TRUE(returned.Read(*at_home) == bytes) << count << " bytes";
}

// Ends when the test says so, and as it says.
class ForeignEvent : public Event {
 public:
  bool Ready() const override {
    return outcome_.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  }
  absl::Status Wait() const override { return outcome_.get(); }
  absl::StatusOr<std::chrono::nanoseconds> Since(const Event& /*start*/) const override {
    return absl::UnimplementedError("untimed");
  }

  void End(const absl::Status& outcome) { promise_.set_value(outcome); }

 private:
  std::promise<absl::Status> promise_;
  std::shared_future<absl::Status> outcome_ = promise_.get_future();
};

// Lowers one of this process's limits while it lives.
class Limit {
 public:
  Limit(decltype(RLIMIT_NOFILE) resource, rlim_t value) : resource_(resource) {
    getrlimit(resource, &before_);
    const rlimit lowered = {value, before_.rlim_max};
    setrlimit(resource, &lowered);
  }
  Limit(const Limit&) = delete;
  Limit& operator=(const Limit&) = delete;
  ~Limit() { setrlimit(resource_, &before_); }

 private:
  decltype(RLIMIT_NOFILE) resource_;
  rlimit before_{};
};

TEST(Uuid, IsSpelledAsNvidiaSmiDoes) {
  EXPECT_THAT(TestDevice().info().uuid,
              testing::MatchesRegex("[CG]PU-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"));
}

TEST(CopyFrom, GoesBetweenTheHostAndADevice) {
  const std::unique_ptr<Device> host = OpenHost();

  for (const int64_t count : {int64_t{1}, kManyPieces}) {
    ExpectRoundTrip(*host, TestDevice(), count);
    ExpectRoundTrip(TestDevice(), *host, count);
  }
}

TEST(CopyFrom, GoesBetweenGpus) {
  const std::string& name = TestDevice().info().name;
  if (name == "cpu") GTEST_SKIP() << "the device is not a GPU";
  if (Must(cuda::List()).size() < 2) GTEST_SKIP() << "there is only one GPU";
  const std::unique_ptr<Device> other = Must(cuda::Open({.ordinal = name == "cuda:0" ? 1 : 0}));

  ExpectRoundTrip(TestDevice(), *other, kManyPieces);
  EXPECT_NE(other->info().uuid, TestDevice().info().uuid);
}

TEST(CopyFrom, ToTheHostDoesNotHoldUpItsCaller) {
  const std::unique_ptr<Device> host = OpenHost();
  const Bytes bytes = Pattern(1000);
  const DeviceBuffer source(TestDevice(), 1000);
  const DeviceBuffer target(*host, 1000);
  const std::unique_ptr<Stream> stream = Must(host->OpenStream());
  const auto written = std::make_shared<ForeignEvent>();

  Must(stream->Await(written));
  Must(stream->CopyFrom(target.data(), TestDevice(), source.data(), 1000));
  Must(Must(TestDevice().OpenStream())->CopyToDevice(source.data(), bytes));
  written->End(absl::OkStatus());

  EXPECT_TRUE(target.Read(*stream) == bytes);
}

TEST(Await, OnTheHostPassesAnotherDevicesFailureToLaterEventsOnly) {
  const std::unique_ptr<Device> host = OpenHost();
  const std::unique_ptr<Stream> stream = Must(host->OpenStream());
  const auto failing = std::make_shared<ForeignEvent>();
  const absl::Status fault = model::Error(ErrorKind::kDevice, "it broke");

  const auto earlier = Must(stream->Record(Timing::kTimed));
  Must(stream->Await(failing));
  const auto later = Must(stream->Record(Timing::kUntimed));
  failing->End(fault);

  EXPECT_EQ(later->Wait(), fault);
  EXPECT_EQ(Must(stream->Record(Timing::kUntimed))->Wait(), fault);
  EXPECT_TRUE(earlier->Wait().ok());
}

TEST(SharedMemory, IsWholePagesOfZerosEachTime) {
  const std::unique_ptr<Stream> stream = Must(TestDevice().OpenStream());

  for (int turn = 0; turn < 2; ++turn) {
    const std::unique_ptr<SharedMemory> memory = Must(TestDevice().AllocateShared(5000));
    const Bytes bytes = Pattern(memory->bytes());

    EXPECT_GE(memory->bytes(), 5000);
    EXPECT_EQ(memory->bytes() % sysconf(_SC_PAGESIZE), 0);
    EXPECT_TRUE(ContentsOf(*memory, *stream) == Bytes(memory->bytes()));
    Must(stream->CopyToDevice(memory->data(), bytes));
    EXPECT_TRUE(ContentsOf(*memory, *stream) == bytes);
  }
}

TEST(SharedMemory, ThatIsTooLargeIsAMemoryError) {
  EXPECT_EQ(model::KindOf(TestDevice().AllocateShared(INT64_MAX).status()), ErrorKind::kMemory);
  EXPECT_TRUE(TestDevice().AllocateShared(1).ok());
}

TEST(SharedMemory, CannotBeExportedWhileThereAreNoDescriptors) {
  const std::unique_ptr<SharedMemory> memory = Must(TestDevice().AllocateShared(1));
  // UBSan needs descriptors of its own the first time that it checks a virtual call.
  Must(memory->Export());

  const absl::Status refusal = [&] {
    const Limit limit(RLIMIT_NOFILE, 1);
    return memory->Export().status();
  }();

  EXPECT_EQ(model::KindOf(refusal), ErrorKind::kMemory);
  EXPECT_EQ(fcntl(Must(memory->Export()).get(), F_GETFD), FD_CLOEXEC);
}

TEST(SharedHostMemory, IsSealedAndOutlivesItsOwner) {
  const std::unique_ptr<Device> host = OpenHost();
  std::unique_ptr<SharedMemory> memory = Must(host->AllocateShared(10));
  const int64_t bytes = memory->bytes();
  const model::Descriptor file = Must(memory->Export());
  auto* mapped = static_cast<std::byte*>(
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0));
  ASSERT_NE(mapped, MAP_FAILED);

  mapped[9] = std::byte{7};
  EXPECT_EQ(memory->data()[9], std::byte{7});
  EXPECT_NE(ftruncate(file.get(), 0), 0);
  EXPECT_NE(ftruncate(file.get(), 2 * bytes), 0);
  EXPECT_NE(fcntl(file.get(), F_ADD_SEALS, F_SEAL_FUTURE_WRITE), 0);
  memory.reset();
  EXPECT_EQ(mapped[9], std::byte{7});
  munmap(mapped, bytes);
}

TEST(SharedHostMemory, LeavesHalfOfTheDescriptorsForOtherUses) {
  const std::unique_ptr<Device> host = OpenHost();
  const Limit limit(RLIMIT_NOFILE, 512);

  std::vector<absl::StatusOr<std::unique_ptr<SharedMemory>>> held;
  while (held.empty() || held.back().ok()) held.push_back(host->AllocateShared(1));

  EXPECT_EQ(model::KindOf(held.back().status()), ErrorKind::kMemory);
  EXPECT_THAT(held.back().status().ToString(), testing::HasSubstr("file descriptors"));
  ASSERT_GT(held.size(), 1U);
  EXPECT_LE(held.size(), 256U);
  EXPECT_TRUE((*held.front())->Export().ok());
}

TEST(SharedHostMemory, BeyondTheLimitOnFilesIsAnErrorAndNotASignal) {
  const std::unique_ptr<Device> host = OpenHost();

  const absl::Status refusal = [&] {
    const Limit limit(RLIMIT_FSIZE, 1 << 20);
    return host->AllocateShared(2 << 20).status();
  }();

  EXPECT_EQ(model::KindOf(refusal), ErrorKind::kMemory);
}

}  // namespace
}  // namespace arrayd::kernels
