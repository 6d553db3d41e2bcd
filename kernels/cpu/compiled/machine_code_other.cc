#include "kernels/cpu/compiled/machine_code.h"

namespace arrayd::kernels::cpu {

#ifndef __x86_64__
std::unique_ptr<const MachineCode> Compile(const Program& /*program*/, const NestForm& /*form*/) {
  return nullptr;
}
#endif

}  // namespace arrayd::kernels::cpu
