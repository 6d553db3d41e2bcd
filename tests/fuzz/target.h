// A target defines Try. libFuzzer calls it in `./run fuzz`, and replay.cc in the tests.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "absl/status/statusor.h"

namespace arrayd::fuzz {

// Returns whether the input was accepted in full, which every seed must be.
bool Try(std::string_view input);

inline void Require(bool holds, std::string_view claim) {
  if (holds) return;
  std::fprintf(stderr, "not so: %.*s\n", static_cast<int>(claim.size()), claim.data());
  std::abort();
}

inline void Must(const absl::Status& status) {
  if (!status.ok()) Require(false, status.ToString());
}

template <class T>
T Must(absl::StatusOr<T> result) {
  Must(result.status());
  return *std::move(result);
}

}  // namespace arrayd::fuzz
