#pragma once

#include "proto/model/layout.h"

// Questions about checked layouts over one buffer.
namespace arrayd::model {

// False only if no byte belongs to both. Exact for ordinary slices, interleaved ones included;
// it gives up and answers true after a bounded search.
bool MayOverlap(const Layout& a, const Layout& b);

// False only if no two indices share a byte. Never true for slices, transposes and reshapes of a
// dense array.
bool MayOverlapItself(const Layout& layout);

}  // namespace arrayd::model
