#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace arrayd::gpusim {

// One entry of GPUSIM_DELAYS or GPUSIM_FAILURES.
struct Injection {
  std::string pattern;
  uint64_t only = 0;  // The one matching call that it applies to, counted from 1; or 0 for all.
  int value = 0;
  uint64_t matches = 0;  // So far.
};

// The environment variables that gpusim.h describes.
struct Settings {
  // Fails on a value that does not parse or is out of range.
  static Settings FromEnvironment();

  uint64_t memory = uint64_t{1} << 30;
  // By ordinal, each visible device's number in the machine.
  std::vector<int> boards;
  int devices = 0;
  bool shares_memory = true;
  bool counts_time = false;
  uint64_t seed = 1;
  int arch = 200;
  int sm_count = 4;
  uint64_t fail_alloc = 0;
  uint64_t sticky_at_launch = 0;
  uint64_t watchdog = 100'000'000;
  const char* counters_path = nullptr;
  bool records = false;
  bool samples = false;
  bool has_pages = false;
  int driver_version = 0;
  const char* trace_path = nullptr;
  std::vector<Injection> delays;
  std::vector<Injection> failures;
};

}  // namespace arrayd::gpusim
