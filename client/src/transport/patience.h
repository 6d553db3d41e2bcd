#pragma once

#include <fmt/core.h>
#include <poll.h>

#include <chrono>
#include <functional>
#include <utility>

#include "proto/model/error.h"

namespace arrayd::client {

// How long a step of connecting may still block. Its waits call `check_interrupt`, if there is one.
class Patience {
 public:
  static constexpr std::chrono::milliseconds kInterruptPeriod{50};

  explicit Patience(std::chrono::milliseconds limit, std::function<void()> check_interrupt = {})
      : limit_(limit), check_interrupt_(std::move(check_interrupt)) {}

  // DEADLINE_EXCEEDED once the time is up.
  absl::Status GoOn() const {
    if (check_interrupt_) check_interrupt_();
    if (std::chrono::steady_clock::now() - start_ < limit_) return absl::OkStatus();
    return model::Error(model::ErrorKind::kConnection, absl::StatusCode::kDeadlineExceeded,
                        fmt::format("no answer in {} ms", limit_.count()));
  }

  // Until poll reports `events`, or an error, on the socket.
  absl::Status Await(int socket, int16_t events) const {
    pollfd watched{socket, events, 0};
    while (poll(&watched, 1, kInterruptPeriod.count()) <= 0) ARRAYD_RETURN_IF_ERROR(GoOn());
    return absl::OkStatus();
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::chrono::milliseconds limit_;
  std::function<void()> check_interrupt_;
};

}  // namespace arrayd::client
