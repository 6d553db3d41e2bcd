#pragma once

#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "proto/model/descriptor.h"
#include "tests/gpusim/settings.h"

namespace arrayd::gpusim {

// Counts, traces, delays and fails the calls that a program makes. Those that the cuBLAS stand-in
// makes within one of its own are not the program's, and pass unseen. Thread-safe.
class CallWatcher {
 public:
  explicit CallWatcher(const Settings& settings);

  // Sleeps through the call's delay. Returns the error injected into it, or 0.
  int Begin(std::string_view name);
  // Follows every Begin.
  void End(std::string_view name);

  // These two are about the call that this thread is in.
  void Describe(std::string_view details) const;
  static void CountHostWait();

  void EndDelays();

 private:
  // The value of the last injection that is due at this call, or 0.
  static int Due(std::vector<Injection>& injections, const std::string& name);
  bool MayWaitForDevice(const std::string& name);

  model::Descriptor trace_;
  std::mutex mutex_;
  std::condition_variable woken_;
  std::vector<Injection> delays_;
  std::vector<Injection> failures_;
  std::set<std::string> products_loaded_;
  bool delays_ended_ = false;
};

}  // namespace arrayd::gpusim
