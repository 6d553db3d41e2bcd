#pragma once

#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <chrono>

#include "proto/model/descriptor.h"

namespace arrayd::transport {

// A client's process on this machine, which a later one with the same id is never taken for.
class Process {
 public:
  Process() = default;
  // Zero, the id of a process outside the daemon's namespace, gives one that is never seen to end.
  explicit Process(pid_t id)
      : id_(id), watch_(id > 0 ? static_cast<int>(syscall(SYS_pidfd_open, id, 0)) : -1) {}

  pid_t id() const { return id_; }

  bool Ended(std::chrono::milliseconds patience = {}) const {
    pollfd ended{watch_.get(), POLLIN, 0};
    return watch_.valid() && poll(&ended, 1, static_cast<int>(patience.count())) > 0;
  }

 private:
  pid_t id_ = 0;
  model::Descriptor watch_;
};

}  // namespace arrayd::transport
