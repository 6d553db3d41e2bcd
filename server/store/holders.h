#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "server/memory/named_buffer.h"

namespace arrayd::store {

// Which tenants have a named buffer in one of their sessions, and with what rights. While one has,
// its other sessions may attach that buffer, whatever has become of the name. Thread-safe.
class Holders {
 public:
  struct Holding {
    std::string tenant;
    bool writable = false;
    int64_t bytes = 0;
    uint32_t device = 0;
    std::weak_ptr<memory::NamedBuffer> buffer;
    std::weak_ptr<const void> holder;  // The holding ends with this.
  };

  void Add(uint64_t buffer, Holding holding);
  std::optional<Holding> Find(uint64_t buffer, std::string_view tenant, bool writable) const;
  // It looks at every tenant's holdings.
  std::vector<std::shared_ptr<memory::NamedBuffer>> HeldBy(std::string_view tenant) const;

 private:
  mutable std::mutex mutex_;
  std::unordered_map<uint64_t, std::vector<Holding>> holdings_;
  size_t added_since_pruning_ = 0;
};

}  // namespace arrayd::store
