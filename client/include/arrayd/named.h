#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "arrayd/dtype.h"
#include "arrayd/shape.h"

namespace arrayd {

struct PublishOptions {
  // Also keeps the elements as they are now on the daemon's disk, to be there after a restart.
  bool persist = false;
  // The other tenants that may read it, and that may read and write it. "*" is every tenant.
  std::vector<std::string> readers = {};
  std::vector<std::string> writers = {};
};

struct AttachOptions {
  // The tenant that published it; by default this session's.
  std::string owner = {};
  // Gives up the right to write.
  bool read_only = false;
};

// An entry of Session::published.
struct NamedArray {
  std::string name;
  std::string owner;
  DType dtype = DType::float64;
  Shape shape;
  std::int64_t nbytes = 0;
  std::string device;
  // For this tenant.
  bool writable = false;
  bool persisted = false;
  // Told only to the owner.
  std::vector<std::string> readers;
  std::vector<std::string> writers;
};

}  // namespace arrayd
