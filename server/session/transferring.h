#pragma once

#include "server/session/call.h"

// The operations that move bytes between the client and the device, or let it map them.
namespace arrayd::session {

absl::Status Run(Call& call, const model::action::Upload& action);
absl::Status Run(Call& call, const model::action::Download& action);
absl::Status Run(Call& call, const model::action::Map& action);

}  // namespace arrayd::session
