#pragma once

#include "proto/model/operation.h"
#include "server/session/call.h"
#include "server/tenant/quota.h"

namespace arrayd::session {

// Carries out `operation`, releases and all, if the engine's short path can take it. Otherwise it
// changes nothing, so whatever is unusual or wrong is left to the interpreter's own rules.
bool TryShortPath(State& session, tenant::Holding& handles_charged,
                  const model::Operation& operation);

}  // namespace arrayd::session
