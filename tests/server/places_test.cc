// Arrays on several devices of one daemon. The driver stand-in supplies two GPUs.
#include <fmt/core.h>

#include <string>
#include <tuple>

#include "tests/harness/daemon.h"
#include "tests/server/eventually.h"
#include "tests/server/wire_client.h"

namespace arrayd::wire_test {
namespace {

using harness::Daemon;

constexpr int64_t kBytes = 4096;

std::string Filled(int handle, int device, int value, int64_t bytes = kBytes) {
  return fmt::format(
      "results: {} device: {} operands {{ int_value: {} }} "
      "fill {{ array {{ dtype: DTYPE_UINT8 shape: {} }} }}",
      handle, device, value, bytes);
}

std::string Sum(int handle, int device, int a, int b) {
  return fmt::format(
      "results: {} device: {} elementwise: OP_ADD operands {{ handle: {} }} "
      "operands {{ handle: {} }}",
      handle, device, a, b);
}

std::string Overwrite(int handle, int value) {
  return fmt::format("copy {{}} out {{ handle: {} }} operands {{ int_value: {} }}", handle, value);
}

std::string Await(int handle) {
  return fmt::format("completion: 1 wait {{}} operands {{ handle: {} }}", handle);
}

std::string Force(int handle, int device) {
  return fmt::format("device: {} {}", device, Await(handle));
}

std::string Bytes(int value, int64_t count = kBytes) {
  std::string bytes(count, static_cast<char>(value));
  return bytes;
}

int64_t StatOn(UnarySession& session, int device, const std::string& name) {
  return session.Run({fmt::format("completion: 1 device: {} stats {{}}", device)}).stats().at(name);
}

// Its devices are cpu, cuda:0 and cuda:1, and nothing runs unasked.
Daemon ThreeDevices(const std::string& memory = "1GiB", int seed = 1) {
  return Daemon({"--device", "cpu", "--idle-delay", "60000", "--device-memory", memory},
                {{"GPUSIM_DEVICES", "2"}, {"GPUSIM_SEED", std::to_string(seed)}});
}

// From where, to where, and the seed by which the stand-in interleaves its streams.
class BetweenPlaces : public testing::TestWithParam<std::tuple<int, int, int>> {
 protected:
  const int home_ = std::get<0>(GetParam());
  const int away_ = std::get<1>(GetParam());
  const Daemon daemon_ = ThreeDevices("1GiB", std::get<2>(GetParam()));
  UnarySession session_{daemon_.address()};
};

INSTANTIATE_TEST_SUITE_P(All, BetweenPlaces,
                         testing::Values(std::tuple(0, 1, 1), std::tuple(1, 0, 1),
                                         std::tuple(1, 2, 1), std::tuple(2, 1, 2),
                                         std::tuple(1, 2, 3)));

TEST_P(BetweenPlaces, AnOperandMovesOnceUntilItIsWritten) {
  Operations loop = {Filled(1, home_, 2), Filled(2, away_, 0)};
  loop.insert(
      loop.end(), 100,
      "elementwise: OP_ADD out { handle: 2 } operands { handle: 2 } operands { handle: 1 }");
  session_.Run(loop);
  EXPECT_EQ(session_.Stat("device_copies"), 1);
  EXPECT_EQ(session_.Stat("bytes_copied_between_devices"), kBytes);

  session_.Run({Sum(3, away_, 1, 1), Overwrite(1, 5), Sum(4, away_, 1, 1), Overwrite(1, 9)});

  EXPECT_EQ(session_.Stat("device_copies"), 2);
  EXPECT_EQ(session_.Download(2).data(), Bytes(200));
  EXPECT_EQ(session_.Download(3).data(), Bytes(4));
  EXPECT_EQ(session_.Download(4).data(), Bytes(10));
}

TEST_P(BetweenPlaces, ACloneIsOneMoveAndSharesNothing) {
  session_.Run({Filled(1, home_, 7),
                fmt::format("results: 2 device: {} copy {{}} operands {{ handle: 1 }}", away_),
                Overwrite(1, 8)});

  EXPECT_EQ(session_.Download(2).data(), Bytes(7));
  EXPECT_EQ(session_.Stat("device_copies"), 1);
  EXPECT_EQ(session_.Stat("buffers_allocated"), 2);
  EXPECT_EQ(StatOn(session_, away_, "bytes_in_use"), kBytes);
}

TEST(Places, TheDefaultComesFirstAndNoneIsLentBeyondItsSize) {
  const Daemon daemon({"--device", "cuda:1", "--device-memory", "100MiB"},
                      {{"GPUSIM_DEVICES", "2"}, {"GPUSIM_MEMORY", "64MiB"}});
  const UnarySession session(daemon.address());

  const auto& devices = session.welcome().devices();

  ASSERT_EQ(devices.size(), 3);
  EXPECT_EQ(devices[0].name(), "cuda:1");
  EXPECT_EQ(devices[1].name(), "cpu");
  EXPECT_EQ(devices[2].name(), "cuda:0");
  EXPECT_NE(devices[0].uuid(), devices[2].uuid());
  EXPECT_EQ(devices[0].memory_bytes(), 64 << 20);
  EXPECT_EQ(devices[1].memory_bytes(), 100 << 20);
  EXPECT_EQ(devices[2].memory_bytes(), 64 << 20);
}

TEST(Places, AnUnknownDeviceIsRejected) {
  const Daemon daemon = ThreeDevices();
  UnarySession session(daemon.address());

  const v1::Progress progress = session.Execute(
      {Filled(1, 3, 0), "completion: 1 device: 4294967295 wait {}", Filled(2, 2, 6)});

  ASSERT_EQ(progress.rejections_size(), 2);
  EXPECT_TRUE(Mentions(progress.rejections(0).error().message(), "unknown device 3"));
  EXPECT_EQ(session.Download(2).data(), Bytes(6));
}

TEST(Places, AGpuThatCannotBeOpenedFailsOnlyItsOperations) {
  const Daemon daemon({"--device", "cpu"}, {{"GPUSIM_ARCH", "20"}});
  UnarySession session(daemon.address());

  const v1::Progress progress = session.Execute({Filled(1, 1, 0), Filled(2, 0, 6)});

  ASSERT_EQ(progress.rejections_size(), 1);
  EXPECT_TRUE(Mentions(progress.rejections(0).error().message(), "cannot use cuda:0"));
  EXPECT_EQ(session.Download(2).data(), Bytes(6));
}

TEST(Places, AFaultOnAnyOpenDeviceEndsTheDaemon) {
  Daemon daemon({"--device", "cpu"}, {{"GPUSIM_STICKY_AT_LAUNCH", "1"}});
  UnarySession session(daemon.address());

  EXPECT_EQ(session.Run({Filled(1, 1, 0), Await(1)}).error().kind(), v1::ERROR_KIND_DEVICE);
  EXPECT_EQ(daemon.Wait(), 1);
}

TEST(Places, ASmallViewDoesNotMoveItsWholeBuffer) {
  const Daemon daemon = ThreeDevices();
  UnarySession session(daemon.address());
  session.Run(
      {"results: 1 range { dtype: DTYPE_INT64 count: 1000000 } "
       "operands { int_value: 0 } operands { int_value: 1 }"});
  int handle = 1;
  const auto on_gpu = [&](const std::string& layout) {
    session.Run(
        {fmt::format("results: {} device: 1 elementwise: OP_NEGATIVE "
                     "operands {{ handle: 1 layout {{ dtype: DTYPE_INT64 {} }} }}",
                     ++handle, layout)});
    return Elements<int64_t>(session.Download(handle).data());
  };

  for (int round = 0; round < 2; ++round) {
    EXPECT_EQ(on_gpu("shape: 2 strides: -8 offset: 800024"),
              (std::vector<int64_t>{-100003, -100002}));
    EXPECT_EQ(on_gpu("shape: [2, 2] strides: [0, -4000000] offset: 4000008"),
              (std::vector<int64_t>{-500001, -1, -500001, -1}));
  }

  EXPECT_EQ(session.Stat("device_copies"), 2);
  EXPECT_LT(session.Stat("bytes_copied_between_devices"), 256);
}

TEST(Places, AnErrorTravelsWithItsArray) {
  const Daemon daemon = ThreeDevices("1MiB");
  UnarySession session(daemon.address());

  session.Run({Filled(1, 0, 1, 2 << 20),
               "results: 2 device: 1 reduce { op: REDUCE_OP_MAX } operands { handle: 1 }"});

  EXPECT_TRUE(Mentions(session.Download(2).error().message(), "out of memory on cpu"));
}

TEST(Places, KeptCopiesGiveWayToAnySessionsArrays) {
  constexpr int64_t kLarge = 40 << 10;
  const Daemon daemon = ThreeDevices("100KiB");
  UnarySession keeper(daemon.address());
  UnarySession other(daemon.address());
  keeper.Run({Filled(1, 1, 1, kLarge), Filled(2, 1, 2, kLarge), Force(1, 0), Force(2, 0)});
  ASSERT_EQ(StatOn(keeper, 0, "bytes_in_use"), 2 * kLarge);

  EXPECT_FALSE(other.Run({Filled(1, 0, 3, kLarge), Await(1)}).has_error());

  keeper.Run({Force(2, 0)});
  EXPECT_EQ(keeper.Stat("device_copies"), 2);
  keeper.Run({Force(1, 0)});
  EXPECT_EQ(keeper.Stat("device_copies"), 3);
}

TEST(Places, ACopyGoesWithItsBufferAndEverythingWithItsSession) {
  const Daemon daemon = ThreeDevices();
  UnarySession watcher(daemon.address());
  UnarySession session(daemon.address());
  session.Run({Filled(1, 0, 1), Filled(2, 0, 2), Force(1, 1), Force(2, 1), Force(2, 2)});

  session.Run({"release: 1"});
  EXPECT_EQ(StatOn(watcher, 1, "bytes_in_use"), kBytes);
  EXPECT_EQ(session.Stat("session_bytes_in_use"), 3 * kBytes);

  ASSERT_TRUE(session.Close().ok());
  for (int device = 0; device < 3; ++device) {
    EXPECT_TRUE(Eventually([&] {
      return StatOn(watcher, device, "bytes_in_use") + StatOn(watcher, device, "bytes_cached") == 0;
    }));
  }
}

TEST(Places, ANamedPoolsLimitSpansDevices) {
  const Daemon daemon = ThreeDevices();
  UnarySession session(daemon.address());
  session.Run({"results: 1 open_pool { name: 'both' limit_bytes: 6000 }",
               "pool: 1 " + Filled(2, 0, 1), "pool: 1 " + Filled(3, 1, 1)});

  EXPECT_FALSE(session.Run({Await(2)}).has_error());
  EXPECT_TRUE(Mentions(session.Run({Await(3)}).error().message(), "pool \"both\""));
}

TEST(Places, EventsCoverEveryDeviceOfTheirStream) {
  const Daemon daemon = ThreeDevices();
  UnarySession session(daemon.address());

  const v1::Completion elapsed = session.Run(
      {"results: 1 open_stream {}", "results: 2 record_event {}", Filled(3, 1, 1), Sum(4, 2, 3, 3),
       "results: 5 record_event {}", "stream: 1 await_event { event: 5 }",
       "stream: 1 " + Sum(6, 1, 4, 3), "completion: 1 elapsed { start: 2 end: 5 }"});

  EXPECT_FALSE(elapsed.has_error());
  EXPECT_GT(elapsed.elapsed_nanoseconds(), 0);
  EXPECT_EQ(session.Stat("kernels_launched"), 2);
  EXPECT_EQ(session.Download(6).data(), Bytes(3));
}

TEST(Places, NoCopyOfAMappedBufferIsKept) {
  const Daemon daemon = ThreeDevices();
  UnarySession session(daemon.address());
  session.Run({Filled(1, 0, 1), Force(1, 1)});

  session.Run({"completion: 1 map { transfer: 1 } operands { handle: 1 }"});
  session.Run({Force(1, 1), Force(1, 1)});

  EXPECT_EQ(session.Stat("device_copies"), 3);
  EXPECT_EQ(StatOn(session, 1, "bytes_in_use"), 0);
}

}  // namespace
}  // namespace arrayd::wire_test
