#pragma once

#include <vector>

#include "kernels/cpu/program/schedule.h"
#include "proto/model/op_table.h"

// Joining neighbouring instructions into chains, so that most of their results are never stored.
namespace arrayd::kernels::cpu {

bool IsChainable(model::Op op);

// Reads the schedule's values, instructions and stores.
std::vector<Schedule::Pass> GroupIntoPasses(const Schedule& schedule);

}  // namespace arrayd::kernels::cpu
