#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "kernels/cpu/compiled/machine_code.h"

namespace arrayd::kernels::cpu {

// The machine code of one program, in the few forms that it has used last. Thread-safe.
class CodeCache {
 public:
  static constexpr size_t kMostForms = 8;
  // A form is compiled once the program has done this much estimated work without code, which is
  // about what compiling takes.
  static constexpr double kWorthCompilingPicoseconds = 60e6;

  explicit CodeCache(Program program);

  // Of the program's widest value.
  int widest_size() const { return widest_size_; }
  // False once it has proved that the program cannot be compiled.
  bool may_compile() const { return may_compile_.load(std::memory_order_relaxed); }
  size_t size() const;

  // For a run of this estimated length. Null if that is to be interpreted.
  std::shared_ptr<const MachineCode> Get(const NestForm& form, double picoseconds);

 private:
  struct Entry {
    NestForm form;
    std::shared_ptr<const MachineCode> code;
  };

  const Program program_;
  int widest_size_ = 0;
  std::atomic<bool> may_compile_ = true;

  mutable std::mutex mutex_;
  std::vector<Entry> entries_;  // The latest used is first.
  double interpreted_picoseconds_ = 0;
};

}  // namespace arrayd::kernels::cpu
