#include "kernels/cuda/runtime/gate.h"

#include <gtest/gtest.h>

#include <chrono>
#include <deque>
#include <future>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "tests/kernels/cuda/stand_in.h"
#include "tests/kernels/device_fixture.h"

namespace arrayd::kernels::cuda {
namespace {

using std::chrono::nanoseconds;
using std::chrono_literals::operator""ms;
using std::chrono_literals::operator""us;

// An event of a GPU whose time passes only while somebody waits for it.
class Moment final : public Event {
 public:
  Moment(nanoseconds& now, nanoseconds at) : now_(now), at_(at) {}

  bool Ready() const override { return now_ >= at_; }
  absl::Status Wait() const override {
    now_ = std::max(now_, at_);
    return absl::OkStatus();
  }
  absl::StatusOr<nanoseconds> Since(const Event& start) const override {
    return at_ - dynamic_cast<const Moment&>(start).at_;
  }

 private:
  nanoseconds& now_;
  nanoseconds at_;
};

class GateTest : public testing::Test {
 protected:
  static constexpr int64_t kSlice = 1 << 20;

  void Queue(Gate::Entrant& entrant, nanoseconds start, nanoseconds end,
             Gate::Size size = Gate::Size::kSlice, int untimed_alike = 0) {
    Must(gate_.Enter(entrant, size));
    gate_.Add(entrant, {std::make_shared<Moment>(now_, start), std::make_shared<Moment>(now_, end),
                        size == Gate::Size::kSlice ? kSlice : 1, untimed_alike});
    gate_.Leave(entrant);
  }

