#pragma once

#include <chrono>
#include <cstdint>
#include <string_view>

// Constants that both ends of the wire rely on.
namespace arrayd::model {

inline constexpr uint32_t kProtocolVersion = 1;

inline constexpr std::string_view kSystemAddress = "unix:/run/arrayd/arrayd.sock";

// gRPC's default receive limit, so that a client in any language works untuned.
inline constexpr int kMaxMessageBytes = 4 << 20;

// The most that an upload or a download carries inside its own operation or completion.
inline constexpr int64_t kMaxInlineBytes = 1 << 20;

// The size of the chunks that the daemon and the libraries send.
inline constexpr int64_t kChunkBytes = 1 << 20;

// The daemon accepts keepalive pings this close together.
inline constexpr std::chrono::milliseconds kMinPingInterval{100};

}  // namespace arrayd::model
