#pragma once

#include <string>
#include <string_view>

#include "arrayd/named.h"
#include "proto/model/operation.h"

namespace arrayd::client {

NamedArray ToPublic(const model::NamedArray& named, const std::string& device);

// Throws if the name or a tenant is not valid.
model::action::Publish PublishAction(std::string_view caller, std::string_view name,
                                     const PublishOptions& options);

}  // namespace arrayd::client
