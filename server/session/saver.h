#pragma once

#include <thread>
#include <vector>

#include "server/session/resources.h"

namespace arrayd::session {

// Brings the file of one persisted array up to date, in this thread. It logs a failure too.
absl::Status SaveNow(Resources& resources, const store::Catalog::Key& key);

// Brings the files of persisted arrays up to date with their writes. It sleeps while there are
// none.
class Saver {
 public:
  explicit Saver(Resources& resources);

  // Saves what is left, once no session can write. The error is that of an array that stays
  // unsaved.
  absl::Status Finish();

 private:
  Resources& resources_;
  std::vector<std::jthread> threads_;
};

}  // namespace arrayd::session
