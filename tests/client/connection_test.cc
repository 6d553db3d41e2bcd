// Daemons that are missing, dead, silent or private.
#include <sys/wait.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <future>
#include <thread>

#include "tests/client/fixture.h"

namespace arrayd::test {
namespace {

using harness::Daemon;
using harness::TempFolder;
using namespace std::chrono_literals;

// Sets an environment variable for one test.
class Variable {
 public:
  Variable(const char* name, const std::string& value) : name_(name) {
    if (const char* old = std::getenv(name)) old_ = old;
    setenv(name, value.c_str(), 1);
  }
  ~Variable() { old_ ? setenv(name_, old_->c_str(), 1) : unsetenv(name_); }

 private:
  const char* name_;
  std::optional<std::string> old_;
};

TEST(Connect, AMissingDaemonIsNamedAndIsReachableOnceItStarts) {
  const TempFolder folder;
  const std::string address = "unix:" + folder.path() + "/late.sock";

  EXPECT_TRUE(
      Fails(ErrorKind::connection, "`arrayd --listen " + address, [&] { connect(address); }));

  const Daemon daemon({"--listen", address});
  EXPECT_EQ(connect(address).address(), address);
}

TEST(Connect, TheEnvironmentGivesTheDefaultAddressAndNoProxy) {
  const Daemon daemon;
  const Variable address("ARRAYD_ADDRESS", daemon.tcp_address());
  // The daemon speaks no HTTP/1, so a client that took it for a proxy would fail.
  const Variable proxy("grpc_proxy", "http://" + daemon.tcp_address());

  const Session session = connect();

  EXPECT_EQ(session.address(), daemon.tcp_address());
  EXPECT_EQ(session.device().name(), harness::TestDevice());
}

TEST(Connect, BadAddressesAndTimeoutsAreRefused) {
  const Variable address("ARRAYD_ADDRESS", "no-port");

  EXPECT_TRUE(Fails(ErrorKind::value, "ARRAYD_ADDRESS", [] { connect(); }));
  EXPECT_TRUE(
      Fails(ErrorKind::value, "positive", [] { connect("private", {.keepalive_timeout = 0ms}); }));
}

// What a caller can be blocked in, given an array of kLarge int32.
std::vector<std::function<void(const Array&)>> BlockingCalls() {
  return {
      [](const Array& a) { a.wait(); },
      [](const Array& a) { a.to_vector<int32_t>(); },
      [](const Array& a) { a.session().from_host(Counting(8 * kLarge)); },
      [](const Array& a) { a.session().current_stream().record().wait(); },
      [](const Array& a) { a.session().synchronize(); },
      [](const Array& a) {
        const std::vector<int32_t> block = Counting(1 << 18);
        while (true) a.session().from_host(block);
      },
      [](const Array& a) {
        std::promise<std::optional<Error>> seen;
        std::future<std::optional<Error>> result = seen.get_future();
        a.session().current_stream().record().then(
            [&](const auto& error) { seen.set_value(error); });
        if (const std::optional<Error> error = result.get()) throw Error(*error);
      },
  };
}

using LostDaemon = SessionTest;
ARRAYD_OVER_BOTH_TRANSPORTS(LostDaemon);

TEST_P(LostDaemon, DeathFailsEveryBlockedCallerAndEveryLaterCall) {
  const Array a = session_.zeros(kLarge, DType::int32);
  daemon_.Signal(SIGSTOP);
  std::vector<std::jthread> callers;
  for (const auto& call : BlockingCalls()) {
    callers.emplace_back([&, call] {
      EXPECT_TRUE(
          Fails(ErrorKind::connection, "lost the daemon at " + address(), [&] { call(a); }));
    });
  }
  ASSERT_FALSE(a.wait_for(50ms));

  daemon_.Signal(SIGKILL);
  daemon_.Wait();

  callers.clear();
  EXPECT_TRUE(Fails(ErrorKind::connection, "connect again", [&] { a + 1; }));
  EXPECT_EQ(a.shape(), Shape(kLarge));
}

TEST_P(LostDaemon, SilenceFailsEachKindOfBlockedCallerOnItsOwn) {
  const auto calls = BlockingCalls();
  std::vector<Session> sessions(calls.size());
  for (Session& session : sessions) {
    // Over TCP, a session that may reconnect would try to for the grace period.
    session = connect(address(), {.keepalive_interval = 50ms,
                                  .keepalive_timeout = 200ms,
                                  .reconnect = address().starts_with("unix:")});
  }

  daemon_.Signal(SIGSTOP);

  std::vector<std::jthread> callers;
  callers.reserve(calls.size());
  for (size_t i = 0; i < calls.size(); ++i) {
    callers.emplace_back([&, i] {
      const Session session = std::move(sessions[i]);
      EXPECT_TRUE(Fails(ErrorKind::connection, address() + ": no answer", [&] {
        calls[i](session.zeros(kLarge, DType::int32));
      })) << i;
    });
  }
}

TEST_P(LostDaemon, ConnectGivesUpOnASilentDaemon) {
  daemon_.Signal(SIGSTOP);

  EXPECT_TRUE(Fails(ErrorKind::connection, address() + ": no answer in 50 ms",
                    [&] { connect(address(), {.connect_timeout = 50ms}); }));
}

TEST_P(LostDaemon, ASessionWithStuckUploadsStillEndsAndLetsGoOfTheirMemory) {
  session_ = connect(
      address(), {.connect_timeout = 1s, .keepalive_interval = 50ms, .keepalive_timeout = 500ms});
  auto source = std::make_shared<std::vector<int32_t>>(Counting(8 * kLarge));
  session_.from_host(*source).wait();  // Opens the flow-control window wider than the socket.
  daemon_.Signal(SIGSTOP);
  ASSERT_FALSE(session_.from_host_async(source, source->size()).wait_for(50ms));

  session_ = Session();

  EXPECT_EQ(source.use_count(), 1);
}

TEST(IdleSession, AnswersTheDaemonsPings) {
  const Daemon daemon({"--session-timeout", "1"});
  const Array a = connect(daemon.tcp_address()).ones(1);
  a.wait();

  std::this_thread::sleep_for(2500ms);

  EXPECT_EQ(a.item<double>(), 1);
}

class PrivateDaemon : public testing::Test {
 protected:
  static bool NoChildIsLeft() { return waitpid(-1, nullptr, WNOHANG) < 0; }

