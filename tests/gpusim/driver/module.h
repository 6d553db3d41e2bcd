#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "tests/gpusim/address_space.h"
#include "tests/gpusim/ptx/program.h"

namespace arrayd::gpusim {

// The kernels and variables of one PTX text or cubin.
class Module {
 public:
  Module(AddressSpace& memory, int device) : memory_(memory), device_(device) {}
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;
  ~Module();

  // Fails as the driver would on an image that a device of `arch` cannot run.
  void Load(const void* image, int arch);

  int device() const { return device_; }
  // A cubin's kernels have names and no code.
  bool is_cubin() const { return is_cubin_; }
  const std::vector<Program>& kernels() const { return kernels_; }
  const std::map<std::string_view, uint64_t>& variables() const { return variables_; }

 private:
  void LoadPtx(const char* text, int arch);
  void LoadCubin(const char* image, int arch);
  void Initialize(const Variable& variable);

  AddressSpace& memory_;
  int device_;
  bool is_cubin_ = false;
  std::string text_;
  std::vector<Program> kernels_;
  std::map<std::string_view, uint64_t> variables_;
};

}  // namespace arrayd::gpusim
