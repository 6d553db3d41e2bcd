// Prices 8 million European call options through a daemon, and checks them against a plain loop.
#include <arrayd/arrayd.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <limits>
#include <random>
#include <span>
#include <vector>

#include "black_scholes.h"

namespace {

using arrayd::Array;
using arrayd::example::BlackScholes;

constexpr int kOptions = 8 << 20;

// Prices are below 1.2, so this is some tens of float32 roundings.
constexpr float kTolerance = 5e-6F;

std::vector<float> RandomInputs(std::minstd_rand& random) {
  std::uniform_real_distribution<float> uniform(0.5F, 1.5F);
  std::vector<float> values(kOptions);
  for (float& value : values) value = uniform(random);
  return values;
}

// The least of `runs` times.
double Milliseconds(int runs, const auto& work) {
  double best = std::numeric_limits<double>::infinity();
  for (int run = 0; run < runs; ++run) {
    const auto start = std::chrono::steady_clock::now();
    work();
    const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
    best = std::min(best, time.count());
  }
  return best;
}

// False if any price is wrong or not a number.
bool Agree(std::span<const float> prices, std::span<const float> expected) {
  float largest = 0;
  for (int i = 0; i < kOptions; ++i) {
    const float difference = std::abs(prices[i] - expected[i]);
    if (std::isnan(difference) || difference > kTolerance) {
      std::printf("WRONG: option %d costs %.7f, but the loop says %.7f\n", i, prices[i],
                  expected[i]);
      return false;
    }
    largest = std::max(largest, difference);
  }
  std::printf("All prices agree with the loop; the largest difference is %.1e.\n", largest);
  return true;
}

bool Run() {
  const arrayd::Session session = arrayd::connect();
  const arrayd::Device device = session.device();
  std::printf("arrayd %s at %s\n", session.daemon_version().c_str(), session.address().c_str());
  std::printf("Device: %s (%s)\n", device.name().c_str(), device.description().c_str());
  if (device.is_host()) std::printf("The daemon is using no GPU: this runs on the CPU.\n");
  std::printf("\nPricing %d options by Black-Scholes, in float32.\n", kOptions);

  std::minstd_rand random(7);
  const std::vector<float> spot = RandomInputs(random);
  const std::vector<float> strike = RandomInputs(random);
  const std::vector<float> years = RandomInputs(random);

  std::vector<float> expected(kOptions);
  const double loop_time = Milliseconds(2, [&] {
    for (int i = 0; i < kOptions; ++i) expected[i] = BlackScholes(spot[i], strike[i], years[i]);
  });

  std::vector<Array> inputs;
  const double upload_time = Milliseconds(1, [&] {
    inputs = {session.from_host(spot), session.from_host(strike), session.from_host(years)};
    session.synchronize();
  });

  Array result;
  const auto price = [&] {
    result = BlackScholes(inputs[0], inputs[1], inputs[2]);
    result.wait();
  };
  const auto kernels_before = session.stats().at("kernels_launched");
  const double first_time = Milliseconds(1, price);
  const long long kernels = session.stats().at("kernels_launched") - kernels_before;
  const double warm_time = Milliseconds(5, price);

  std::vector<float> prices(kOptions);
  const double download_time =
      Milliseconds(1, [&] { result.get(std::as_writable_bytes(std::span(prices))); });

  std::printf("  plain loop %8.1f ms   one thread, best of 2\n", loop_time);
  std::printf(
      "  arrayd     %8.1f ms   %.1fx; from the first call to the end of the wait, best of 5\n",
      warm_time, loop_time / warm_time);
  std::printf("Not in that time: upload %.1f ms, download %.1f ms, and a first run of %.1f ms.\n",
              upload_time, download_time, first_time);
  std::printf("The daemon ran the formula as %lld kernel%s.\n", kernels, kernels == 1 ? "" : "s");
  return Agree(prices, expected);
}

}  // namespace

int main() {
  try {
    return Run() ? EXIT_SUCCESS : EXIT_FAILURE;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return EXIT_FAILURE;
  }
}
