#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "client/src/transport/message.h"
#include "proto/model/operation.h"

namespace arrayd::client {

// Gathers operations into numbered batches.
//
// A temporary dies just after the operation that consumed it, and the daemon can keep it out of
// memory only if it hears of both together. So the newest operation stays open for releases until
// the next one comes.
class BatchBuilder {
 public:
  enum class Take : uint8_t { kAll, kAllButNewest };

  // As in v1::Batch.
  struct Header {
    bool acknowledge = false;
    uint64_t received = 0;
  };

  void Add(const model::Operation& operation);
  void Release(model::Handle handle);
  void FinishTransfer(uint64_t transfer) { finished_transfers_.push_back(transfer); }

  // A batch that is sealed as soon as this holds fits in one message.
  bool full() const;

  // The next SessionRequest; none if there is nothing to take.
  Message Seal(Take take, Header header);

  uint64_t operations_added() const { return operations_added_; }
  uint64_t batches_sealed() const { return batches_sealed_; }

 private:
  bool has_newest() const { return entries_.size() > closed_bytes_; }
  void CloseNewest();

  // Serialized entries of Batch.operations: the closed ones, and the newest without its size.
  std::string entries_;
  size_t closed_bytes_ = 0;
  int newest_releases_ = 0;
  int closed_count_ = 0;
  std::vector<uint64_t> finished_transfers_;
  uint64_t operations_added_ = 0;
  uint64_t batches_sealed_ = 0;
};

}  // namespace arrayd::client
