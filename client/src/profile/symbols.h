#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "arrayd/profile.h"

namespace arrayd::client {

// Looks up this process's return addresses in its symbols and its debug information.
class Symbols {
 public:
  // Describes the innermost call that is in neither this library nor the standard one.
  void Describe(std::span<const uintptr_t> addresses, ProfileLine& line);

  struct Place {
    std::string file;
    int line = 0;
    std::string function;
  };

 private:
  std::string SourceOf(const Place& place);

  std::map<uintptr_t, std::optional<Place>> places_;
  std::map<std::string, std::vector<std::string>> files_;
};

}  // namespace arrayd::client
