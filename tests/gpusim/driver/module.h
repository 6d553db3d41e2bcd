#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "tests/gpusim/address_space.h"
#include "tests/gpusim/ptx/program.h"
#include "tests/gpusim/settings.h"

namespace arrayd::gpusim {

// The kernels and variables of one PTX text or cubin.
class Module {
 public:
  Module(AddressSpace& memory, int device, uint64_t number)
      : memory_(memory), device_(device), number_(number) {}
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;
  ~Module();

  // Fails as the driver would on an image that it or the device cannot run.
  void Load(const void* image, const Settings& settings);

  int device() const { return device_; }
  // Tells apart the kernels of one name in a trace.
  uint64_t number() const { return number_; }
  // A cubin's kernels have names and no code.
  bool is_cubin() const { return is_cubin_; }
  const std::vector<Program>& kernels() const { return kernels_; }
  const std::map<std::string_view, uint64_t>& variables() const { return variables_; }

 private:
  void LoadPtx(const char* text, const Settings& settings);
  void LoadCubin(const char* image, const Settings& settings);
  void Initialize(const Variable& variable);

  AddressSpace& memory_;
  int device_;
  uint64_t number_;
  bool is_cubin_ = false;
  std::string text_;
  std::vector<Program> kernels_;
  std::map<std::string_view, uint64_t> variables_;
};

}  // namespace arrayd::gpusim
