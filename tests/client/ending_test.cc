// What the end of a session, or of its process, waits for and says.
#include <gmock/gmock.h>

#include <chrono>
#include <csignal>

#include "tests/client/fixture.h"

namespace arrayd::test {
namespace {

using testing::HasSubstr;
using testing::Not;

class Ending : public SessionTest {
 protected:
  // Runs `use` in a session of its own, and gives what its end prints.
  std::string PrintedAfter(const std::function<void(const Session&)>& use,
                           const ConnectOptions& options = {}) {
    Session session = connect(address(), options);
    use(session);
    testing::internal::CaptureStderr();
    session = {};
    return testing::internal::GetCapturedStderr();
  }
};
ARRAYD_OVER_BOTH_TRANSPORTS(Ending);

TEST_P(Ending, OfAProcessKeepsItsWritesAndPrintsTheOneThatFailed) {
  const Array count = session_.zeros(20'000, DType::int32);
  count.publish("count");
  for (const char* way : {"return", "exit"}) {
    count.fill(0);
    count.wait();

    harness::ChildProcess client({ARRAYD_LEAVING_CLIENT, address(), way});

    EXPECT_EQ(client.Wait(), 0);
    EXPECT_EQ(count.min().item<int32_t>(), 200) << way;
    EXPECT_THAT(client.output(),
                testing::MatchesRegex("arrayd: a write failed[^\n]*index 9[^\n]*\n"));
  }
}

TEST_P(Ending, WaitsForAnAsynchronousUpload) {
  const Array table = session_.zeros(4 * kLarge, DType::int32);
  table.publish("table");
  const auto host = std::make_shared<std::vector<int32_t>>(Counting(4 * kLarge));

  connect(address()).attach("table").set_async(Bytes(*host), host);

  EXPECT_TRUE(table.to_vector<int32_t>() == *host);
}

TEST_P(Ending, PrintsEachFailedWriteThatNobodySaw) {
  const std::string printed = PrintedAfter([](const Session& session) {
    const auto badly_written = [&](int index) {
      Array array = session.zeros(2, DType::int32);
      array.put(session.full(1, index), 1);
      return array;
    };
    const auto host = std::make_shared<std::vector<int32_t>>(2);
    badly_written(5);
    badly_written(6).get_async(Bytes(*host), host);
    EXPECT_THROW(badly_written(7).wait(), Error);
    badly_written(8);
  });

  for (const char* unseen : {"index 5", "index 6", "index 8"})
    EXPECT_THAT(printed, HasSubstr(unseen));
  EXPECT_THAT(printed, Not(HasSubstr("index 7")));
}

TEST_P(Ending, DoesNotWaitForAnAbandonedComputation) {
  const std::string printed = PrintedAfter([](const Session& session) {
    const Array a = session.arange(100'000.0);
    a += 1;
    // Days of work.
    const Array endless = sin(a.broadcast_to({int64_t{1} << 32, 100'000})).sum();
    EXPECT_FALSE(endless.wait_for(std::chrono::milliseconds(20)));
  });

  EXPECT_EQ(printed, "");
}

TEST_P(Ending, GivesUpOnASilentDaemonAndSaysSo) {
  constexpr std::chrono::milliseconds kShort(100);
  const std::string printed = PrintedAfter(
      [&](const Session& session) {
        daemon_.Signal(SIGSTOP);
        session.zeros(2).fill(1);
      },
      {.keepalive_interval = kShort, .keepalive_timeout = kShort, .reconnect = false});
  daemon_.Signal(SIGCONT);

  EXPECT_THAT(printed, HasSubstr("did not confirm"));
}

}  // namespace
}  // namespace arrayd::test
