#include "kernels/cpu/user/engine.h"

namespace arrayd::kernels::cpu::user {

#ifndef __x86_64__
std::unique_ptr<const Engine> Assemble(const LaneCode& /*code*/, const Form& /*form*/,
                                       GiveWay /*give_way*/) {
  return nullptr;
}
#endif

}  // namespace arrayd::kernels::cpu::user
