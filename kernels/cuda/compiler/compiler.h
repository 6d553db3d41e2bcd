#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace arrayd::kernels::cuda {

struct Compiled {
  std::string image;  // A cubin, or PTX with its terminator.
  std::string log;
};

// NVRTC, set up for one architecture. Thread-safe.
class Compiler {
 public:
  struct Target {
    int driver_major = 0;
    int architecture = 0;
  };

  // Finds an NVRTC whose output a driver of CUDA `driver_major` loads. It makes machine code if it
  // knows `architecture` (90 for sm_90), and otherwise PTX for the driver to finish.
  static absl::StatusOr<Compiler> Load(int driver_major, int architecture);

  // What it was loaded for.
  Target target() const { return target_; }

  // Stands for all that decides an image besides its source: the compiler, its flags, the
  // architecture and the embedded headers.
  const std::string& fingerprint() const { return fingerprint_; }

  // "NVRTC 13.0 for sm_90".
  const std::string& description() const { return description_; }

  absl::StatusOr<Compiled> Compile(const std::string& source,
                                   const std::vector<std::string>& more_flags = {}) const;

 private:
  struct Nvrtc;

  Compiler() = default;

  std::shared_ptr<const Nvrtc> nvrtc_;
  Target target_;
  bool makes_cubin_ = false;
  std::vector<std::string> flags_;
  std::string fingerprint_;
  std::string description_;
};

}  // namespace arrayd::kernels::cuda
