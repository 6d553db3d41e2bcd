#include "client/src/tracing/trace.h"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <iterator>
#include <utility>

namespace arrayd::client {
namespace {

thread_local Trace* current = nullptr;
std::atomic<uint64_t> traces_begun = 0;

}  // namespace

Trace::Trace(Script& script, Place place)
    : outer_(std::exchange(current, this)),
      serial_(++traces_begun),
      script_(script),
      place_(place) {}

Trace::~Trace() { current = outer_; }

Trace& Trace::Current(Place place) {
  if (current == nullptr)
    Refuse(place, "a kernel::Value exists only within the lambda of a Kernel");
  return *current;
}

void Trace::Add(Place place, std::function<void(Replay&)> build) {
  place_ = place;
  script_.body.push_back({place, std::move(build)});
}

int Trace::NewSlot(const Script::Slot& slot) {
  script_.slots.push_back(slot);
  return live_slots_.emplace_back(script_.slots.size() - 1);
}

Trace::Value Trace::Define(Place place, std::function<kernel::Value(Replay&)> compute) {
  const int slot = NewSlot({place});
  Add(place,
      [slot, compute = std::move(compute)](Replay& replay) { replay.Set(slot, compute(replay)); });
  return ValueIn(slot);
}

void Trace::Assign(const Value& target, const Value& source) {
  const int to = SlotOf(target, place_), from = SlotOf(source, place_);
  script_.slots[to].is_assigned = true;
  assigned_.push_back(to);
  Add(place_, [to, from](Replay& replay) { replay.Set(to, replay.Get(from)); });
}

Script::Block Trace::Nested(absl::FunctionRef<void()> record) {
  const size_t statements = script_.body.size(), live_slots = live_slots_.size();
  record();
  return Cut(statements, live_slots);
}

Script::Turn Trace::NestedLoop(absl::FunctionRef<void()> record) {
  const size_t earlier = assigned_.size();
  ++loops_;
  Script::Block block = Nested(record);
  --loops_;
  return {std::move(block), {assigned_.begin() + earlier, assigned_.end()}};
}

Script::Block Trace::Cut(size_t statements, size_t live_slots) {
  const auto first = script_.body.begin() + std::min(statements, script_.body.size());
  Script::Block block(std::make_move_iterator(first), std::make_move_iterator(script_.body.end()));
  script_.body.erase(first, script_.body.end());
  live_slots_.resize(std::min(live_slots, live_slots_.size()));
  return block;
}

int Trace::CheckedSlot(uint64_t trace, int slot, Place place) const {
  if (trace != serial_) Refuse(place, "this belongs to another kernel: pass it as an argument");
  if (!std::ranges::binary_search(live_slots_, slot)) {
    Refuse(place, fmt::format("the Value of {} is used after its branch or loop has ended: declare "
                              "it before that, and assign to it",
                              ToString(script_.slots[slot].place)));
  }
  return slot;
}

int Trace::SlotOf(const Value& value, Place place) const {
  return CheckedSlot(value.trace_, value.slot_, place);
}

int Trace::SlotOf(const Whole& array, Place place) const {
  return CheckedSlot(array.trace_, array.slot_, place);
}

std::vector<int> Trace::SlotsOf(std::initializer_list<Term> terms) {
  std::vector<int> slots;
  for (const Term& term : terms) slots.push_back(term.slot_);
  return slots;
}

}  // namespace arrayd::client
