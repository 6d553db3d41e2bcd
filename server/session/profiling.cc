#include "proto/model/error.h"
#include "server/session/waiting.h"

namespace arrayd::session {

absl::Status Run(Call& /*call*/, const model::action::Profile& /*action*/) {
  return model::Error(model::ErrorKind::kUnsupported, "this daemon does not profile");
}

}  // namespace arrayd::session
