#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <vector>

#include "proto/model/array_identity.h"
#include "server/memory/block.h"

namespace arrayd::memory {

// A buffer that several sessions have: it points to its current version. Thread-safe.
class NamedBuffer : public std::enable_shared_from_this<NamedBuffer> {
 public:
  // The right to lease the current version, or with `writing` to queue a write or replace it. Turns
  // come in order of arrival, and those that only read may overlap.
  class Turn {
   public:
    Turn(NamedBuffer& buffer, bool writing);
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn();

    absl::Status Await(const Requester& requester) const;

   private:
    NamedBuffer& buffer_;
    std::list<bool>::iterator entry_;
  };

  // Publishes the block.
  explicit NamedBuffer(std::shared_ptr<Block> block);
  // Those who still read the last version pay for it, as for an old one.
  ~NamedBuffer();

  // The publisher.
  Owner& owner() const { return owner_; }
  // Who pays for the current version: the owner while it keeps the buffer, and then the tenant that
  // has kept it longest.
  Owner& payer() const { return *payer_; }
  // `tenant` keeps the buffer for as long as `holder` lives, which must be or own a Parting.
  void AddKeeper(Owner& tenant, std::weak_ptr<const void> holder);
  // When the result ends, the payer is chosen anew.
  std::shared_ptr<void> Parting();

  // These three need a turn. After a write has been queued, `version` is where it goes.
  const std::shared_ptr<Block>& current() const { return current_; }
  void NoteWrite(std::shared_ptr<Block> version);
  // Undoes Block::Supersede of the current version.
  void Reinstate();

  int64_t writes() const { return writes_; }
  // Counts a write that changes nothing, and returns the new count.
  int64_t CountWrite();
  model::ArrayIdentity identity() const {
    return {id_, static_cast<uint64_t>(writes_), loaded_from_};
  }
  // Before anyone else has the buffer.
  void NoteLoadedFrom(uint64_t generation) { loaded_from_ = generation; }
  // Whether a client can write it unannounced.
  bool mapped() const { return mapped_; }
  // Has `notify` called after each write, for as long as the result lives. Of this buffer, it may
  // only ask the writes and the identity.
  std::shared_ptr<void> Watch(std::function<void()> notify);

 private:
  struct Keeper {
    Owner* tenant;
    std::weak_ptr<const void> holder;
  };

  // These need `charge_mutex_`.
  void ChoosePayer();
  void ChargePayer();

  Owner& owner_;
  const uint64_t id_;
  uint64_t loaded_from_ = 0;
  std::shared_ptr<Block> current_;
  std::atomic<int64_t> writes_ = 0;
  std::atomic<bool> mapped_;

  std::mutex charge_mutex_;  // Also for a change of `current_`.
  std::vector<Keeper> keepers_;
  std::atomic<Owner*> payer_ = &owner_;

  std::mutex mutex_;
  std::condition_variable shortened_;
  std::list<bool> line_;  // Whether each turn writes.
  std::list<std::weak_ptr<std::function<void()>>> watchers_;
};

}  // namespace arrayd::memory
