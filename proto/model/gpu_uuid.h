#pragma once

#include <fmt/core.h>

#include <cstddef>
#include <span>
#include <string>

namespace arrayd::model {

// As nvidia-smi prints it. The daemon and its clients match their GPUs by this text.
inline std::string SpellGpuUuid(std::span<const std::byte, 16> uuid) {
  std::string text = "GPU";
  for (size_t i = 0; i < uuid.size(); ++i) {
    if (i == 0 || i == 4 || i == 6 || i == 8 || i == 10) text += '-';
    text += fmt::format("{:02x}", std::to_integer<int>(uuid[i]));
  }
  return text;
}

}  // namespace arrayd::model
