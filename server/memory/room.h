#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "server/memory/block.h"
#include "server/memory/pool.h"
#include "server/memory/spares.h"

namespace arrayd::memory {

// Keeps blocks from moving while work on them is queued; from then on their fences do. It must end
// before they do, and its thread must wait neither for memory nor for a client meanwhile.
class Pins {
 public:
  explicit Pins(Room& room) : room_(&room) {}
  Pins(Pins&& other) noexcept;
  Pins& operator=(Pins&& other) = delete;
  ~Pins();

  // Memory for the work itself, which returns to the pool with the pins. It may have no data.
  Allocation& scratch() { return scratch_; }

 private:
  friend class Room;

  Room* room_;
  absl::InlinedVector<Block*, 8> blocks_;
  Allocation scratch_;
};

// Makes room in one device's pool: it frees spares, and on a GPU moves the idle blocks that have
// gone unused for longest to the host. Thread-safe.
//
// One thread at a time moves blocks, and gets all that its operation needs or lets go of it all, so
// nobody waits while holding what another needs. One that must wait claims busy blocks, which only
// older waiters may then pin, so the oldest always gets through, unless another tenant's
// kernel outlasts its Patience.
class Room {
 public:
  struct Spilled {
    int64_t now = 0;
    int64_t ever = 0;
  };

  // `host` is null for the host's own room.
  Room(int place, Pool& pool, Pool* host, Spares& spares)
      : place_(place), pool_(pool), host_(host), spares_(spares) {}

  bool spills() const { return host_ != nullptr; }
  // The most that an operation can have on the device, beside mapped memory.
  int64_t capacity() const { return pool_.limit() - pool_.shared_bytes(); }
  Spilled spilled() const { return {spilled_now_, spilled_ever_}; }

  absl::StatusOr<Allocation> Allocate(int64_t bytes, Requester requester);

  // Has all of `blocks` on the device at once, and `scratch` bytes of scratch memory.
  absl::StatusOr<Pins> Pin(std::span<Block* const> blocks, Requester requester,
                           int64_t scratch = 0);
  // Keeps a block where it is, which may be the host.
  Pins Hold(Block& block);

  // Gives `pins` scratch memory in place of any that they have, if that takes no waiting.
  absl::Status TryScratch(int64_t bytes, const Requester& requester, Pins& pins);

  // For when the device itself has run out, whatever the pool counts. False if nothing can go.
  // It waits for no block that is in use, so its caller may have pins.
  bool Relieve(const Requester& requester);
  // A stream takes memory too.
  absl::StatusOr<std::unique_ptr<kernels::Stream>> OpenStream(
      const std::shared_ptr<kernels::Share>& share = nullptr);

 private:
  friend class Block;
  friend class Pins;

  // One thread's attempt to get memory.
  struct Need {
    const Requester& requester;
    uint64_t ticket = 0;  // Lower is older.
    const Pins* pins = nullptr;
    bool is_last = false;  // It will wait no longer.
  };

  struct Victims {
    std::vector<Block*> blocks;  // Marked as moving. Empty unless they are enough.
    int64_t stuck = 0;           // Bytes for which the host has no room.
    absl::Status own_refusal;    // Why, if some are the requester's own.
  };

  // room.cc. Those that give a bool say false if the caller should wait and try again.
  void Enter(Block& block);
  void Leave(Block& block);
  void Recharge(Block& block, Owner& owner, bool kept, bool superseded);
  bool ShedCache();
  void Unpin(Pins& pins);
  // `bytes` is all that must be on the device at once.
  absl::Status InTurn(const Requester& requester, int64_t bytes,
                      absl::FunctionRef<absl::StatusOr<bool>(Need)> attempt);
  bool IsOwnWait(const Owner* owner, int64_t bytes);
  absl::StatusOr<bool> Gather(std::span<Block* const> blocks, int64_t scratch, Need need,
                              Pins& pins);
  absl::StatusOr<bool> MakeRoom(int64_t bytes, const Need& need,
                                absl::FunctionRef<absl::Status()> take);
  Victims ChooseVictims(int64_t bytes, const Need& need);
  // These need the lock.
  bool IsHeldUp(const Block& block, uint64_t ticket) const;
  void AddPin(Block& block, Pins& pins);

  // moving.cc. These need the turn, and blocks that are marked as moving.
  absl::Status SpillAll(std::span<Block* const> blocks);
  absl::Status Spill(Block& block);
  absl::Status Restore(Block& block, Allocation memory);
  absl::StatusOr<kernels::Stream*> Mover();
  // These do not need the turn.
  void ForgetSpilled(Block& block);
  void EndMove(Block& block);

  const int place_;
  Pool& pool_;
  Pool* const host_;
  Spares& spares_;
  std::atomic<int64_t> spilled_now_ = 0;
  std::atomic<int64_t> spilled_ever_ = 0;

  std::mutex turn_;
  std::unique_ptr<kernels::Stream> mover_;

  std::mutex mutex_;
  std::condition_variable settled_;
  std::list<Block*> resident_;  // On a GPU. The last used is last.
  std::list<Block*> away_;
  std::vector<uint64_t> waiters_;
  uint64_t last_ticket_ = 0;
  std::atomic<uint64_t> last_served_ = 0;
};

}  // namespace arrayd::memory
