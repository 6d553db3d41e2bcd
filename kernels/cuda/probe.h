#pragma once

#include <cstdio>

namespace arrayd::kernels::cuda {

// Loads the driver and then NVRTC as a daemon would, but makes no context. For each it writes a
// line for `arrayctl doctor`: "ok", "absent" or "failed", a space, and text for people.
void Probe(std::FILE* output);

}  // namespace arrayd::kernels::cuda
