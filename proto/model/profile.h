#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "proto/model/timeline.h"

// A profile's report without protobuf. arrayd/v1/profile.proto says what each field means.
namespace arrayd::model {

inline constexpr uint32_t kMaxSites = 8192;

struct Traffic {
  void Note(int64_t size) {
    ++count;
    bytes += size;
  }

  int64_t count = 0;
  int64_t bytes = 0;
};

struct SiteFigures {
  uint32_t site = 0;
  Traffic uploads;
  Traffic downloads;
  Traffic copies;
  int64_t pending = 0;
};

struct WorkFigures {
  static constexpr size_t kMostParts = 24;

  // The values are the wire's.
  enum class Kind : uint8_t {
    kKernel = 1,
    kSmallSteps,
    kStoredForView,
    kStoredForOverlap,
    kStoredForWrite,
  };
  struct Part {
    std::string name;
    uint32_t site = 0;
  };

  uint32_t site = 0;
  uint32_t device = 0;
  Kind kind = Kind::kKernel;
  std::vector<Part> parts;
  std::string ending;
  uint32_t cause = 0;
  int64_t count = 0;
  int64_t device_time = 0;
  int64_t run_time = 0;
  int64_t bytes = 0;
  int64_t compiles = 0;
  int64_t compile_time = 0;
};

struct ProfileReport {
  int64_t began = 0;
  std::vector<double> bandwidths;
  std::vector<SiteFigures> sites;
  std::vector<WorkFigures> work;
  Timeline timeline;  // Its subjects are positions in `work`.
};

}  // namespace arrayd::model
