#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "proto/model/layout.h"

namespace arrayd::model {

// The other tenants that may attach an array. A writer may read too.
struct Sharing {
  std::vector<std::string> readers;
  std::vector<std::string> writers;
};

// See arrayd/v1/operation.proto.
struct NamedArray {
  std::string name;
  std::string owner;
  Layout layout;
  int64_t buffer_bytes = 0;
  uint32_t device = 0;
  bool writable = false;
  bool persisted = false;
  bool unsaved = false;
  Sharing sharing;
  std::string identity = {};
};

}  // namespace arrayd::model
