#pragma once

#include <arrayd/arrayd.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "tests/harness/daemon.h"

namespace arrayd::test {

// Enough int32 for three chunks, the last one short.
inline constexpr int kLarge = 600'000;

// A session with a daemon of its own, over each transport.
class SessionTest : public testing::TestWithParam<harness::Transport> {
 protected:
  explicit SessionTest(const std::vector<std::string>& flags = {}) : daemon_(flags) {}

  const std::string& address() const { return daemon_.address(GetParam()); }
  int64_t Stat(const std::string& name) const { return session_.stats().at(name); }

  harness::Daemon daemon_;
  Session session_ = connect(address());
};

std::string TransportName(const testing::TestParamInfo<harness::Transport>& info);

#define ARRAYD_OVER_BOTH_TRANSPORTS(Suite)                                                       \
  INSTANTIATE_TEST_SUITE_P(, Suite,                                                              \
                           testing::Values(harness::Transport::kUnix, harness::Transport::kTcp), \
                           TransportName)

// Whether `action` throws an Error of that kind, with `text` in its message.
testing::AssertionResult Fails(ErrorKind kind, const std::string& text,
                               const std::function<void()>& action);

// Whether `condition` comes to hold before the harness's patience ends.
bool Eventually(const std::function<bool()>& condition);

// Forks once the other threads sleep: a sanitizer's allocator, unlike libc's, can stay locked in
// the child.
pid_t ForkWhenQuiet();

// first, first + 1, ...
std::vector<int32_t> Counting(int count, int32_t first = 0);

template <class T>
std::span<std::byte> Bytes(std::vector<T>& elements) {
  return std::as_writable_bytes(std::span(elements));
}

}  // namespace arrayd::test
