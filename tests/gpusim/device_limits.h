// The limits of the simulated device, which are those of an sm_90 part.
#pragma once

namespace arrayd::gpusim {

inline constexpr int kWarpSize = 32;
inline constexpr int kMaxThreadsPerBlock = 1024;
inline constexpr int kMaxBlockDim[3] = {1024, 1024, 64};
inline constexpr int kMaxGridDim[3] = {2147483647, 65535, 65535};
inline constexpr int kMaxThreadsPerSm = 2048;
inline constexpr int kMaxBlocksPerSm = 32;
inline constexpr int kRegistersPerSm = 65536;
inline constexpr int kSharedPerBlock = 48 << 10;
inline constexpr int kSharedPerBlockOptIn = 227 << 10;
inline constexpr int kSharedPerSm = 228 << 10;
inline constexpr int kReservedSharedPerBlock = 1 << 10;
inline constexpr int kMaxParameterBytes = 32764;
inline constexpr int kBarriersPerBlock = 16;
inline constexpr int kSectorBytes = 32;

}  // namespace arrayd::gpusim
