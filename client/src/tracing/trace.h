#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <vector>

#include "absl/functional/function_ref.h"
#include "arrayd/kernel_value.h"
#include "client/src/tracing/replay.h"

namespace arrayd::client {

// Writes the script of the kernel whose lambda this thread is running.
class Trace {
 public:
  using Place = arrayd::kernel::Place;
  using Term = arrayd::kernel::Term;
  using Value = arrayd::kernel::Value;
  using Whole = arrayd::kernel::Whole;

  // While it lives, it is the thread's current one.
  Trace(Script& script, Place place);
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;
  ~Trace();
  static Trace& Current(Place place);

  uint64_t serial() const { return serial_; }
  Script& script() { return script_; }
  // Of the latest statement, for those whose own is not known.
  Place place() const { return place_; }

  void Add(Place place, std::function<void(Replay&)> build);
  int NewSlot(const Script::Slot& slot);
  Value ValueIn(int slot) const { return {serial_, slot}; }
  Whole WholeIn(int slot) const { return {serial_, slot}; }
  // A new variable, which starts as `compute` says.
  Value Define(Place place, std::function<kernel::Value(Replay&)> compute);
  void Assign(const Value& target, const Value& source);

  // These take statements out of the trace: those that `record` adds, or those since `term` was
  // made. The Values that they made are of no more use.
  Script::Block Nested(absl::FunctionRef<void()> record);
  Script::Turn NestedLoop(absl::FunctionRef<void()> record);
  Script::Block CutAfter(const Term& term) { return Cut(term.statements_, term.live_slots_); }
  bool is_in_loop() const { return loops_ > 0; }

  // These throw if it is another kernel's, or if its branch or loop has ended.
  int SlotOf(const Value& value, Place place) const;
  int SlotOf(const Whole& array, Place place) const;
  static int SlotOf(const Term& term) { return term.slot_; }
  static std::vector<int> SlotsOf(std::initializer_list<Term> terms);
  static Place PlaceOf(const Term& term) { return term.place_; }

 private:
  friend class arrayd::kernel::Term;

  int CheckedSlot(uint64_t trace, int slot, Place place) const;
  Script::Block Cut(size_t statements, size_t live_slots);

  Trace* const outer_;
  const uint64_t serial_;
  Script& script_;
  Place place_;
  std::vector<int> live_slots_;  // Ascending.
  std::vector<int> assigned_;    // The slot of each assignment so far.
  int loops_ = 0;
};

}  // namespace arrayd::client
