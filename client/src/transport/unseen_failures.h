#pragma once

#include <cstdint>
#include <deque>
#include <mutex>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "proto/model/operation.h"

namespace arrayd::client {

// The failures that have reached this process but no caller. Each is taken once, or else printed.
// Thread-safe.
class UnseenFailures {
 public:
  // A failed write, which the daemon reports only once: in `reply`, to a read of `buffer`, if any.
  void AddWrite(uint64_t reply, model::Handle buffer, absl::Status status);
  // One that belongs to no array, such as what a callback threw. Any read or wait takes it.
  void AddGeneral(absl::Status status);

  // A caller has got `status` from `reply`.
  void MarkSeen(uint64_t reply, const absl::Status& status);

  // The oldest that a read of `buffer` should raise, leaving out replies after `reply`; or OK.
  absl::Status TakeFor(model::Handle buffer, uint64_t reply);
  absl::Status TakeAny();

  // Takes them all to the standard error.
  void Print();

 private:
  struct Entry {
    uint64_t reply = 0;  // Zero for a general one.
    model::Handle buffer = 0;
    absl::Status status;
  };

  absl::Status Take(absl::FunctionRef<bool(const Entry&)> wanted);

  std::mutex mutex_;
  std::deque<Entry> entries_;
};

}  // namespace arrayd::client
