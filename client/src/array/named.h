#pragma once

#include <string>

#include "arrayd/named.h"
#include "proto/model/named_array.h"

namespace arrayd::client {

NamedArray ToPublic(const model::NamedArray& named, const std::string& device);

}  // namespace arrayd::client
