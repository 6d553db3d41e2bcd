#include "tests/gpusim/settings.h"

#include <algorithm>
#include <charconv>
#include <cinttypes>
#include <cstdlib>
#include <cstring>
#include <numeric>
#include <sstream>
#include <string_view>

#include "tests/gpusim/fault.h"

namespace arrayd::gpusim {
namespace {

const char* Variable(const char* name) {
  const char* text = std::getenv(name);
  return text != nullptr && *text != '\0' ? text : nullptr;
}

uint64_t Number(const char* name, uint64_t fallback, uint64_t least = 0,
                uint64_t most = UINT64_MAX) {
  const char* text = Variable(name);
  if (text == nullptr) return fallback;
  uint64_t value = 0;
  const auto [rest, error] = std::from_chars(text, text + std::strlen(text), value);
  const std::string_view unit = rest;
  const int shift = unit == "KiB" ? 10 : unit == "MiB" ? 20 : unit == "GiB" ? 30 : 0;
  if (error != std::errc() || (shift == 0 && !unit.empty()) || value > most >> shift ||
      value << shift < least) {
    Fail(CUDA_ERROR_INVALID_VALUE, "%s=%s: expected a whole number from %" PRIu64 " to %" PRIu64,
         name, text, least, most);
  }
  return value << shift;
}

// As in a real driver, the list ends before the first entry that names no device.
std::vector<int> VisibleBoards(int count) {
  std::vector<int> boards;
  const char* text = std::getenv("CUDA_VISIBLE_DEVICES");
  if (text == nullptr) {
    boards.resize(count);
    std::iota(boards.begin(), boards.end(), 0);
    return boards;
  }
  const char* const end = text + std::strlen(text);
  while (true) {
    int board = -1;
    const char* rest = std::from_chars(text, end, board).ptr;
    if (board < 0 || board >= count || std::ranges::count(boards, board) != 0) return boards;
    boards.push_back(board);
    if (*rest != ',') return boards;
    text = rest + 1;
  }
}

std::vector<Injection> Injections(const char* name) {
  std::vector<Injection> injections;
  const char* text = Variable(name);
  std::istringstream list(text != nullptr ? text : "");
  for (std::string entry; std::getline(list, entry, ',');) {
    Injection injection{entry.substr(0, entry.find_first_of("#="))};
    const char* const end = entry.data() + entry.size();
    const char* rest = entry.data() + injection.pattern.size();
    if (*rest == '#') rest = std::from_chars(rest + 1, end, injection.only).ptr;
    if (*rest == '=') rest = std::from_chars(rest + 1, end, injection.value).ptr;
    if (rest != end || injection.value <= 0) {
      Fail(CUDA_ERROR_INVALID_VALUE, "%s=%s: expected PATTERN[#N]=NUMBER,...", name, text);
    }
    injections.push_back(std::move(injection));
  }
  return injections;
}

}  // namespace

Settings Settings::FromEnvironment() {
  Settings s;
  s.records = Number("GPUSIM_RECORD", 0, 0, 1) != 0;
  if (s.records) {
    s.memory = uint64_t{81559} << 20;
    s.arch = 90;
    s.sm_count = 132;
  }
  s.samples = Number("GPUSIM_SAMPLE", 0, 0, s.records ? 1 : 0) != 0;
  s.has_pages = Number("GPUSIM_PAGES", s.records ? 1 : 0, 0, 1) != 0;
  s.driver_version = Number("GPUSIM_DRIVER_VERSION", CUDA_VERSION, 12000, CUDA_VERSION);
  s.trace_path = Variable("GPUSIM_TRACE");
  s.delays = Injections("GPUSIM_DELAYS");
  s.failures = Injections("GPUSIM_FAILURES");
  s.memory = Number("GPUSIM_MEMORY", s.memory, 1, uint64_t{1} << 40);
  s.boards = VisibleBoards(Number("GPUSIM_DEVICES", 1, 0, 64));
  s.devices = std::ssize(s.boards);
  s.shares_memory = Number("GPUSIM_SHARING", 1, 0, 1) != 0;
  s.counts_time = Number("GPUSIM_COUNTED_TIME", 0, 0, 1) != 0;
  s.seed = Number("GPUSIM_SEED", s.seed);
  s.arch = Number("GPUSIM_ARCH", s.arch, 10, 999);
  s.sm_count = Number("GPUSIM_SM_COUNT", s.sm_count, 1, 1024);
  s.fail_alloc = Number("GPUSIM_FAIL_ALLOC", s.fail_alloc);
  s.sticky_at_launch = Number("GPUSIM_STICKY_AT_LAUNCH", s.sticky_at_launch);
  s.watchdog = Number("GPUSIM_WATCHDOG", s.watchdog, 1);
  s.counters_path = Variable("GPUSIM_COUNTERS");
  return s;
}

}  // namespace arrayd::gpusim
