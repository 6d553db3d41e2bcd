#include "kernels/cpu/compiled/machine_code.h"

namespace arrayd::kernels::cpu {

std::unique_ptr<const MachineCode> Compile(const Program& /*program*/, const NestForm& /*form*/) {
  return nullptr;
}

}  // namespace arrayd::kernels::cpu
