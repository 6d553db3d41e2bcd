#include "tests/client/fixture.h"

#include <filesystem>
#include <fstream>
#include <numeric>
#include <thread>

namespace arrayd::test {

std::string TransportName(const testing::TestParamInfo<harness::Transport>& info) {
  return info.param == harness::Transport::kUnix ? "Unix" : "Tcp";
}

testing::AssertionResult Fails(ErrorKind kind, const std::string& text,
                               const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    if (error.kind() == kind && std::string(error.what()).find(text) != std::string::npos) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure()
           << "it threw kind " << static_cast<int>(error.kind()) << ": " << error.what();
  }
  return testing::AssertionFailure() << "it threw nothing";
}

bool Eventually(const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + harness::kPatience;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return true;
}

pid_t ForkWhenQuiet() {
  Eventually([] {
    int awake = 0;
    for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
      std::string status;
      std::getline(std::ifstream(task.path() / "stat"), status);
      awake += status.find(") S ") == std::string::npos ? 1 : 0;
    }
    return awake == 1;
  });
  return fork();
}

std::vector<int32_t> Counting(int count, int32_t first) {
  std::vector<int32_t> values(count);
  std::iota(values.begin(), values.end(), first);
  return values;
}

}  // namespace arrayd::test
