#pragma once

#include <string_view>

namespace arrayd::client {

// $ARRAYD_ADDRESS, or else the system socket.
std::string_view DefaultAddress();

}  // namespace arrayd::client
