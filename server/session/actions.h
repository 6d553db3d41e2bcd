#pragma once

#include <variant>

#include "proto/model/operation.h"

namespace arrayd::session {

template <class... Actions>
bool IsOneOf(const model::Action& action) {
  return (std::holds_alternative<Actions>(action) || ...);
}

}  // namespace arrayd::session
