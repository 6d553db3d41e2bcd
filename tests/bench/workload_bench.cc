// Two of the programs in workloads.py, at their sizes there.
#include <benchmark/benchmark.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>
#include <random>
#include <span>

#include "arrayd/arrayd.h"
#include "client/examples/black_scholes.h"
#include "tests/bench/hand_fused.h"
#include "tests/bench/servers.h"

namespace arrayd::bench {
namespace {

constexpr int64_t kChainSize = 16 << 20;
constexpr int64_t kOptions = 8 << 20;

// Uniform in [0.5, 1.5), on huge pages like the daemon's arrays.
class HostArray {
 public:
  explicit HostArray(unsigned seed)
      : memory_(static_cast<float*>(std::aligned_alloc(2 << 20, kChainSize * sizeof(float))),
                &std::free) {
    madvise(data(), kChainSize * sizeof(float), MADV_HUGEPAGE);
    std::minstd_rand engine(seed);
    std::uniform_real_distribution<float> uniform(0.5F, 1.5F);
    std::generate_n(data(), kChainSize, [&] { return uniform(engine); });
  }

  float* data() const { return memory_.get(); }
  Array Upload(int64_t size) const { return DaemonSession().from_host(std::span(data(), size)); }

 private:
  std::unique_ptr<float, decltype(&std::free)> memory_;
};

const std::array<HostArray, 4>& Inputs() {
  static const std::array inputs = {HostArray(1), HostArray(2), HostArray(3), HostArray(4)};
  return inputs;
}

const float* ChainByHand() {
  static const HostArray out(5);
  const auto& [a, b, c, d] = Inputs();
  HandFusedChain(a.data(), b.data(), c.data(), d.data(), out.data(), kChainSize);
  return out.data();
}

void ChainHandFused(benchmark::State& state) {
  ChainByHand();
  while (state.KeepRunning()) benchmark::DoNotOptimize(ChainByHand());
}
BENCHMARK(ChainHandFused)->Name("chain/peer")->UseRealTime();

void ChainArrayd(benchmark::State& state) {
  const Array a = Inputs()[0].Upload(kChainSize);
  const Array b = Inputs()[1].Upload(kChainSize);
  const Array c = Inputs()[2].Upload(kChainSize);
  const Array d = Inputs()[3].Upload(kChainSize);
  const auto chain = [&] { return 2.5 * a + b * c - d / (1.0 + a * a); };
  const std::vector<float> answer = chain().to_vector<float>();
  if (!std::equal(answer.begin(), answer.end(), ChainByHand())) state.SkipWithError("wrong answer");

  while (state.KeepRunning()) chain().wait();
}
BENCHMARK(ChainArrayd)->Name("chain/arrayd")->UseRealTime();

// Its peer is NumPy, which report.py times.
void BlackScholesArrayd(benchmark::State& state) {
  const auto& host = Inputs();
  const Array spot = host[0].Upload(kOptions);
  const Array strike = host[1].Upload(kOptions);
  const Array years = host[2].Upload(kOptions);
  const std::vector<float> prices = example::BlackScholes(spot, strike, years).to_vector<float>();
  for (int64_t i = 0; i < kOptions; i += 97) {
    const float expected =
        example::BlackScholes(host[0].data()[i], host[1].data()[i], host[2].data()[i]);
    if (!(std::abs(prices[i] - expected) < 1e-5F)) state.SkipWithError("wrong answer");
  }

  while (state.KeepRunning()) example::BlackScholes(spot, strike, years).wait();
}
BENCHMARK(BlackScholesArrayd)->Name("black_scholes/arrayd")->UseRealTime();

}  // namespace
}  // namespace arrayd::bench
