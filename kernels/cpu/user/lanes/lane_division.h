#pragma once

#include "kernels/cpu/user/lanes/lane_builder.h"

namespace arrayd::kernels::cpu::user {

// kFloorDivide or kRemainder of held integers, without dividing. Gives kNoValue unless `b` is a
// positive constant that the target has a way for.
ValueId DivideByConstant(LaneBuilder& builder, model::Op op, model::DType dtype, ValueId a,
                         ValueId b);

}  // namespace arrayd::kernels::cpu::user
