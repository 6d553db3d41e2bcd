#include "kernels/cpu/compiled/code_cache.h"

#include <algorithm>
#include <utility>

#include "kernels/meter.h"

namespace arrayd::kernels::cpu {
namespace {

// What the interpreter takes to set up a run, however small.
constexpr double kSetupPicoseconds = 0.5e6;

}  // namespace

CodeCache::CodeCache(Program program) : program_(std::move(program)) {
  for (const Step& step : program_.steps) {
    widest_size_ = std::max(widest_size_, model::SizeOf(step.dtype));
  }
}

size_t CodeCache::size() const {
  const std::lock_guard lock(mutex_);
  return entries_.size();
}

std::shared_ptr<const MachineCode> CodeCache::Get(const NestForm& form, double picoseconds) {
  const std::lock_guard lock(mutex_);
  if (const auto found = std::ranges::find(entries_, form, &Entry::form); found != entries_.end()) {
    std::rotate(entries_.begin(), found, found + 1);
    return entries_.front().code;
  }
  interpreted_picoseconds_ += kSetupPicoseconds + picoseconds;
  if (interpreted_picoseconds_ < kWorthCompilingPicoseconds) return nullptr;
  interpreted_picoseconds_ = 0;

  const Meter::Lap lap(&Meter::compiling);
  std::shared_ptr<const MachineCode> code = Compile(program_, form);
  if (code == nullptr) {
    may_compile_ = false;
    return nullptr;
  }
  if (entries_.size() == kMostForms) entries_.pop_back();
  entries_.insert(entries_.begin(), {form, code});
  return code;
}

}  // namespace arrayd::kernels::cpu
