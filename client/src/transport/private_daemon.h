#pragma once

#include <sys/types.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "arrayd/connect_options.h"
#include "client/src/transport/fork.h"
#include "proto/model/address.h"

namespace arrayd::client {

// A daemon on a socket in a folder of its own. It watches a pipe from this process, so it exits
// when this is destroyed and when the process dies, by whatever means.
class PrivateDaemon {
 public:
  // Returns once the socket takes connections.
  static absl::StatusOr<std::unique_ptr<PrivateDaemon>> Start(const ConnectOptions& options);

  ~PrivateDaemon();
  PrivateDaemon(const PrivateDaemon&) = delete;
  PrivateDaemon& operator=(const PrivateDaemon&) = delete;

  model::Address address() const { return {.socket_path = folder_ + "/arrayd.sock"}; }

  // The end of what it has printed.
  std::string LastWords() const;

 private:
  PrivateDaemon() = default;

  absl::Status Spawn(const std::string& program, const std::vector<std::string>& arguments);
  absl::Status AwaitListening(const ConnectOptions& options);
  bool Exited();

  std::string folder_;
  int log_ = -1;
  int lifeline_ = -1;
  std::optional<ClosedInChildren> lifeline_guard_;
  pid_t pid_ = 0;  // Zero unless it may be running.
  int wait_status_ = 0;
};

}  // namespace arrayd::client
