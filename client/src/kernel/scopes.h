#pragma once

#include <map>
#include <vector>

#include "client/src/kernel/code.h"

namespace arrayd::client::kernel {

// Where a scope's steps are.
struct Span {
  int opener = 0;
  int otherwise = 0;  // Its kElse, or else its kEnd.
  int end = 0;
};

// By the scopes' numbers.
std::map<int, Span> SpansOf(const std::vector<Step>& steps);

// Drops the scopes and leaves that change nothing, and nests the others less deeply where it can.
// It may add locals to `function`. Returns whether it did anything.
bool SimplifyScopes(ir::Function& function, std::vector<Step>& steps);

}  // namespace arrayd::client::kernel
