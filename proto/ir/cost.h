#pragma once

#include "proto/ir/program.h"

// Rough counts of a program's work. A back end turns them into time.
namespace arrayd::ir {

// Of the arithmetic at one point. What the loads and stores cost depends on their strides.
struct Cost {
  int instructions = 0;
  // Those among them that work on 64-bit numbers, which most processors do more slowly.
  int wide_instructions = 0;
};

int InstructionsIn(const Step& step);

Cost CostOf(const Program& program);

}  // namespace arrayd::ir