  nanoseconds now_{0};
  Gate gate_{kSlice, 1ms};
  Gate::Entrant heavy_{std::make_shared<Share>(1)};
  Gate::Entrant light_{std::make_shared<Share>(1)};
};

TEST_F(GateTest, KeepsAFixedNumberOfSlicesInFlight) {
  for (int slice = 0; slice < 20; ++slice) {
    Queue(slice % 2 == 0 ? heavy_ : light_, slice * 1ms, (slice + 1) * 1ms);

    EXPECT_EQ(now_, std::max(slice + 1 - Gate::kSlicesInFlight, 0) * 1ms);
    EXPECT_EQ(heavy_.share->device_time() + light_.share->device_time(), now_);
  }
}

TEST_F(GateTest, LetsALoneStreamWaitOnceForSeveralSlicesButNeverForItsLast) {
  std::set<nanoseconds> wakings;
  for (int slice = 0; slice < 19; ++slice) {
    Queue(heavy_, slice * 1ms, (slice + 1) * 1ms);

    EXPECT_GE(now_, (slice + 1 - Gate::kSlicesInFlight) * 1ms);
    EXPECT_LE(now_, std::max(slice - 1, 0) * 1ms);
    wakings.insert(now_);
  }
  EXPECT_EQ(wakings.size(), 6U);
}

TEST_F(GateTest, SaysThatAShareIsAloneUntilAnotherComesAndAgainOnceThatIsLongGone) {
  const auto company_of = [&](Gate::Entrant& entrant) {
    const Gate::Company company = Must(gate_.Enter(entrant, Gate::Size::kSlice));
    gate_.Leave(entrant);
    return company;
  };
  EXPECT_EQ(company_of(heavy_), Gate::Company::kAlone);

  EXPECT_EQ(company_of(light_), Gate::Company::kWithOthers);
  for (int turn = 0; turn < Gate::kTurnsUntilAlone; ++turn) {
    ASSERT_EQ(company_of(heavy_), Gate::Company::kWithOthers);
  }

  EXPECT_EQ(company_of(heavy_), Gate::Company::kAlone);
}

TEST_F(GateTest, ChargesAnUntimedTurnAtThePaceOfATimedOne) {
  Queue(heavy_, 0ms, 8ms);
  gate_.Add(heavy_, {.end = std::make_shared<Moment>(now_, 99ms), .cost = kSlice / 2});
  now_ = 99ms;

  gate_.Settle();

  EXPECT_EQ(heavy_.share->device_time(), 12ms);
}

TEST_F(GateTest, LetsALightTenantsSmallLaunchPastAFullGpu) {
  for (int slice = 0; slice < Gate::kSlicesInFlight; ++slice) {
    Queue(heavy_, slice * 1ms, (slice + 1) * 1ms);
  }

  Queue(light_, 0us, 5us, Gate::Size::kSmall);

  EXPECT_EQ(now_, 0us);
}

TEST_F(GateTest, MakesSmallLaunchesBeyondTheirPartWait) {
  for (int slice = 0; slice < Gate::kSlicesInFlight; ++slice) {
    Queue(heavy_, slice * 1ms, (slice + 1) * 1ms);
  }
  FairClock::Charge(*light_.share, 100ms);

  Queue(light_, 5ms, 6ms, Gate::Size::kSmall);

  EXPECT_EQ(now_, 1ms);
}

TEST_F(GateTest, ChargesEachMomentOnce) {
  Queue(light_, 0ms, 9ms);
  Queue(heavy_, 0ms, 7ms);
  Queue(heavy_, 20ms, 21ms);
  now_ = 30ms;

  gate_.Settle();

  EXPECT_EQ(heavy_.share->device_time(), 8ms);
  EXPECT_EQ(light_.share->device_time(), 2ms);
}

TEST_F(GateTest, ChargesForTheSmallLaunchesThatATimedOneStandsFor) {
  Queue(light_, 0us, 5us, Gate::Size::kSmall, /*untimed_alike=*/15);
  now_ = 1ms;

  gate_.Settle();

  EXPECT_EQ(light_.share->device_time(), 80us);
}

TEST_F(GateTest, KeepsALaterShareToOneSliceWhileAnEarlierOneIsQueuing) {
  FairClock::Charge(*heavy_.share, 100ms);
  Must(gate_.Enter(light_, Gate::Size::kSlice));

  for (int slice = 0; slice < 5; ++slice) {
    Queue(heavy_, slice * 1ms, (slice + 1) * 1ms);

    EXPECT_EQ(now_, slice * 1ms);
  }
}

TEST_F(GateTest, HoldsUpOnlyTheShareWhoseCallsAreStuckAndOnlyUntilItIsCancelled) {
  std::deque<Gate::Entrant> stuck(Gate::kSlicesInFlight + 1);
  for (Gate::Entrant& entrant : stuck) entrant.share = light_.share;
  for (int i = 0; i < Gate::kSlicesInFlight; ++i) Must(gate_.Enter(stuck[i], Gate::Size::kSlice));
  auto entered =
      std::async(std::launch::async, [&] { return gate_.Enter(stuck.back(), Gate::Size::kSlice); });
  EXPECT_EQ(entered.wait_for(20ms), std::future_status::timeout);
  FairClock::Charge(*heavy_.share, 100ms);

  EXPECT_TRUE(gate_.Enter(heavy_, Gate::Size::kSlice).ok());
  gate_.Cancel(stuck.back());

  EXPECT_TRUE(absl::IsCancelled(entered.get().status()));
}

// Streams of one share, each in a fold that never ends, until they are destroyed.
class Load {
 public:
  Load(Device& device, const std::shared_ptr<Share>& share, int streams) : sum_(device, 8) {
    for (int i = 0; i < streams; ++i) {
      Stream& stream = *streams_.emplace_back(Must(device.OpenStreamFor(share)));
      threads_.emplace_back([this, &stream] { Must(Sum(stream, sum_, int64_t{1} << 58)); });
    }
  }
  ~Load() {
    for (const auto& stream : streams_) stream->Cancel();
  }

  static absl::Status Sum(Stream& stream, const DeviceBuffer& sum, int64_t length) {
    return stream.Launch({.steps = {{Step::Kind::kPosition, model::DType::kInt64}},
                          .stores = {{.step = 0, .operand = 1}},
                          .fold = Fold::kSum},
                         {.shape = {1, length},
                          .operands = {{nullptr, {length, 1}}, {sum.data(), {8, 0}}},
                          .reduced_rank = 1,
                          .fold_is_inner = true});
  }

