// The C++ profile, and the advice for figures that no clock decides.
#include <arrayd/profile.h>
#include <gmock/gmock.h>

#include <sstream>

#include "client/src/array/access.h"
#include "client/src/profile/views.h"
#include "client/src/transport/connection.h"
#include "tests/client/fixture.h"

namespace arrayd::test {
namespace {

using client::Findings;
using testing::HasSubstr;
using Activity = model::Timeline::Activity;
using Kind = model::WorkFigures::Kind;
using Wait = client::Tracer::Wait;
using namespace std::chrono_literals;  // NOLINT(google-build-using-namespace)

class ProfileTest : public SessionTest {
 protected:
  Array x_ = session_.from_host(std::vector<double>(5000, 1));
};
ARRAYD_OVER_BOTH_TRANSPORTS(ProfileTest);

ProfileLine LineAt(const Profile& profile, int number) {
  for (const ProfileLine& line : profile.lines()) {
    if (line.line == number) return line;
  }
  ADD_FAILURE() << "no line " << number << " in\n" << profile;
  return {};
}

TEST_P(ProfileTest, FindsTheLinesOfALoop) {
  Profile profile(session_);
  const int first = __LINE__ + 2;
  for (int turn = 0; turn < 10; ++turn) {
    x_ += 1;
    x_ += 2;
    x_.sum().item<double>();
  }
  profile.stop();

  EXPECT_EQ(profile.lines().size(), 3);
  for (const int number : {first, first + 1, first + 2})
    EXPECT_EQ(LineAt(profile, number).kernels, 10);
  const ProfileLine read = LineAt(profile, first + 2);
  EXPECT_THAT(read.file, testing::EndsWith("profile_test.cc"));
  EXPECT_THAT(read.function, HasSubstr("TestBody"));
  EXPECT_EQ(read.downloads, 10);
  EXPECT_GT(profile.device_time(), 0ns);
  EXPECT_THAT(profile.advice(), HasSubstr("profile_test.cc:" + std::to_string(first + 2) +
                                          " reads a value in a loop"));
  EXPECT_THAT(profile.timeline(), HasSubstr(":" + std::to_string(first + 2) + " read<"));
}

TEST_P(ProfileTest, HasFiguresOnlyOnceItHasStopped) {
  {
    const Profile abandoned(session_);
    EXPECT_TRUE(Fails(ErrorKind::value, "already", [&] { const Profile nested(session_); }));
    EXPECT_TRUE(Fails(ErrorKind::value, "until it has ended", [&] { abandoned.lines(); }));
    EXPECT_THAT((std::ostringstream() << abandoned).str(), HasSubstr("still recording"));
  }
  Profile next(session_);
  next.stop();
  next.stop();

  EXPECT_TRUE(next.lines().empty());
}

// As a daemon that is too old to profile rejects the start.
TEST_P(ProfileTest, ARejectionIsThrownOnlyOnce) {
  client::Connection& connection = *client::Access::State("test", session_);

  EXPECT_TRUE(Fails(ErrorKind::value, "not being profiled",
                    [&] { connection.FetchProfile(connection.StopProfile()); }));
  EXPECT_NO_THROW(session_.synchronize());
}

// The advice for a second in which line 1 computes for 400 ms, and line 2 does what `fill` says.
// Its waits end at the given milliseconds.
std::string AdviceFor(const std::function<void(Findings::Line&)>& fill,
                      const std::vector<int64_t>& ends_of_waits = {1, 1000}) {
  Findings findings{.duration = 1s, .lines = std::vector<Findings::Line>(2)};
  findings.lines[0].label = "a.py:1";
  findings.lines[0].run_time = 400ms;
  findings.lines[1].label = "a.py:2";
  findings.subjects = {{0}, {1}};
  findings.timeline.Add({Activity::kKernels}, {0, 0, 400'000'000});
  for (const int64_t end : ends_of_waits) {
    findings.timeline.Add({Activity::kWaits}, {1, (end - 1) * 1'000'000, 1'000'000});
  }
  fill(findings.lines[1]);
  return client::Advise(findings).text;
}

void Waits(Findings::Line& line, Wait kind, int64_t count, std::chrono::nanoseconds time) {
  line.client.waits[static_cast<int>(kind)] = {count, time.count()};
}

void ReadsInALoop(Findings::Line& line) {
  line.downloads = 100;
  Waits(line, Wait::kRead, 100, 50ms);
}

TEST(Advice, NamesEachKindOfCost) {
  EXPECT_THAT(AdviceFor(ReadsInALoop),
              HasSubstr("50.0 ms (5%): a.py:2 reads a value in a loop, 100 times"));
  EXPECT_THAT(AdviceFor([](auto& line) { ReadsInALoop(line), line.downloaded_bytes = 100 << 20; }),
              HasSubstr("downloads 100 arrays in a loop, 100 MiB"));
  EXPECT_THAT(AdviceFor([](auto& line) { line.cached_reads = 90000; }),
              HasSubstr("reads 90,000 elements one at a time"));
  EXPECT_THAT(AdviceFor([](auto& line) { Waits(line, Wait::kWork, 9, 90ms); }),
              HasSubstr("waits for the device in a loop, 9 times"));
  EXPECT_THAT(AdviceFor([](auto& line) {
                line.client.repeated_uploads = 9, line.client.repeated_bytes = 900 << 20;
              }),
              HasSubstr("uploads the same data again 9 times, 900 MiB"));
  EXPECT_THAT(AdviceFor([](auto& line) { line.uploads = 90000; }),
              HasSubstr("uploads 90,000 arrays"));
  EXPECT_THAT(AdviceFor([](auto& line) { line.copies = 9, line.copied_bytes = 9 << 20; }),
              HasSubstr("copies between devices 9 times"));
  EXPECT_THAT(AdviceFor([](auto& line) { line.kernels = 5000, line.run_time = 30ms; }),
              HasSubstr("runs 5,000 operations on tiny arrays"));
  EXPECT_THAT(AdviceFor([](auto& line) { line.run_time_by_kind[Kind::kStoredForOverlap] = 300ms; }),
              HasSubstr("stores a temporary"));
  EXPECT_THAT(AdviceFor([](auto& line) { line.compiles = 1, line.compile_time = 300ms; }),
              HasSubstr("a.py:2 waits longest for the compiler"));
}

TEST(Advice, AWaitCostsNoMoreThanTheDeviceIdles) {
  EXPECT_THAT(AdviceFor([](auto& line) { line.downloads = 9, Waits(line, Wait::kRead, 9, 990ms); }),
              HasSubstr("about 600 ms"));
}

TEST(Advice, ALoopIsNotBlamedForIdlenessBeforeOrAfterIt) {
  const auto reads = [](auto& line) { line.downloads = 9, Waits(line, Wait::kRead, 9, 990ms); };

  EXPECT_THAT(AdviceFor(reads, {300, 350, 430}), HasSubstr("about 30.0 ms"));
  EXPECT_THAT(AdviceFor(reads, {900, 950}), HasSubstr("about 50.0 ms"));
}

TEST(Advice, ChoosesTheLargestCostThatEveryRunPays) {
  EXPECT_THAT(AdviceFor([](auto& line) { ReadsInALoop(line), Waits(line, Wait::kWork, 9, 90ms); }),
              testing::AllOf(HasSubstr("waits for the device"), HasSubstr("Also, a.py:2 reads")));
  EXPECT_THAT(AdviceFor([](auto& line) { ReadsInALoop(line), line.compile_time = 500ms; }),
              testing::AllOf(HasSubstr("reads a value"), HasSubstr("Compiling took 500 ms")));
}

TEST(Advice, FindsNoneInASingleRead) {
  EXPECT_EQ(AdviceFor([](auto& line) { line.downloads = 1, Waits(line, Wait::kRead, 1, 400ms); }),
            "No avoidable cost was found. The line with the most work is a.py:1.");
}

}  // namespace
}  // namespace arrayd::test
