#pragma once

#include <memory>
#include <span>

#include "kernels/bands.h"
#include "kernels/cpu/runtime/kernel.h"

namespace arrayd::kernels::cpu {

// There is a schedule for each stage.
void RunBands(const Bands& bands, std::span<const std::shared_ptr<const Schedule>> schedules,
              const Crew& crew);

}  // namespace arrayd::kernels::cpu
