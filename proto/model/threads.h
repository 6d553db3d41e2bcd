#pragma once

#include <fmt/core.h>

#include <string_view>
#include <system_error>
#include <utility>

#include "proto/model/error.h"

namespace arrayd::model {

// Has `thread`, a std::thread or std::jthread that is not running, run `body`. The system may
// refuse at any time, as it does at a limit on the number of tasks.
template <class Thread, class Body>
absl::Status StartThread(Thread& thread, std::string_view purpose, Body body) {
  try {
    thread = Thread(std::move(body));
    return absl::OkStatus();
  } catch (const std::system_error& error) {
    return Error(ErrorKind::kMemory,
                 fmt::format("the daemon cannot start a thread for {}: {}. Try again, or "
                             "raise its limit on tasks (TasksMax, pids.max or ulimit -u)",
                             purpose, error.what()));
  }
}

}  // namespace arrayd::model
