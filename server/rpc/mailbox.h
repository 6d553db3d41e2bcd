#pragma once

#include <deque>
#include <mutex>

#include "arrayd/v1/service.pb.h"
#include "proto/model/operation.h"

namespace arrayd::rpc {

// Holds a unary session's completions until a call can carry them. Thread-safe.
class Mailbox {
 public:
  void Put(model::Completion completion);

  // Moves as many as fit in one message. The rest stay for the next call.
  void Deliver(v1::Progress& progress);

  // Held for a whole call, so that each call gets its own batch's completions.
  std::mutex calling;

 private:
  mutable std::mutex mutex_;
  std::deque<v1::Completion> waiting_;
  size_t data_bytes_ = 0;
};

}  // namespace arrayd::rpc
