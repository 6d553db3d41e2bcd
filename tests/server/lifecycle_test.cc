// Starting and stopping.
#include <csignal>
#include <filesystem>
#include <fstream>

#include "tests/harness/daemon.h"
#include "tests/server/wire_client.h"

namespace arrayd::wire_test {
namespace {

using harness::ChildProcess;
using harness::Daemon;

void ExpectRefusal(std::vector<std::string> flags, int exit_status, const std::string& cause) {
  flags.insert(flags.begin(), harness::DaemonProgram());
  ChildProcess daemon(flags);

  EXPECT_EQ(daemon.Wait(), exit_status);
  EXPECT_TRUE(Mentions(daemon.output(), cause));
}

TEST(Lifecycle, SigtermEndsItCleanlyWithSessionsOpenAndLeavesNoSocket) {
  Daemon daemon;
  UnarySession session(daemon.address());
  session.Run(
      {"results: 1 fill { array { dtype: DTYPE_INT8 shape: 100 } }", "completion: 1 wait {}"});
  EXPECT_EQ(HealthOf(ChannelTo(daemon.address())), kServing);

  daemon.Signal(SIGTERM);

  EXPECT_EQ(daemon.Wait(), 0);
  const std::string socket = daemon.address().substr(std::strlen("unix:"));
  EXPECT_FALSE(std::filesystem::exists(socket));
  EXPECT_FALSE(std::filesystem::exists(socket + ".lock"));
}

TEST(Lifecycle, AHealthWatcherHearsOfTheEnd) {
  Daemon daemon;
  const auto stub = grpc::health::v1::Health::NewStub(ChannelTo(daemon.address()));
  grpc::health::v1::HealthCheckRequest request;
  grpc::health::v1::HealthCheckResponse response;
  request.set_service("no.such.Service");
  EXPECT_EQ(stub->Check(Patient().get(), request, &response).error_code(), grpc::NOT_FOUND);

  request.set_service("arrayd.v1.ArrayService");
  const auto context = Patient();
  const auto news = stub->Watch(context.get(), request);
  ASSERT_TRUE(news->Read(&response));
  EXPECT_EQ(response.status(), kServing);
  daemon.Signal(SIGTERM);
  ASSERT_TRUE(news->Read(&response));
  EXPECT_EQ(response.status(), kNotServing);
  EXPECT_EQ(daemon.Wait(), 0);
}

TEST(Lifecycle, ASecondDaemonIsRefusedAndTheFirstKeepsItsClients) {
  const Daemon first;
  const std::string elsewhere = "unix:" + first.folder() + "/other.sock";

  ExpectRefusal({"--listen", first.unix_address()}, 1, "another arrayd is using unix:");
  ExpectRefusal({"--listen", first.tcp_address()}, 1, "cannot listen on " + first.tcp_address());
  ExpectRefusal({"--listen", elsewhere, "--state-dir", first.state_dir()}, 1,
                "another arrayd is using the state folder");

  EXPECT_EQ(UnarySession(first.unix_address()).Stat("sessions"), 1);
  EXPECT_EQ(UnarySession(first.tcp_address()).Stat("sessions"), 2);
}

TEST(Lifecycle, ADaemonStartsWhereAKilledOneWas) {
  Daemon killed;
  killed.Signal(SIGKILL);
  killed.Wait();

  ChildProcess next({harness::DaemonProgram(), "--listen", killed.unix_address(), "--state-dir",
                     killed.state_dir()});

  ASSERT_TRUE(next.WaitForOutput("listening on")) << next.output();
  EXPECT_EQ(UnarySession(killed.unix_address()).Stat("sessions"), 1);
}

TEST(Lifecycle, BadFlagsAreNamed) {
  const harness::TempFolder folder;
  const std::string listen = "--listen=unix:" + folder.path() + "/a.sock";
  const std::string file = folder.path() + "/precious";
  std::ofstream(file) << "data";

  ExpectRefusal({"--listen", "nowhere"}, 2, "--listen");
  ExpectRefusal({listen, "--device", "gpu"}, 2, "not auto, cpu or cuda:N");
  ExpectRefusal({listen, "--device-memory", "lots"}, 2, "--device-memory");
  ExpectRefusal({listen, "--device", "cuda:99"}, 1, "cuda:99");
  ExpectRefusal({"--listen", "unix:" + file}, 1, "is not a socket");
  ExpectRefusal({listen, "--state-dir", file}, 1, file);

  EXPECT_EQ(std::filesystem::file_size(file), 4);
}

TEST(Lifecycle, AConfigFileSetsOptionsAndAnUnknownKeyIsNamed) {
  const harness::TempFolder folder;
  const std::string config = folder.path() + "/arrayd.conf";
  std::ofstream(config) << "# A comment.\ndevice-memory = 3MiB\n";
  const Daemon daemon({"--config", config});

  EXPECT_EQ(UnarySession(daemon.address()).Stat("bytes_limit"), 3 << 20);

  std::ofstream(config) << "device-memroy = 3MiB\n";
  ExpectRefusal({"--listen=unix:" + folder.path() + "/a.sock", "--config", config}, 2,
                "device-memroy");
}

TEST(Lifecycle, AutoSaysWhatItChose) {
  const Daemon daemon({"--device", "auto"});

  EXPECT_TRUE(Mentions(daemon.log(), harness::TestDevice() == "cpu" ? "chose " : "chose cuda:0"));
}

TEST(Lifecycle, TheProtocolManualsGrpcurlExampleWorks) {
  if (ChildProcess({"grpcurl", "-version"}).Wait() != 0) GTEST_SKIP() << "grpcurl is not on PATH";
  std::ifstream manual(ARRAYD_SOURCE_DIR "/docs/protocol.md");
  std::string script;
  std::string line;
  while (std::getline(manual, line) && line != "```sh") {
  }
  while (std::getline(manual, line) && line != "```") script += line + "\n";
  const Daemon daemon;

  ChildProcess shell({"bash", "-euo", "pipefail", "-c", script},
                     {{"ARRAYD_ADDRESS", daemon.tcp_address()}});

  EXPECT_EQ(shell.Wait(), 0) << shell.output();
  EXPECT_TRUE(Mentions(shell.output(), " 338350\n"));
  EXPECT_EQ(UnarySession(daemon.address()).Stat("sessions"), 1);
}

}  // namespace
}  // namespace arrayd::wire_test
