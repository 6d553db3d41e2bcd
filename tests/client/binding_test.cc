// What a language binding relies on: interruption and fork.
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <filesystem>

#include "tests/client/fixture.h"

namespace arrayd::test {
namespace {

struct Interrupted {};

class Interruption : public SessionTest {
 protected:
  Interruption() {
    session_ = connect(address(), {.around_blocking =
                                       [this](const std::function<void()>& block) {
                                         ++blocks_;
                                         block();
                                       },
                                   .check_interrupt =
                                       [this] {
                                         if (armed_) throw Interrupted();
                                       }});
  }
  // The hooks use members, which go before the base's.
  ~Interruption() override { session_ = {}; }

  // Expects `call` to block on the stopped daemon until it is interrupted.
  void Interrupt(const std::function<void()>& call) {
    daemon_.Signal(SIGSTOP);
    siginfo_t stopped{};
    waitid(P_PID, daemon_.pid(), &stopped, WSTOPPED);
    armed_ = true;
    EXPECT_THROW(call(), Interrupted);
    armed_ = false;
    daemon_.Signal(SIGCONT);
  }

  int blocks_ = 0;
  bool armed_ = false;
};
ARRAYD_OVER_BOTH_TRANSPORTS(Interruption);

TEST_P(Interruption, OnlyCallsThatBlockAndTheSessionsEndAreAnnounced) {
  blocks_ = 0;
  {
    const Array a = session_.ones(3) + 1;
    EXPECT_EQ(blocks_, 0);
    a.wait();
    EXPECT_EQ(blocks_, 1);
  }
  session_ = {};
  EXPECT_EQ(blocks_, 2);
}

TEST_P(Interruption, AnInterruptedReadLeavesTheDestinationAlone) {
  for (const int count : {3, kLarge}) {
    const Array a = session_.from_host(Counting(count, 1));
    std::vector<int32_t> host(count);

    Interrupt([&] { a.get(Bytes(host)); });

    session_.synchronize();
    EXPECT_EQ(std::ranges::count(host, 0), count);
    EXPECT_TRUE(a.to_vector<int32_t>() == Counting(count, 1));
  }
}

TEST_P(Interruption, AnInterruptedUploadWritesNothingAndLeavesNothingBehind) {
  constexpr int kMoreThanSocketsHold = 16 * kLarge;
  const Array a = session_.zeros(kMoreThanSocketsHold, DType::int32);

  Interrupt([&] {
    std::vector<int32_t> host(kMoreThanSocketsHold, 1);
    a.set(Bytes(host));
  });

  session_.synchronize();
  EXPECT_EQ(Stat("handles"), 1);
  EXPECT_EQ(a.slice(0).item<int32_t>(), 0);
}

TEST_P(Interruption, AFailedWriteThatAnInterruptedReadAskedForIsThrownByTheNext) {
  const Array a = session_.zeros(2);
  a.put(session_.full(1, 9), 1);

  Interrupt([&] { a.to_vector<double>(); });

  EXPECT_NO_THROW(session_.ones(1).wait());
  EXPECT_TRUE(Fails(ErrorKind::index, "index 9", [&] { a.wait(); }));
  EXPECT_NO_THROW(session_.synchronize());
}

TEST_P(Interruption, WaitsBackPressureAndConnectingCanBeInterrupted) {
  const Array a = session_.ones({});
  const std::vector<int32_t> block = Counting(1 << 16);

  Interrupt([&] { a.wait(); });
  Interrupt([&] { session_.synchronize(); });
  Interrupt([&] {
    while (true) session_.from_host(block);
  });
  Interrupt([&] { connect(address(), {.check_interrupt = [] { throw Interrupted(); }}); });

  EXPECT_EQ(a.item<double>(), 1);
}

Session ConnectPrivately() {
  return connect("private", {.daemon_arguments = {"--device", "cpu"},
                             .daemon_program = harness::DaemonProgram()});
}

// A forked child that runs `body`, and then lives until it is asked how that went.
class Child {
 public:
  explicit Child(const std::function<bool()>& body) {
    std::array<int, 2> ends{};
    EXPECT_EQ(pipe(ends.data()), 0);
    pid_ = ForkWhenQuiet();
    if (pid_ == 0) {
      close(ends[1]);
      const bool passed = body();
      char byte = 0;
      _exit(read(ends[0], &byte, 1) == 0 && passed ? 0 : 1);
    }
    close(ends[0]);
    hold_ = ends[1];
  }

  bool Passed() const {
    close(hold_);
    int status = -1;
    waitpid(pid_, &status, 0);
    return status == 0;
  }

 private:
  pid_t pid_ = 0;
  int hold_ = -1;
};

TEST(Fork, TheChildHasTheNamedArraysOnlyAndItsDestructorsSpareTheParent) {
#ifdef __SANITIZE_THREAD__
  GTEST_SKIP() << "ThreadSanitizer cannot start threads after a fork";
#endif
  Session session = ConnectPrivately();
  Array a = session.from_host(Counting(3));
  Array named = session.from_host(Counting(4));
  named.publish("named");
  Stream stream = session.stream();

  const Child child([&] {
    const bool passed = Fails(ErrorKind::connection, "publish()", [&] { a.wait(); }) &&
                        Fails(ErrorKind::connection, "publish()", [&] { a.copy(); }) && [&] {
                          const StreamGuard guard(stream);
                          return (named + 1).to_vector<int32_t>() == Counting(4, 1);
                        }();
    a = {};
    named = {};
    stream = {};
    session = {};
    return passed;
  });

  EXPECT_TRUE(child.Passed());
  EXPECT_EQ(a.to_vector<int32_t>(), Counting(3));
  EXPECT_EQ(named.to_vector<int32_t>(), Counting(4));
}

TEST(Close, ItEndsThePrivateDaemonAndEveryLaterUseThrows) {
  const Session session = ConnectPrivately();
  const Array a = session.ones({2});
  const Event event = session.current_stream().record();
  event.wait();

  session.close();
  session.close();

  EXPECT_TRUE(event.ready());
  EXPECT_TRUE(Fails(ErrorKind::connection, "closed", [&] { a.wait(); }));
  EXPECT_TRUE(Fails(ErrorKind::connection, "closed", [&] { session.ones({}); }));
  EXPECT_TRUE(Fails(ErrorKind::connection, "cannot connect", [&] { connect(session.address()); }));
}

// How many of this process's descriptors are of `kind`, such as "socket".
int CountDescriptors(std::string_view kind) {
  int count = 0;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    std::error_code gone;
    count += std::filesystem::read_symlink(entry, gone).string().starts_with(kind) ? 1 : 0;
  }
  return count;
}

TEST(Fork, TheChildHoldsNeitherTheConnectionNorThePrivateDaemonsLifeline) {
  const harness::Daemon daemon;
  const std::array sessions = {connect(daemon.tcp_address()), ConnectPrivately()};
  const int sockets = CountDescriptors("socket");
  const int pipes = CountDescriptors("pipe");

  // The child has a pipe of its own, in place of the lifeline.
  const Child child([&] {
    return CountDescriptors("socket") == sockets - std::ssize(sessions) &&
           CountDescriptors("pipe") == pipes;
  });

  EXPECT_TRUE(child.Passed());
  for (const Session& session : sessions) EXPECT_EQ(session.ones({}).item<double>(), 1);
}

}  // namespace
}  // namespace arrayd::test
