#include "client/src/transport/at_exit.h"

#include <array>
#include <cstdlib>
#include <mutex>
#include <set>
#include <utility>

#include "client/src/transport/fork.h"

namespace arrayd::client {
namespace {

// Guarded by HooksMutex. Never destroyed: sessions may end during exit, in any order.
std::set<const AtExit*>& Living() {
  static auto* const living = new std::set<const AtExit*>;
  return *living;
}

}  // namespace

AtExit::AtExit(std::function<void()> action, bool uses_tls) : action_(std::move(action)) {
  // Handlers run newest first, and this must come before OpenSSL's, which its first use registers.
  static std::array<std::once_flag, 2> registered;
  std::call_once(registered[uses_tls ? 1 : 0], [] { static_cast<void>(std::atexit(RunAll)); });
  const std::lock_guard lock(HooksMutex());
  Living().insert(this);
}

AtExit::~AtExit() {
  const std::lock_guard lock(HooksMutex());
  Living().erase(this);
}

void AtExit::RunAll() {
  const std::lock_guard lock(HooksMutex());
  for (const AtExit* each : Living()) each->action_();
}

}  // namespace arrayd::client
