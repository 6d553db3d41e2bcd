// Large transfers: the route that they take, the memory that they need, and stopping them.
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <fstream>

#include "tests/client/fixture.h"

namespace arrayd::test {
namespace {

namespace fs = std::filesystem;

// More than a lane of the ring or a socket holds, and no whole number of chunks.
constexpr int kCount = 10 * kLarge;
constexpr int64_t kBytes = kCount * int64_t{sizeof(int32_t)};

// The bytes that a round trip sends through shared memory, of both directions.
int64_t SharedInARoundTrip(const Session& session) {
  EXPECT_TRUE(session.from_host(Counting(kCount)).to_vector<int32_t>() == Counting(kCount));
  const auto stats = session.stats();
  EXPECT_EQ(stats.at("bytes_uploaded_shared") + stats.at("bytes_uploaded_streamed"), kBytes);
  EXPECT_EQ(stats.at("bytes_downloaded_shared") + stats.at("bytes_downloaded_streamed"), kBytes);
  return stats.at("bytes_uploaded_shared") + stats.at("bytes_downloaded_shared");
}

int64_t StatusBytes(pid_t pid, const std::string& name) {
  std::ifstream status(fmt::format("/proc/{}/status", pid));
  int64_t kibibytes = -1;
  for (std::string word; status >> word;) {
    if (word == name) status >> kibibytes;
  }
  return kibibytes * 1024;
}

class Routes : public SessionTest {
 protected:
  void WhileStopped(const std::function<void()>& action) {
    daemon_.Signal(SIGSTOP);
    action();
    daemon_.Signal(SIGCONT);
  }

  std::shared_ptr<std::vector<int32_t>> host_ =
      std::make_shared<std::vector<int32_t>>(Counting(kCount));
};
ARRAYD_OVER_BOTH_TRANSPORTS(Routes);

TEST_P(Routes, BytesGoThroughSharedMemoryWhereDescriptorsCanPass) {
  EXPECT_EQ(SharedInARoundTrip(session_), GetParam() == harness::Transport::kUnix ? 2 * kBytes : 0);
}

TEST_P(Routes, ManyTransfersAtOnceKeepTheirOwnBytes) {
  std::vector<std::shared_ptr<std::vector<int32_t>>> results;
  std::vector<Event> events;
  for (int i = 0; i < 6; ++i) {
    const Array a = session_.from_host_async(Counting(3 * kLarge, i), {3 * kLarge});
    results.push_back(std::make_shared<std::vector<int32_t>>(3 * kLarge));
    events.push_back(a.get_async(Bytes(*results.back()), results.back()));
  }

  for (int i = 0; i < 6; ++i) {
    events[i].wait();
    EXPECT_TRUE(*results[i] == Counting(3 * kLarge, i));
  }
}

TEST_P(Routes, ProgressRunsFromPartOfTheArrayToAllOfIt) {
  Array a;
  WhileStopped([&] {
    a = session_.from_host_async(host_, {kCount});
    EXPECT_LT(upload_event(a).progress().moved_bytes, kBytes);
    EXPECT_EQ(upload_event(a).progress().total_bytes, kBytes);
  });
  upload_event(a).wait();

  for (const Event& event : {upload_event(a), a.get_async(Bytes(*host_), host_)}) {
    event.wait();
    EXPECT_EQ(event.progress().moved_bytes, kBytes);
    EXPECT_FALSE(event.cancel());
  }
  const Event write = a.set_async(Bytes(*host_), host_);
  write.wait();
  EXPECT_EQ(write.progress().moved_bytes, kBytes);
}

TEST_P(Routes, AnEventWithoutATransferHasNothingToCancel) {
  const Event small = upload_event(session_.from_host_async(Counting(3), {3}));
  const Event plain = session_.current_stream().record();

  EXPECT_TRUE(small.ready());
  EXPECT_EQ(small.progress().moved_bytes, 12);
  EXPECT_FALSE(small.cancel());
  EXPECT_FALSE(plain.cancel());
  EXPECT_EQ(plain.progress().total_bytes, 0);
  EXPECT_TRUE(Fails(ErrorKind::value, "cannot be timed", [&] { plain.elapsed_since(small); }));
  session_.current_stream().wait(small);
  EXPECT_NO_THROW(session_.synchronize());
}

TEST_P(Routes, CancelledUploadsLeaveErrorsWhetherRunningOrQueued) {
  std::vector<Array> arrays(3);
  WhileStopped([&] {
    for (Array& a : arrays) a = session_.from_host_async(host_, {kCount});
    for (const Array& a : arrays) EXPECT_TRUE(upload_event(a).cancel());
    EXPECT_TRUE(Fails(ErrorKind::cancelled, "upload", [&] { upload_event(arrays[0]).wait(); }));
    EXPECT_TRUE(Eventually([&] { return host_.use_count() == 1; }));
    host_.reset();
  });

  for (const Array& a : arrays) {
    EXPECT_TRUE(Fails(ErrorKind::cancelled, "upload", [&] { a.slice(0).item<int32_t>(); }));
  }
  EXPECT_TRUE(session_.from_host(Counting(kLarge)).to_vector<int32_t>() == Counting(kLarge));
}

TEST_P(Routes, ACancelledSetChangesNothing) {
  const Array a = session_.from_host(Counting(kCount, 7));
  Event write;
  WhileStopped([&] {
    write = a.set_async(Bytes(*host_), host_);
    EXPECT_TRUE(write.cancel());
  });

  EXPECT_TRUE(Fails(ErrorKind::cancelled, "upload", [&] { write.wait(); }));
  EXPECT_TRUE(a.to_vector<int32_t>() == Counting(kCount, 7));
}

TEST_P(Routes, ACancelledDownloadLeavesItsDestinationAloneAndHoldsNothing) {
  for (const int count : {3, kCount}) {
    const auto destination = std::make_shared<std::vector<int32_t>>(count);
    Array a = session_.from_host(Counting(count, 1));
    WhileStopped([&] {
      const Event read = a.get_async(Bytes(*destination), destination);
      EXPECT_TRUE(read.cancel());
      EXPECT_TRUE(Fails(ErrorKind::cancelled, "download", [&] { read.wait(); }));
    });
    a = {};
    session_.synchronize();

    EXPECT_EQ(std::ranges::count(*destination, 0), count);
    EXPECT_TRUE(Eventually([&] { return Stat("session_bytes_in_use") == 0; }));
  }
}

TEST_P(Routes, ALargeTransferNeedsLittleMemoryBeyondItsArrays) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  GTEST_SKIP() << "a sanitizer's own memory hides the figure";
#endif
  constexpr int64_t kArrayBytes = 128 << 20;
  constexpr int64_t kExtraBytes = 64 << 20;
  std::vector<uint8_t> host(kArrayBytes, 1);
  session_.from_host(Counting(3)).wait();
  const auto restart_peak = [](pid_t pid) {
    std::ofstream(fmt::format("/proc/{}/clear_refs", pid)) << 5;
    return StatusBytes(pid, "VmHWM:");
  };
  const int64_t client_before = restart_peak(getpid());
  const int64_t daemon_before = restart_peak(daemon_.pid());
  if (client_before < 0) GTEST_SKIP() << "this system does not report peak memory";

