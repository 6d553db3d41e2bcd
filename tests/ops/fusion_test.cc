#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "tests/ops/ops_fixture.h"
#include "tests/ops/random_program.h"
#include "tests/ops/twin.h"
#include "tests/reference/gtest_support.h"

namespace arrayd::ops {
namespace {

using harness::Transport;

// Beside the shared daemon runs one with another number of threads, which starts pending work as
// soon as it can.
class RandomPrograms : public testing::Test {
 protected:
  void RunSeeds(int count, ProgramOptions options) {
    for (int i = 0; i < count && !HasFailure(); ++i, ++options.seed) {
      std::vector<Runner> runners = {
          {.name = "unfused", .session = Connect(), .waits_for_every_result = true},
          {.name = "fused", .session = Connect(Transport::kTcp)},
          {.name = "fused on three streams", .session = Connect(), .extra_streams = 2}};
      // What it fuses varies from run to run, and CUDA would compile all of that afresh.
      if (!OnCuda() || i == 0) {
        runners.push_back(
            {.name = "impatiently", .session = connect(impatient_.address()), .extra_streams = 1});
      }
      EXPECT_NO_FAULTS(RandomProgram(runners, options).Run());
    }
  }

 private:
  harness::Daemon impatient_{{"--idle-delay", "1", "--threads", "3"}};
};

TEST_F(RandomPrograms, OfIntegersEqualTheReferenceHoweverTheyAreRun) {
  RunSeeds(OnCuda() ? 2 : 50, {.seed = 1000, .exact = true, .statements = 40, .extent = 6});
}

TEST_F(RandomPrograms, OfAnyDTypeGiveTheSameBitsHoweverTheyAreRun) {
  RunSeeds(OnCuda() ? 2 : 50, {.seed = 2000, .statements = 40, .extent = 19});
}

TEST_F(RandomPrograms, OfLargeIntegerArraysEqualTheReferenceHoweverTheyAreRun) {
  RunSeeds(OnCuda() ? 1 : 4, {.seed = 3000, .exact = true, .statements = 25, .extent = 270});
}

TEST_F(RandomPrograms, OfLargeArraysGiveTheSameBitsHoweverTheyAreRun) {
  RunSeeds(OnCuda() ? 1 : 3, {.seed = 4000, .statements = 25, .extent = 270});
}

class Fusion : public testing::Test {
 protected:
  static constexpr int64_t kSize = 50'003;
  static constexpr int64_t kArrayBytes = kSize * sizeof(float);

  // Values from 0.5 to 1.5, already on the device.
  Array Uniform() {
    std::vector<float>& values = host_.emplace_back(kSize);
    for (float& value : values) value = static_cast<float>(random_.Between(0.5, 1.5));
    Array array = session_.from_host(values);
    array.wait();
    return array;
  }

  // How much each counter grows during `work`.
  std::map<std::string, int64_t> Cost(const std::function<void()>& work) {
    const std::map<std::string, int64_t> before = session_.stats();
    work();
    std::map<std::string, int64_t> growth = session_.stats();
    for (auto& [name, count] : growth) count -= before.at(name);
    return growth;
  }