  const TempFolder folder_;
  const Variable temp_{"TMPDIR", folder_.path()};
  const Variable path_{"PATH", std::filesystem::path(harness::DaemonProgram()).parent_path()};
};

TEST_F(PrivateDaemon, ServesItsSessionAndLeavesNothingBehind) {
  Array a = connect("private", {.daemon_arguments = {"--device", harness::TestDevice()}}).arange(4);
  EXPECT_EQ(a.sum().item<int64_t>(), 6);
  EXPECT_FALSE(std::filesystem::is_empty(folder_.path()));

  a = Array();

  EXPECT_TRUE(std::filesystem::is_empty(folder_.path()));
  EXPECT_TRUE(NoChildIsLeft());
}

TEST_F(PrivateDaemon, EndsWithAKilledClient) {
  harness::ChildProcess client({ARRAYD_IDLE_CLIENT, "private"});
  ASSERT_TRUE(client.WaitForOutput("\n")) << client.output();
  const std::string line = client.output();
  ASSERT_TRUE(line.starts_with("unix:")) << line;
  const std::string address = line.substr(0, line.find('\n'));
  const Session witness = connect(address);

  client.Signal(SIGKILL);

  EXPECT_TRUE(Eventually([&] {
    return static_cast<bool>(Fails(ErrorKind::connection, "lost", [&] { witness.stats(); }));
  }));
  EXPECT_TRUE(Eventually([&] { return !std::filesystem::exists(address.substr(5)); }));
}

TEST_F(PrivateDaemon, ItsReasonForNotStartingIsInTheError) {
  EXPECT_TRUE(Fails(ErrorKind::connection, "--no-such-flag",
                    [] { connect("private", {.daemon_arguments = {"--no-such-flag"}}); }));

  EXPECT_TRUE(std::filesystem::is_empty(folder_.path()));
  EXPECT_TRUE(NoChildIsLeft());
}

TEST_F(PrivateDaemon, AMissingProgramIsNamed) {
  const Variable path("PATH", folder_.path());

  EXPECT_TRUE(Fails(ErrorKind::connection, "no `arrayd`", [] { connect("private"); }));
}

}  // namespace
}  // namespace arrayd::test
