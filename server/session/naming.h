#pragma once

#include "server/session/call.h"

// The operations that let other sessions have an array, and take one from them.
namespace arrayd::session {

absl::Status Run(Call& call, const model::action::Publish& action);
absl::Status Run(Call& call, const model::action::Attach& action);
absl::Status Run(Call& call, const model::action::Unpublish& action);
absl::Status Run(Call& call, const model::action::ListNames& action);

}  // namespace arrayd::session
