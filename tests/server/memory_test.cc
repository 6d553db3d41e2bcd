// When a session's values take memory, and when they give it back.
#include <csignal>
#include <filesystem>
#include <iterator>
#include <numeric>

#include "tests/harness/daemon.h"
#include "tests/server/eventually.h"
#include "tests/server/wire_client.h"

namespace arrayd::wire_test {
namespace {

using harness::Daemon;
using harness::Transport;
using std::to_string;

constexpr int64_t kArrayBytes = 64 << 10;

// Makes and stores an array of ones.
Operations StoredOnes(int handle, int64_t bytes = kArrayBytes) {
  return {"results: " + to_string(handle) + " operands { int_value: 1 } " +
              "fill { array { dtype: DTYPE_UINT8 shape: " + to_string(bytes) + " } }",
          "completion: 1 wait {} operands { handle: " + to_string(handle) + " }"};
}

TEST(Memory, AnIdleSessionStartsWhatNothingConsumes) {
  const Daemon daemon;
  UnarySession session(daemon.address());
  session.Run(StoredOnes(1));

  session.Run({"results: 2 elementwise: OP_NEGATIVE operands { handle: 1 }",
               "results: 3 elementwise: OP_ABS operands { handle: 2 }"});

  EXPECT_TRUE(Eventually([&] { return session.Stat("kernels_launched") == 2; }));
  EXPECT_EQ(session.Stat("session_bytes_in_use"), 2 * kArrayBytes);
}

TEST(Memory, WhatDoesNotFitWhileIdleIsNoErrorLater) {
  const Daemon daemon({"--device-memory", "160KiB"});
  UnarySession session(daemon.address());
  session.Run(StoredOnes(1));
  session.Run(StoredOnes(2));
  // Idle work goes in order, so once the small value has run the large one has been tried.
  session.Run({"results: 3 elementwise: OP_NEGATIVE operands { handle: 1 }",
               "results: 4 fill { array { dtype: DTYPE_UINT8 shape: 1 } }"});
  ASSERT_TRUE(Eventually([&] { return session.Stat("kernels_launched") == 3; }));

  session.Run({"release: 2"});

  EXPECT_EQ(session.Download(3).data(), std::string(kArrayBytes, '\xff'));
}

TEST(Memory, ReleasedInputsDoNotPileUpBehindARecipe) {
  const Daemon daemon({"--tenant-memory", "512KiB", "--idle-delay", "60000"});
  UnarySession session(daemon.address());
  session.Run(StoredOnes(1));
  const std::string ones(kArrayBytes, '\1');

  int sum = 1;
  for (int term = 2; term < 80; term += 2, sum += 2) {
    session.Run({"results: " + to_string(term) + " upload { array { dtype: DTYPE_UINT8 shape: " +
                     to_string(kArrayBytes) + " } data: '" + ones + "' }",
                 "results: " + to_string(term + 1) + " elementwise: OP_ADD operands { handle: " +
                     to_string(sum) + " } operands { handle: " + to_string(term) + " } release: [" +
                     to_string(sum) + ", " + to_string(term) + "]"});
  }

  EXPECT_EQ(session.Download(sum).data(), std::string(kArrayBytes, 40));
}

TEST(Memory, AnArrayReleasedBeforeItIsStoredIsReclaimedToo) {
  const Daemon daemon({"--tenant-memory", "100KiB", "--idle-delay", "60000"});
  UnarySession session(daemon.address());
  session.Run(
      {"results: 1 range { dtype: DTYPE_UINT8 count: 65536 } operands { int_value: 0 } "
       "operands { int_value: 1 }",
       "results: 2 slice { indices { at: 65 } } operands { handle: 1 }",
       "results: 3 slice { indices { at: 66 } } operands { handle: 1 } release: 1"});
  EXPECT_EQ(session.Download(2).data(), "A");

  EXPECT_FALSE(session.Run(StoredOnes(4)).has_error());
  EXPECT_EQ(session.Download(3).data(), "B");
}

TEST(Memory, AnEventStartsItsStreamsValuesButNoSpentLocals) {
  const Daemon daemon({"--idle-delay", "60000"});
  UnarySession session(daemon.address());
  session.Run(StoredOnes(1));
  session.Run({"results: 2 open_stream {}",
               "results: 3 elementwise: OP_NEGATIVE operands { handle: 1 }",
               "results: 4 elementwise: OP_NEGATIVE operands { handle: 3 }",
               "results: 5 elementwise: OP_NEGATIVE operands { handle: 4 } stream: 2"});

  session.Run({"results: 6 record_event {}", "results: 7 record_event {}"});

  EXPECT_EQ(session.Stat("kernels_launched"), 2);
  EXPECT_EQ(session.Stat("session_bytes_in_use"), 2 * kArrayBytes);
}

TEST(Memory, AUnaryClientThatGivesUpInMidWorkLeavesNothingBehind) {
  const Daemon daemon({"--session-timeout", "2"});
  UnarySession leaving(daemon.address());
  leaving.Run(StoredOnes(1));
  // Hours of work, and enough behind it to fill the stream's queue.
  Operations work(2000, "elementwise: OP_NEGATIVE operands { handle: 1 } out { handle: 1 }");
  work[0] =
      "results: 2 reduce { op: REDUCE_OP_SUM } operands { handle: 1 layout { "
      "dtype: DTYPE_UINT8 shape: [4294967296, 65536] strides: [0, 1] } }";
  v1::ExecuteRequest request;
  request.set_session_id(leaving.welcome().session_id());
  *request.mutable_batch() = BatchOf(work);
  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() + std::chrono::seconds(1));
  v1::Progress progress;
  EXPECT_FALSE(leaving.stub().Execute(&context, request, &progress).ok());