 private:
  DeviceBuffer sum_;
  std::vector<std::unique_ptr<Stream>> streams_;
  std::deque<std::jthread> threads_;
};

// The stand-in's clock counts instructions here, so the machine's speed changes nothing.
class FairShare : public testing::Test {
 protected:
  static constexpr int64_t kSlicePoints = 1 << 20;

  // Slices of about that many points.
  static Options ShortSlices() {
    Options options = SharingKernels();
    options.slice_time = 50us;
    return options;
  }

  nanoseconds TimeAlone(int64_t points) {
    const auto share = std::make_shared<Share>(1);
    const DeviceBuffer sum(*device_, 8);
    Must(Load::Sum(*Must(device_->OpenStreamFor(share)), sum, points));
    device_->SettleShares();
    return share->device_time();
  }

  static void AwaitUse(const Share& share, nanoseconds total) {
    while (share.device_time() < total) std::this_thread::sleep_for(1ms);
  }

  const StandIn stand_in_{Settings{{"GPUSIM_SM_COUNT", "1"}, {"GPUSIM_COUNTED_TIME", "1"}}};
  const std::unique_ptr<Device> device_ = Must(Open(ShortSlices()));
};

TEST_F(FairShare, DeviceTimeIsWhatTheKernelsTook) {
  const nanoseconds time = TimeAlone(3 * kSlicePoints);

  const auto instructions = static_cast<double>(stand_in_.counters().thread_instructions);
  EXPECT_NEAR(time.count(), instructions, instructions / 100);
}

TEST_F(FairShare, FollowsWeightsAndNotTheNumberOfStreams) {
  const nanoseconds slice = TimeAlone(kSlicePoints);
  const auto major = std::make_shared<Share>(3);
  const auto minor = std::make_shared<Share>(1);
  const Load many(*device_, minor, 6);
  AwaitUse(*minor, 8 * slice);
  const Load one(*device_, major, 1);
  AwaitUse(*major, 8 * slice);

  const nanoseconds major_before = major->device_time();
  const nanoseconds minor_before = minor->device_time();
  AwaitUse(*minor, minor_before + 30 * slice);

  const std::chrono::duration<double> major_time = major->device_time() - major_before;
  const double ratio = major_time / (minor->device_time() - minor_before);
  // The slices in flight at either end of the count are all that can differ between runs.
  EXPECT_NEAR(ratio, 3, 0.75);
  RecordProperty("ratio", std::to_string(ratio));
}

TEST(ASlowFirstProduct, HoldsUpNoOtherTenantAndIsNotChargedAsTheGpusTime) {
  const StandIn stand_in(Settings{
      {"GPUSIM_DELAYS", "cublasGemm*#1=60000"}, {"GPUSIM_RECORD", "1"}, {"GPUSIM_ARCH", "200"}});
  const std::unique_ptr<Device> device = Must(Open(SharingKernels()));
  const auto slow = std::make_shared<Share>(1);
  const auto other = std::make_shared<Share>(1);
  FairClock::Charge(*other, 100ms);
  const DeviceBuffer memory(*device, 512);
  const Operand factor{memory.data(), {16, 4}};
  std::future<absl::Status> product = std::async(std::launch::async, [&] {
    return Must(device->OpenStreamFor(slow))
        ->Run(Matmul{model::DType::kFloat32, {}, 4, 4, 4, factor, factor, memory.data() + 256});
  });
  while (stand_in.counters().delayed_calls == 0) std::this_thread::sleep_for(1ms);

  Must(Load::Sum(*Must(device->OpenStreamFor(other)), memory, int64_t{1} << 34));

  EXPECT_EQ(stand_in.counters().delayed_calls, 1U);
  std::this_thread::sleep_for(50ms);
  stand_in.EndDelays();
  Must(product.get());
  device->SettleShares();
  EXPECT_LT(slow->device_time(), 50ms);
}

}  // namespace
}  // namespace arrayd::kernels::cuda
