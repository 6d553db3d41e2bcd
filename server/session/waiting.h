#pragma once

#include "server/session/call.h"

// The operations on streams, events and pools, and those that only ask.
namespace arrayd::session {

absl::Status Run(Call& call, const model::action::Release& action);
absl::Status Run(Call& call, const model::action::Wait& action);
absl::Status Run(Call& call, const model::action::OpenStream& action);
absl::Status Run(Call& call, const model::action::RecordEvent& action);
absl::Status Run(Call& call, const model::action::AwaitEvent& action);
absl::Status Run(Call& call, const model::action::Elapsed& action);
absl::Status Run(Call& call, const model::action::Stats& action);
absl::Status Run(Call& call, const model::action::Profile& action);
absl::Status Run(Call& call, const model::action::OpenPool& action);
absl::Status Run(Call& call, const model::action::Address& action);

}  // namespace arrayd::session
