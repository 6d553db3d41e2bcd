#pragma once

#include <atomic>
#include <chrono>
#include <thread>
#include <vector>

#include "server/session/resources.h"

namespace arrayd::session {

// Tells whether savings are getting on, or all wait for a device.
class SavingProgress {
 public:
  // Around each time that a saving has the disk to wait for, and nothing else.
  void Enter() { ++on_disk_; }
  void Leave();
  bool HasStalledFor(std::chrono::milliseconds time) const;

 private:
  std::atomic<int> on_disk_ = 0;
  std::atomic<std::chrono::steady_clock::time_point> last_ = std::chrono::steady_clock::now();
};

// Brings the file of one persisted array up to date, in this thread. It logs a failure too.
absl::Status SaveNow(Resources& resources, const store::Catalog::Key& key,
                     SavingProgress* progress = nullptr);

// Brings the files of persisted arrays up to date with their writes. It sleeps while there are
// none.
class Saver {
 public:
  explicit Saver(Resources& resources);

  // Saves what is left, once no session can write. It waits for the disk however long that takes.
  // From `deadline` on it gives up arrays that a write or a device keeps it from reading, whose
  // files stay as they were. The destructor would wait for those. Call it once.
  absl::Status Finish(std::chrono::steady_clock::time_point deadline);

 private:
  Resources& resources_;
  SavingProgress progress_;
  std::vector<std::jthread> threads_;
};

}  // namespace arrayd::session