  Session session_ = Connect();
  reference::Random random_{7};
  std::vector<std::vector<float>> host_;  // What each call of Uniform made.
};

TEST_F(Fusion, ChainIsOneKernel) {
  const Array a = Uniform();
  const Array b = Uniform();
  const Array c = Uniform();
  const Array d = Uniform();
  Array result;

  const auto cost = Cost([&] {
    result = 2.5 * a + b * c - d / (1.0 + a * a);
    result.wait();
  });

  EXPECT_EQ(cost.at("kernels_launched"), 1);
  EXPECT_EQ(cost.at("buffers_allocated"), 1);
  std::vector<float> expected(kSize);
  for (int64_t i = 0; i < kSize; ++i) {
    const float x = host_[0][i];
    expected[i] = 2.5F * x + host_[1][i] * host_[2][i] - host_[3][i] / (1 + x * x);
  }
  EXPECT_TRUE(result.to_vector<float>() == expected);
}

Array NormalCdf(const Array& x) {
  const Array k = 1.0 / (1.0 + 0.2316419 * abs(x));
  const Array series =
      k *
      (0.31938153 + k * (-0.356563782 + k * (1.781477937 + k * (-1.821255978 + k * 1.330274429))));
  const Array tail = 0.3989422804 * exp(-0.5 * x * x) * series;
  return where(x > 0, 1.0 - tail, tail);
}

TEST_F(Fusion, BlackScholesIsOneKernelEvenWithItsLocalsAlive) {
  constexpr double kRate = 0.02;
  constexpr double kVolatility = 0.3;
  constexpr double kDrift = kRate + 0.5 * kVolatility * kVolatility;
  const Array spot = Uniform();
  const Array strike = Uniform();
  const Array years = Uniform();
  Array price;

  const auto cost = Cost([&] {
    const Array spread = kVolatility * sqrt(years);
    const Array d1 = (log(spot / strike) + kDrift * years) / spread;
    price = spot * NormalCdf(d1) - strike * exp(-kRate * years) * NormalCdf(d1 - spread);
    price.wait();
  });

  EXPECT_EQ(cost.at("kernels_launched"), 1);
  EXPECT_EQ(cost.at("buffers_allocated"), 1);
  const std::vector<float> prices = price.to_vector<float>();
  const auto cdf = [](double x) { return std::erfc(-x / std::sqrt(2.0)) / 2; };
  for (int64_t i = 0; i < kSize; ++i) {
    const double spread = kVolatility * std::sqrt(host_[2][i]);
    const double d1 = (std::log(host_[0][i] / host_[1][i]) + kDrift * host_[2][i]) / spread;
    const double discounted = host_[1][i] * std::exp(-kRate * host_[2][i]);
    ASSERT_NEAR(prices[i], host_[0][i] * cdf(d1) - discounted * cdf(d1 - spread), 2e-6) << i;
  }
}

TEST_F(Fusion, RmsErrorAllocatesNoTemporaryArray) {
  const Array a = Uniform();
  const Array b = Uniform();
  float error = 0;

  const auto cost = Cost([&] { error = sqrt(pow(a - b, 2).mean()).item<float>(); });

  EXPECT_LT(cost.at("bytes_allocated"), kArrayBytes / 10);
  double squares = 0;
  for (int64_t i = 0; i < kSize; ++i) squares += std::pow(host_[0][i] - host_[1][i], 2);
  EXPECT_NEAR(error, std::sqrt(squares / kSize), 1e-6);
}

TEST_F(Fusion, ALiveHandleAloneStoresNothing) {
  std::vector<Array> locals = {Uniform()};

  const auto queueing = Cost([&] {
    for (int i = 0; i < 20; ++i) locals.push_back(locals.back() * 2);
  });
  const auto computing = Cost([&] { locals.back().wait(); });

  EXPECT_EQ(queueing.at("kernels_launched"), 0);
  EXPECT_EQ(queueing.at("buffers_allocated"), 0);
  EXPECT_EQ(computing.at("kernels_launched"), 1);
  EXPECT_EQ(computing.at("buffers_allocated"), 1);
  EXPECT_EQ(locals[10].slice(5).item<float>(), host_[0][5] * 1024);
}

TEST_F(Fusion, AResultThatIsReleasedUnreadIsNeverComputed) {
  const Array a = Uniform();

  const auto cost = Cost([&] {
    exp(a * 2);
    session_.synchronize();
  });

  EXPECT_EQ(cost.at("kernels_launched"), 0);
}

TEST_F(Fusion, APendingResultDoesNotSeeALaterWrite) {
  const Array a = Uniform();
  const Array doubled = a * 2;
  const Array largest = doubled.max();

  a.slice(Slice{.step = 2}).fill(100);

  EXPECT_EQ(doubled.slice(0).item<float>(), host_[0][0] * 2);
  EXPECT_EQ(largest.item<float>(), std::ranges::max(host_[0]) * 2);
}

// Runs `program` with and without a wait for every result that it passes to its argument.
void ExpectTheSameBitsFusedAndUnfused(
    const std::function<Array(const std::function<Array(Array)>&)>& program) {
  const Array fused = program([](Array result) { return result; });
  const std::vector<std::byte> fused_bytes = BytesOf(fused);
  const Array unfused = program([](Array result) {
    result.wait();
    return result;
  });

  EXPECT_TRUE(isfinite(fused).all().item<bool>());
  EXPECT_TRUE(fused_bytes == BytesOf(unfused));
}

TEST_F(Fusion, AChainDeeperThanAnyKernelGivesTheSameBits) {
  const Array start = Uniform().slice(Slice{0, 301});

  ExpectTheSameBitsFusedAndUnfused([&](const auto& step) {
    Array position = start;
    Array velocity = start;
    for (int i = 0; i < 400; ++i) {
      velocity = step(velocity - step(0.001 * position));
      position = step(position + step(0.001 * velocity));
    }
    return position;
  });
}

TEST_F(Fusion, ALongChainOfWritesInPlaceGivesTheSameBits) {
  const Array start = Uniform().slice(Slice{0, 301});

  ExpectTheSameBitsFusedAndUnfused([&](const auto& step) {
    Array x = step(start.astype(DType::float16));
    for (int i = 0; i < 150; ++i) {
      step(x *= 0.99);
      step(x += start);
    }
    return x;
  });
}

TEST_F(Fusion, ASumOverMoreArraysThanAKernelTakesGivesTheSameBits) {
  const Array source = Uniform();

  ExpectTheSameBitsFusedAndUnfused([&](const auto& step) {
    std::vector<Array> terms;
    terms.reserve(128);
    for (int i = 0; i < 128; ++i) terms.push_back(source.slice(Slice{4 * i, 4 * i + 301}));
    while (terms.size() > 1) {
      terms.push_back(step(terms[0] + terms[1]));
      terms.erase(terms.begin(), terms.begin() + 2);
    }
    return step(terms[0].sum());
  });
}

TEST_F(Fusion, AValueThatIsUsedTwiceAtEveryLevelIsComputedOnce) {
  Array x = session_.ones({5}, DType::uint64);

  for (int i = 0; i < 63; ++i) x = x + x;

  EXPECT_EQ(x.to_vector<uint64_t>(), std::vector(5, uint64_t{1} << 63));
}

TEST_F(Fusion, AStencilOverItsOwnGridGivesTheSameBits) {
  const Array start = Uniform().slice(Slice{0, 67 * 70}).reshape({67, 70});
  constexpr Slice kInner = {1, -1};

  ExpectTheSameBitsFusedAndUnfused([&](const auto& step) {
    Array grid = step(start.copy());
    for (int i = 0; i < 3; ++i) {
      const Array vertical = step(grid.slice(Slice{0, -2}, kInner) + grid.slice(Slice{2}, kInner));
      const Array across = step(grid.slice(kInner, Slice{0, -2}) + grid.slice(kInner, Slice{2}));
      grid.slice(kInner, kInner).copy_from(step(0.25 * step(vertical + across)));
    }
    return grid;
  });
}

TEST_F(Fusion, ReductionsOfBroadcastExpressionsGiveTheSameBits) {
  const Array points = Uniform().slice(Slice{0, 301 * 16}).reshape({301, 16});
  const Array centres = Uniform().slice(Slice{0, 9 * 16}).reshape({9, 16});

  ExpectTheSameBitsFusedAndUnfused([&](const auto& step) {
    const Array offsets = step(points.slice(Slice{}, newaxis) - centres);
    const Array distances = step(step(pow(offsets, 2)).sum(2));
    const Array weights = step(exp(step(step(distances.min(1, {.keepdims = true})) - distances)));
    return step(step(weights - step(weights.mean(0))) / step(weights.std(0)));
  });
}

}  // namespace
}  // namespace arrayd::ops