  session_.from_host(host).get(Bytes(host));

  EXPECT_LT(StatusBytes(getpid(), "VmHWM:") - client_before, kExtraBytes);
  EXPECT_LT(StatusBytes(daemon_.pid(), "VmHWM:") - daemon_before, kArrayBytes + kExtraBytes);
}

TEST(SideSocket, IsFoundByTheClientsOwnPathToTheFolder) {
  const harness::Daemon daemon;
  const fs::path socket = daemon.address().substr(std::string("unix:").size());
  const harness::TempFolder elsewhere;
  // As in a container, the daemon's own path leads nowhere.
  for (const std::string suffix : {"", ".fd"}) {
    fs::rename(socket.string() + suffix, elsewhere.path() + "/moved" + suffix);
  }

  EXPECT_EQ(SharedInARoundTrip(connect("unix:" + elsewhere.path() + "/moved")), 2 * kBytes);
}

TEST(SideSocket, WithoutItTransfersGoInMessages) {
  const harness::Daemon daemon;
  ASSERT_TRUE(fs::remove(daemon.address().substr(std::string("unix:").size()) + ".fd"));

  EXPECT_EQ(SharedInARoundTrip(connect(daemon.address())), 0);
}

TEST(SideSocket, APathTooLongForItStopsNeitherEnd) {
  const harness::TempFolder folder;
  std::string path = folder.path() + "/";
  path.resize(106, 's');
  harness::ChildProcess daemon(
      {harness::DaemonProgram(), "--device", "cpu", "--listen", "unix:" + path});
  ASSERT_TRUE(daemon.WaitForOutput("listening on"));

  EXPECT_NE(daemon.output().find("too long"), std::string::npos);
  EXPECT_EQ(SharedInARoundTrip(connect("unix:" + path)), 0);
}

}  // namespace
}  // namespace arrayd::test
