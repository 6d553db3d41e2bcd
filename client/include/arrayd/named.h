#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "arrayd/dtype.h"
#include "arrayd/shape.h"

namespace arrayd {

// A list of tenants: `{"bob", "carol"}`, `{"*"}` for every tenant, or `{}` for nobody.
class Tenants : public std::vector<std::string> {
 public:
  using vector::vector;
  Tenants() = default;
  // NOLINTNEXTLINE(google-explicit-constructor)
  Tenants(std::vector<std::string> names) : vector(std::move(names)) {}

  // Stands for whom the name has now, as long as nobody is added to it.
  static Tenants unchanged() {
    Tenants tenants;
    tenants.unchanged_ = true;
    return tenants;
  }
  bool is_unchanged() const { return unchanged_ && empty(); }

 private:
  bool unchanged_ = false;
};

// What is left out stays as the name had it. A new name is private and not persisted.
struct PublishOptions {
  // Also keeps the array, and later writes to it, on the daemon's disk, to be there after a
  // restart.
  std::optional<bool> persist = std::nullopt;
  // The other tenants that may read it, and that may read and write it.
  Tenants readers = Tenants::unchanged();
  Tenants writers = Tenants::unchanged();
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
  // Whether it is persisted, and may have writes that are not on the disk yet.
  bool unsaved = false;
};

}  // namespace arrayd
