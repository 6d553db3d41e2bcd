#pragma once

#include <list>
#include <memory>
#include <mutex>

#include "server/memory/block.h"

namespace arrayd::memory {

// Blocks whose contents can be had again, and which any session may therefore free when it runs
// short of memory. Thread-safe.
class Spares {
 public:
  // Keeps one block among the spares. Once it is destroyed, no other thread touches that block or
  // its allocator.
  class Ticket {
   public:
    Ticket(Spares& spares, std::shared_ptr<Block> block);
    Ticket(const Ticket&) = delete;
    Ticket& operator=(const Ticket&) = delete;
    ~Ticket();

    // Null if the block has been freed.
    std::shared_ptr<Block> Use();

   private:
    Spares& spares_;
    std::list<std::shared_ptr<Block>>::iterator entry_;
  };

  // Frees the block on `place` that has gone unused for longest, of any owner unless one is given.
  // False if all are in use.
  bool FreeOne(int place, const Owner* owner = nullptr);

 private:
  std::mutex mutex_;
  std::list<std::shared_ptr<Block>> kept_;   // The last used is last.
  std::list<std::shared_ptr<Block>> freed_;  // Empty entries, to which tickets still point.
};

}  // namespace arrayd::memory
