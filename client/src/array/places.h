#pragma once

#include <optional>

#include "arrayd/array.h"
#include "arrayd/device.h"
#include "arrayd/session.h"

// How composed functions and language bindings follow the rule in arrayd/device.h.
namespace arrayd::client {

// The one on whose device an operation on `a` and then `b` runs, if no guard says otherwise.
const Array& Leading(const Array& a, const Array& b);

// A session whose new arrays lie where an operation on `a` runs.
Session SessionBeside(const Array& a);

// Whether a device gave this Session.
bool IsPlaced(const Session& session);

// A DeviceGuard for the steps of one function.
class RunsOn {
 public:
  // Does nothing unless `out` is valid.
  explicit RunsOn(const Array& out) {
    if (out.valid()) guard_.emplace(out.device());
  }
  // Does nothing unless `session` is placed.
  explicit RunsOn(const Session& session) {
    if (IsPlaced(session)) guard_.emplace(session.device());
  }

 private:
  std::optional<DeviceGuard> guard_;
};

}  // namespace arrayd::client
