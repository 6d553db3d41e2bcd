// What the daemon does when its GPU fails. The driver stand-in supplies the faults.
#include <array>
#include <future>

#include "tests/harness/daemon.h"
#include "tests/server/eventually.h"
#include "tests/server/wire_client.h"

namespace arrayd::wire_test {
namespace {

using harness::Daemon;

TEST(StickyError, ReachesHealthAndEveryWaiterAndEndsTheDaemon) {
  Daemon daemon({"--device", "cuda:0", "--idle-delay", "60000"},
                {{"GPUSIM_STICKY_AT_LAUNCH", "1"}});
  const auto probe = ChannelTo(daemon.address());
  ASSERT_EQ(HealthOf(probe), kServing);
  UnarySession first(daemon.address());
  UnarySession second(daemon.address());
  const auto read = [](UnarySession* session) {
    return session
        ->Run({"results: 1 fill { array { dtype: DTYPE_INT8 shape: 100 } }",
               "completion: 1 download {} operands { handle: 1 }"})
        .error();
  };

  std::array waiters = {std::async(std::launch::async, read, &first),
                        std::async(std::launch::async, read, &second)};

  EXPECT_TRUE(Eventually([&] { return HealthOf(probe) == kNotServing; }));
  for (auto& waiter : waiters) {
    const v1::Error error = waiter.get();
    EXPECT_EQ(error.kind(), v1::ERROR_KIND_DEVICE);
    EXPECT_TRUE(Mentions(error.message(), "CUDA_ERROR_ILLEGAL_ADDRESS"));
  }
  EXPECT_EQ(daemon.Wait(), 1);
  EXPECT_TRUE(Mentions(daemon.log(), "CUDA_ERROR_ILLEGAL_ADDRESS"));
}

TEST(OutOfMemory, AGpuThatIsFullFailsOneArrayAndTheSessionGoesOn) {
  const Daemon daemon({"--device", "cuda:0", "--device-memory", "1GiB"},
                      {{"GPUSIM_MEMORY", "64MiB"}});
  UnarySession session(daemon.address());

  session.Run(
      {"results: 1 fill { array { dtype: DTYPE_INT8 shape: 100000000 } }",
       "results: 2 fill { array { dtype: DTYPE_INT8 shape: 3 } } operands { int_value: 65 }"});

  EXPECT_EQ(session.Run({"completion: 1 wait {} operands { handle: 1 }"}).error().kind(),
            v1::ERROR_KIND_MEMORY);
  EXPECT_EQ(session.Download(2).data(), "AAA");
  EXPECT_EQ(HealthOf(ChannelTo(daemon.address())), kServing);
}

}  // namespace
}  // namespace arrayd::wire_test
