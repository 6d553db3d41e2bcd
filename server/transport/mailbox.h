#pragma once

#include <mutex>

#include "arrayd/v1/service.pb.h"
#include "proto/model/operation.h"

namespace arrayd::transport {

// The answer to a unary session's latest batch, kept so that a retry gets it too. Thread-safe.
class Mailbox {
 public:
  // Refuses a batch whose answer might not fit in a message.
  static absl::Status CheckFits(const v1::Batch& batch);

  // Forgets the last answer.
  void Clear();
  void Put(model::Completion completion);
  // Adds the acknowledgement and the rejections.
  void Put(const v1::Progress& progress);
  v1::Progress Answer();

  // Held for a whole call, so that each call gets its own batch's completions.
  std::mutex calling;

 private:
  std::mutex mutex_;
  v1::Progress answer_;
  size_t data_bytes_ = 0;
};

}  // namespace arrayd::transport