  EXPECT_TRUE(Eventually([&] { return UnarySession(daemon.address()).Stat("bytes_in_use") == 0; }));
}

TEST(Memory, AnIdleUnarySessionExpiresAndFreesItsArrays) {
  const Daemon daemon({"--session-timeout", "2"});
  UnarySession forgotten(daemon.address());
  forgotten.Run(StoredOnes(1));
  UnarySession observer(daemon.address());

  EXPECT_TRUE(Eventually([&] { return observer.Stat("sessions") == 1; }));

  EXPECT_EQ(observer.Stat("bytes_in_use"), 0);
  EXPECT_EQ(forgotten.Close().error_code(), grpc::StatusCode::NOT_FOUND);
}

TEST(Memory, AnUploadThatNeverComesFailsItsArray) {
  const Daemon daemon({"--session-timeout", "2"});
  UnarySession session(daemon.address());

  session.Run({"results: 1 upload { array { dtype: DTYPE_UINT8 shape: 6 } transfer: 1 }"});

  EXPECT_EQ(session.Download(1).error().kind(), v1::ERROR_KIND_TIMEOUT);
  EXPECT_EQ(session.Stat("bytes_in_use"), 0);
}

struct Disappearance {
  Transport transport;
  int signal;
  // What the client is in the middle of; see busy_client.cc.
  const char* work;
};

class VanishingClient : public testing::TestWithParam<Disappearance> {};

// A stopped process stands for a machine that drops off the network: its connection stays open.
INSTANTIATE_TEST_SUITE_P(Memory, VanishingClient,
                         testing::Values(Disappearance{Transport::kUnix, SIGKILL, "churn"},
                                         Disappearance{Transport::kUnix, SIGKILL, "endless"},
                                         Disappearance{Transport::kTcp, SIGKILL, "churn"},
                                         Disappearance{Transport::kTcp, SIGSTOP, "churn"}));

TEST_P(VanishingClient, LeavesNoMemoryBehind) {
  const auto [transport, signal, work] = GetParam();
  const Daemon daemon({"--session-timeout", signal == SIGSTOP ? "6" : "60", "--session-grace",
                       transport == Transport::kUnix ? "3600" : "1"});
  harness::ChildProcess client({ARRAYD_BUSY_CLIENT, daemon.address(transport), work});
  ASSERT_TRUE(client.WaitForOutput("busy")) << client.output();
  UnarySession observer(daemon.address());
  EXPECT_GT(observer.Stat("bytes_in_use"), 0);

  client.Signal(signal);

  EXPECT_TRUE(Eventually([&] { return observer.Stat("sessions") == 1; }));
  EXPECT_EQ(observer.Stat("bytes_in_use"), 0);
  EXPECT_EQ(observer.Stat("bytes_cached"), 0);
}

v1::Completion Map(UnarySession& session, int handle, int transfer) {
  return session.Run({"completion: 1 map { transfer: " + to_string(transfer) +
                      " } operands { handle: " + to_string(handle) + " }"});
}

TEST(MappedMemory, IsChargedInFullAndNeverCached) {
  const Daemon daemon({"--idle-delay", "60000"});
  UnarySession session(daemon.address());
  session.Run({"results: 1 open_pool { name: 'own' }", "pool: 1 " + StoredOnes(2, 100)[0]});

  const int64_t bytes = Map(session, 2, 1).shared_bytes();

  EXPECT_GE(bytes, 4096);
  EXPECT_EQ(Map(session, 2, 2).shared_bytes(), bytes);
  EXPECT_EQ(session.Stat("buffers_allocated"), 1);
  EXPECT_EQ(session.Stat("session_bytes_in_use"), bytes);
  EXPECT_EQ(session.Stat("bytes_in_use"), bytes);
  EXPECT_EQ(session.Run({"completion: 1 pool: 1 stats {}"}).stats().at("bytes_in_use"), bytes);
  session.Run({"release: 2"});
  EXPECT_EQ(session.Stat("bytes_in_use") + session.Stat("bytes_cached"), 0);
}

TEST(MappedMemory, PaddingThatExceedsAPoolFailsTheMapAndSparesTheArray) {
  const Daemon daemon({"--idle-delay", "60000"});
  UnarySession session(daemon.address());
  session.Run({"results: 1 open_pool { name: 'tight' limit_bytes: 1000 }",
               "pool: 1 " + StoredOnes(2, 100)[0]});

  EXPECT_TRUE(Mentions(Map(session, 2, 1).error().message(), "pool \"tight\""));

  EXPECT_EQ(session.Stat("bytes_in_use") + session.Stat("bytes_cached"), 0);
  EXPECT_EQ(session.Download(2).data(), std::string(100, 1));
}

TEST(MappedMemory, TakesThePlaceOfTheCacheAndGoesWithItsSession) {
  const Daemon daemon({"--device-memory", "3MiB", "--idle-delay", "60000"});
  UnarySession watcher(daemon.address());
  UnarySession session(daemon.address());
  session.Run(StoredOnes(1, 2 << 20));
  session.Run({"release: 1", StoredOnes(2, 2 << 20)[0]});

  EXPECT_EQ(Map(session, 2, 1).shared_bytes(), 2 << 20);

  ASSERT_TRUE(session.Close().ok());
  EXPECT_TRUE(
      Eventually([&] { return watcher.Stat("bytes_in_use") + watcher.Stat("bytes_cached") == 0; }));
}

TEST(MappedMemory, NothingStaysPendingOverIt) {
  const Daemon daemon({"--idle-delay", "60000"});
  UnarySession session(daemon.address());
  session.Run(StoredOnes(1));
  session.Run({"results: 2 elementwise: OP_NEGATIVE operands { handle: 1 }"});

  Map(session, 1, 1);
  const int64_t after_map = session.Stat("kernels_launched");
  session.Run({"results: 3 elementwise: OP_NEGATIVE operands { handle: 1 }"});

  // The fill and the move. The earlier reader keeps the version that was not mapped.
  EXPECT_EQ(after_map, 2);
  EXPECT_EQ(session.Stat("kernels_launched"), 3);
}

TEST(MappedMemory, AWriteLandsInItWhileADownloadKeepsTheEarlierBytes) {
  const Daemon daemon;
  UnarySession session(daemon.address());
  session.Run(StoredOnes(1));
  Map(session, 1, 1);
  const Operations ask = {"completion: 1 address {} operands { handle: 1 }"};
  const uint64_t address = session.Run(ask).address();
  session.Run({"completion: 1 download { transfer: 2 } operands { handle: 1 }"});

  session.Run({"copy {} out { handle: 1 } operands { int_value: 7 }"});

  std::string fetched;
  EXPECT_TRUE(session.FetchChunks(2, fetched).ok());
  EXPECT_EQ(fetched, std::string(kArrayBytes, 1));
  EXPECT_EQ(session.Download(1).data(), std::string(kArrayBytes, 7));
  EXPECT_EQ(session.Run(ask).address(), address);
}

TEST(MappedMemory, ADownloadReadsACopyOfJustItsOwnBytes) {
  constexpr int64_t kBytes = 5 << 19;
  const Daemon daemon;
  UnarySession session(daemon.address());
  session.Run({"results: 1 range { dtype: DTYPE_INT32 count: " + to_string(kBytes / 4 + 3) +
               " } operands { int_value: -3 } operands { int_value: -2 }"});
  const int64_t mapped = Map(session, 1, 1).shared_bytes();
  std::vector<int32_t> expected(kBytes / 4);
  std::iota(expected.begin(), expected.end(), 0);
  int transfer = 1;

  for (const std::string next : {"stats {}", "wait {} operands { handle: 1 }",
                                 "map { transfer: 5 } operands { handle: 1 }"}) {
    session.Run({"completion: 1 download { transfer: " + to_string(++transfer) +
                 " } operands { handle: 1 layout { dtype: DTYPE_INT32 strides: 4 offset: 12 "
                 "shape: " +
                 to_string(kBytes / 4) + " } }"});
    session.Run({"completion: 1 " + next});

    EXPECT_EQ(session.Stat("session_bytes_in_use") - mapped, kBytes);
    std::string fetched;
    EXPECT_TRUE(session.FetchChunks(transfer, fetched).ok());
    EXPECT_TRUE(Elements<int32_t>(fetched) == expected) << next;
  }
}

TEST(MappedMemory, AWriteWithNoRoomForASnapshotFailsTheDownload) {
  const Daemon daemon({"--tenant-memory", "3MiB", "--idle-delay", "60000"});
  UnarySession session(daemon.address());
  session.Run({StoredOnes(1, 2 << 20)[0]});
  Map(session, 1, 1);
  session.Run({"completion: 1 download { transfer: 2 } operands { handle: 1 }"});

  session.Run({"copy {} out { handle: 1 } operands { int_value: 7 }",
               "completion: 1 download { transfer: 3 } operands { handle: 1 }"});

  std::string lost;
  std::string fetched;
  EXPECT_TRUE(Mentions(session.FetchChunks(2, lost).error_message(), "no memory for a copy"));
  EXPECT_TRUE(session.FetchChunks(3, fetched).ok());
  EXPECT_TRUE(fetched == std::string(2 << 20, 7));
}

TEST(MappedMemory, ADescriptorThatNobodyFetchesKeepsNoneOfIt) {
  const Daemon daemon({"--device", "cpu"});
  UnarySession session(daemon.address());
  const auto open_files = [&] {
    return std::distance(
        std::filesystem::directory_iterator("/proc/" + to_string(daemon.pid()) + "/fd"), {});
  };
  const auto before = open_files();

  for (int handle = 1; handle <= 20; ++handle) {
    session.Run({StoredOnes(handle)[0]});
    Map(session, handle, handle);
    session.Run({"release: " + to_string(handle)});
  }

  EXPECT_TRUE(Eventually([&] { return open_files() <= before; }));
}

TEST(MappedMemory, ASessionHasOnlySoManyBuffersOfIt) {
  const Daemon daemon({"--device", "cpu"});
  UnarySession session(daemon.address());
  int mapped = 0;
  v1::Completion last;

  while (!last.has_error() && mapped < 2000) {
    session.Run({StoredOnes(++mapped, 1)[0]});
    last = Map(session, mapped, mapped);
  }

  EXPECT_TRUE(Mentions(last.error().message(), "mapped buffers at once"));
  session.Run({"release: 1"});
  EXPECT_FALSE(Map(session, mapped, mapped + 1).has_error());
}

}  // namespace
}  // namespace arrayd::wire_test
