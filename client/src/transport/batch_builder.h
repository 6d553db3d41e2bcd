#pragma once

#include <atomic>
#include <cstdint>
#include <string>

#include "client/src/transport/message.h"
#include "proto/model/borrowed.h"

namespace arrayd::client {

// Gathers operations into numbered batches.
//
// A temporary dies just after the operation that consumed it, and the daemon can keep it out of
// memory only if it hears of both together. So the newest operation stays open for releases until
// the next one comes.
class BatchBuilder {
 public:
  enum class Take : uint8_t { kAll, kAllButNewest };

  static constexpr int kFullOperations = 256;
  static constexpr size_t kFullBytes = 256 << 10;

  // As in v1::Batch.
  struct Header {
    bool acknowledge = false;
    uint64_t received = 0;
  };

  void Add(const model::Operation& operation);
  void Add(const model::BorrowedOperation& operation);
  // Of the newest operation.
  void SetSite(uint32_t site);
  void Release(model::Handle handle);
  void FinishTransfer(uint64_t transfer);

  // A batch that is sealed as soon as this holds fits in one message.
  bool full() const { return closed_count_ >= kFullOperations || closed_bytes_ >= kFullBytes; }
  // The operations before the newest.
  int closed_count() const { return closed_count_; }
  // At least the size of the next SessionRequest.
  size_t bytes_at_most() const;

  // The next SessionRequest; no bytes if there is nothing to take.
  Slice Seal(Take take, Header header);

  // Any thread may ask for these two.
  uint64_t operations_added() const { return operations_added_; }
  uint64_t batches_sealed() const { return batches_sealed_; }

 private:
  bool has_newest() const { return entries_.size() > closed_bytes_; }
  template <class Encoder>
  void AddBy(const Encoder& encode);
  void CloseNewest();

  // Serialized entries of Batch.operations: the closed ones, and the newest without its size.
  std::string entries_;
  size_t closed_bytes_ = 0;
  int newest_releases_ = 0;
  int closed_count_ = 0;
  std::string finished_transfers_;  // Serialized too.
  std::atomic<uint64_t> operations_added_ = 0;
  std::atomic<uint64_t> batches_sealed_ = 0;
};

}  // namespace arrayd::client
