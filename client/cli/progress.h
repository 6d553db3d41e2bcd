#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace arrayd::cli {

// One line on the standard error, if that is a terminal. It stays when the transfer is over.
class ProgressBar {
 public:
  explicit ProgressBar(std::string_view label);
  ~ProgressBar();
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;

  // In bytes.
  void Update(int64_t done, int64_t total);

 private:
  using Clock = std::chrono::steady_clock;

  std::string label_;
  Clock::time_point started_ = Clock::now();
  std::optional<Clock::time_point> drawn_;
};

}  // namespace arrayd::cli
