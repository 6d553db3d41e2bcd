// What the daemon does when its GPU fails. The driver stand-in supplies the faults.
#include <arrayd/arrayd.h>

#include <array>
#include <future>
#include <optional>

#include "tests/harness/daemon.h"
#include "tests/server/eventually.h"
#include "tests/server/wire_client.h"

namespace arrayd::wire_test {
namespace {

using harness::Daemon;

// Runs `call` on a thread of its own, and gives what it throws.
template <class Call>
std::future<std::optional<Error>> ErrorOf(Call call) {
  return std::async(std::launch::async, [call]() -> std::optional<Error> {
    try {
      call();
    } catch (const Error& error) {
      return error;
    }
    return std::nullopt;
  });
}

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
  // Nothing runs until it is asked for, and the first kernel faults, so no waiter can end before
  // it.
  const Array awaited = connect(daemon.address()).ones(100, DType::int8);
  const Array in_chunks = connect(daemon.address()).ones(8 << 20, DType::int8);

  std::array clients = {ErrorOf([&] { awaited.wait(); }),
                        ErrorOf([&] { in_chunks.to_vector<int8_t>(); })};
  std::array waiters = {std::async(std::launch::async, read, &first),
                        std::async(std::launch::async, read, &second)};

  EXPECT_TRUE(Eventually([&] { return HealthOf(probe) == kNotServing; }));
  for (auto& waiter : waiters) {
    const v1::Error error = waiter.get();
    EXPECT_EQ(error.kind(), v1::ERROR_KIND_DEVICE);
    EXPECT_TRUE(Mentions(error.message(), "CUDA_ERROR_ILLEGAL_ADDRESS"));
  }
  for (auto& client : clients) {
    const Error error = client.get().value_or(Error({}, {}, "the call succeeded"));
    EXPECT_EQ(error.kind(), ErrorKind::device);
    EXPECT_TRUE(Mentions(error.what(), "CUDA_ERROR_ILLEGAL_ADDRESS"));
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

TEST(OutOfMemory, ASortTakesItsScratchMemoryFromThePoolsCache) {
  const Daemon daemon({"--device", "cuda:0", "--device-memory", "1GiB"},
                      {{"GPUSIM_MEMORY", "16MiB"}});
  const Session session = connect(daemon.address());
  const Array falling = session.arange(49999, -1, -1);
  falling.wait();
  // Once this is cached, the GPU has room for the result but not for a third array of that size.
  session.zeros(15 << 20, DType::int8).wait();

  EXPECT_EQ(sort(falling).to_vector<int64_t>(), session.arange(50000).to_vector<int64_t>());
}

}  // namespace
}  // namespace arrayd::wire_test
