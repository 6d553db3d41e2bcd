#include "client/src/array/pending.h"

#include <array>
#include <mutex>
#include <utility>
#include <vector>

#include "arrayd/error.h"
#include "arrayd/functions.h"
#include "client/src/array/formula.h"
#include "client/src/array/steps.h"
#include "client/src/ops/apply.h"
#include "client/src/ops/selection.h"
#include "client/src/transport/connection.h"
#include "client/src/transport/fork.h"
#include "proto/model/infer.h"

namespace arrayd::client {
namespace {

using model::ReduceOp;
using StatePtr = std::shared_ptr<const ArrayState>;
using PickingPtr = std::shared_ptr<const Picking>;

// Each keeps its sources and masks alive, so the oldest of more is settled.
constexpr size_t kMostPending = 16;

// Guards `pending`, and the formulas of states and leaves. Its holder sends nothing and frees no
// array, as either may wait.
ForkSafeMutex mutex;
std::vector<std::weak_ptr<const ArrayState>> pending;
// How often a copy has taken the place of an array that was about to be written. Work that was sent
// while this changed may have read what was written.
std::atomic<uint64_t> replacements = 0;

// Runs a selection's own work on its device, and keeps that from settling others in passing.
class OwnWork {
 public:
  explicit OwnWork(const Home& home) : device_(Access::DeviceAt(home.connection, home.device)) {
    ++depth_;
  }
  ~OwnWork() { --depth_; }
  OwnWork(const OwnWork&) = delete;
  OwnWork& operator=(const OwnWork&) = delete;

  static bool IsUnderWay() { return depth_ > 0; }

 private:
  static inline thread_local int depth_ = 0;
  DeviceGuard device_;
};

const ArrayState& RootOf(const Array& array) { return Access::Peek("", array)->root(); }

// Null once the array is settled.
FormulaPtr FormulaOf(const ArrayState& array) {
  const std::lock_guard lock(mutex);
  return array.formula;
}

// Null once the leaf has been picked, or has failed.
PickingPtr PickingOf(const Formula& leaf) {
  const std::lock_guard lock(mutex);
  return leaf.picking;
}

// Oldest first.
std::vector<StatePtr> PendingIn(const Connection& connection) {
  std::vector<StatePtr> states;
  {
    const std::lock_guard lock(mutex);
    std::erase_if(pending, [&](const std::weak_ptr<const ArrayState>& weak) {
      StatePtr state = weak.lock();
      return state == nullptr || !states.emplace_back(std::move(state))->is_pending();
    });
  }
  std::erase_if(states, [&](const StatePtr& state) {
    return state->connection.get() != &connection || !state->is_pending();
  });
  return states;
}

void ForEachPicking(const ArrayState& array,
                    absl::FunctionRef<void(const Formula&, const PickingPtr&)> visit) {
  const FormulaPtr formula = FormulaOf(array);
  if (formula == nullptr) return;
  formula->ForEachLeaf([&](const Formula& leaf) {
    if (const PickingPtr picking = PickingOf(leaf)) visit(leaf, picking);
  });
}

bool ReadsLarge(const ArrayState& array, const ArrayState& root) {
  bool found = false;
  ForEachPicking(array, [&](const Formula&, const PickingPtr& picking) {
    found |= picking->is_large && &RootOf(picking->source) == &root;
  });
  return found;
}

// Waits, unless it is known.
int64_t CountOf(const Formula& leaf) {
  const Tracer::Deferred deferred(leaf.origin);
  while (leaf.mask->count == MaskFacts::kUncounted) {
    const PickingPtr picking = PickingOf(leaf);
    if (picking == nullptr) break;
    const auto count = CountOfTrue(picking->mask);
    if (PickingOf(leaf) == picking) leaf.mask->count = count;
  }
  return leaf.mask->count;
}

Array PickedBy(const Formula& leaf) {
  while (const PickingPtr picking = PickingOf(leaf)) {
    Array picked = Compressed(picking->source, picking->mask, std::max<int64_t>(CountOf(leaf), 0));
    const std::lock_guard lock(mutex);
    if (leaf.picking != picking) continue;
    leaf.picking = nullptr;
    std::swap(leaf.picked, picked);
  }
  if (leaf.failure != nullptr) std::rethrow_exception(leaf.failure);
  return leaf.picked;
}

// For a caller that has nothing to do with the array, which therefore keeps any error for its own.
void SettleInPassing(const StatePtr& state) {
  try {
    SettlePending(*state);
  } catch (const Error&) {
    ForEachPicking(*state, [](const Formula& leaf, const PickingPtr& picking) {
      const std::lock_guard lock(mutex);
      if (leaf.picking != picking) return;
      leaf.picking = nullptr;
      leaf.failure = std::current_exception();
    });
    const std::lock_guard lock(mutex);
    std::erase_if(pending, [&](const auto& weak) {
      return !weak.owner_before(state) && !state.owner_before(weak);
    });
  }
}

FormulaPtr Marked(const Home& home, std::shared_ptr<Formula> formula) {
  if (formula != nullptr) formula->origin = home.connection->MarkForProfile();
  return formula;
}

Array Pend(const Home& home, FormulaPtr formula) {
  const model::DType dtype = formula->dtype;
  auto state =
      std::make_shared<ArrayState>(home.connection, model::Layout{dtype, {0}, {SizeOf(dtype)}});
  state->device = home.device;
  state->selected = true;
  state->formula = std::move(formula);
  bool is_crowded = false;
  {
    const std::lock_guard lock(mutex);
    std::erase_if(pending, [](const auto& weak) { return weak.expired(); });
    pending.emplace_back(state);
    is_crowded = pending.size() > kMostPending;
  }
  if (is_crowded) {
    const std::vector<StatePtr> own = PendingIn(*home.connection);
    if (own.size() > kMostPending) SettleInPassing(own.front());
  }
  return Access::Wrap<Array>(std::move(state));
}

// Later, nothing tells which stream or device the work was meant for.
bool MayPutOff(const Home& home) {
  return CurrentStream(*home.connection) == 0 &&
         Access::GuardedDevice(*home.connection).value_or(home.device) == home.device;
}

// Putting a selection off may take a copy of its source, or all of that in a wider dtype.
bool HasRoomForCopies(const ArrayState& source) {
  constexpr int64_t kShare = 8;
  const int64_t room = Access::DeviceAt(source.connection, source.device).memory_bytes() / kShare;
  return source.root().layout.bytes() <= room &&
         source.layout.size() <= room / SizeOf(model::DType::kFloat64);
}

bool AreTogether(const Home& a, const Home& b) {
  return a.connection == b.connection && a.device == b.device;
}

FormulaPtr FormulaFor(model::Op op, std::span<const Term> operands, const Home& home,
                      FormulaPtr updated) {
  std::array<FormulaPtr, model::kMaxArity> formulas;
  for (size_t i = 0; i < operands.size(); ++i) {
    const Term& term = operands[i];
    if (term.home != nullptr && !AreTogether(*term.home, home)) return nullptr;
    if (term.array != nullptr && term.array->is_pending()) formulas[i] = FormulaOf(*term.array);
  }
  if (!MayPutOff(home)) return nullptr;
  return Marked(home, Applied(op, operands, formulas, std::move(updated)));
}

// A formula computed for every element, whether the mask selects it or not.
struct Whole {
  Array values;
  Array mask;
};

// `added_cost` is that of what the caller does with each value. Where that much work on every
// element would take longer than a wait, the mask is counted, and a sparse one is better settled.
std::optional<Whole> WholeOf(const Home& home, const Formula& formula, int added_cost) {
  constexpr int kCheap = 8;
  constexpr int64_t kSparse = 4;
  const double wait_cost =
      Access::DeviceAt(home.connection, home.device).is_host() ? 1 << 18 : 1 << 29;
  const int cost = formula.cost + added_cost;
  const bool is_costly = cost >= kCheap && static_cast<double>(formula.points) * cost > wait_cost;
  bool is_whole = true;
  std::vector<std::pair<const Formula*, PickingPtr>> leaves;
  formula.ForEachLeaf([&](const Formula& leaf) {
    is_whole &= leaves.emplace_back(&leaf, PickingOf(leaf)).second != nullptr;
  });
  if (!is_whole || (is_costly && CountOf(*leaves[0].first) < formula.points / kSparse))
    return std::nullopt;

  const auto source_of = [&](const Formula& leaf) {
    return std::ranges::find(leaves, &leaf, &decltype(leaves)::value_type::first)->second->source;
  };
  return Whole{Evaluate(formula, source_of, /*is_whole=*/true), leaves[0].second->mask};
}

// With the bits of the same reduction of the picked elements.
Array Reduced(const Home& home, const Formula& formula, ReduceOp op) {
  constexpr int kCostOfStoring = 8;
  const model::Layout some{formula.dtype, {2}, {SizeOf(formula.dtype)}};
  const model::ReduceTyping typing = *InferReduce(some, {op});
  // It is added up as float32, and rounded in other steps.
  if (IsHalf(formula.dtype)) return {};
  const auto accumulator = static_cast<DType>(typing.accumulator);
  const bool is_stored = formula.is_one_line && formula.dtype == typing.accumulator &&
                         model::action::MaskedSum::Adds(formula.dtype);
  const bool in_any_order = !is_stored && KindOf(typing.accumulator) < model::Kind::kFloat;
  const std::optional<Whole> whole =
      WholeOf(home, formula, is_stored || in_any_order ? 0 : kCostOfStoring);
  if (!whole) return {};

  if (op == ReduceOp::kAny) return logical_and(whole->mask, whole->values).any();
  if (op == ReduceOp::kAll) return logical_or(!whole->mask, whole->values).all();
  if (in_any_order) return where(whole->mask, whole->values, false).sum();
  Array sum =
      MaskedSum(whole->mask, whole->values.astype(accumulator, Order::keep, /*copy=*/false));
  if (op == ReduceOp::kSum) return sum;
  return (sum / MaskedSum(whole->mask))
      .astype(static_cast<DType>(typing.result.dtype), Order::keep, /*copy=*/false);
}

}  // namespace

std::atomic<int64_t> large_source_bytes = 0;

Array SelectLater(const Array& source, const Array& mask) {
  const ArrayState& from = *Access::State("slice", source);
  const ArrayState& bools = *Access::State("slice", mask);
  if (from.root().shared || !AreTogether(from, bools) || !MayPutOff(from) ||
      !HasRoomForCopies(from))
    return {};
  auto leaf = std::make_shared<Formula>();
  leaf->mask = FactsOf(bools);
  if (leaf->mask == nullptr) return {};
  leaf->dtype = from.layout.dtype;
  leaf->points = from.layout.size();
  leaf->is_one_line = from.layout.rank() == 1 || IsCContiguous(from.layout);
  leaf->picking = std::make_shared<const Picking>(source, mask);
  Array selection = Pend(from, Marked(from, std::move(leaf)));
  from.root().watched = bools.root().watched = true;
  return selection;
}

Array ApplyLater(model::Op op, std::span<const Term> operands) {
  const Home& home = *std::ranges::find_if(operands, &Term::home)->home;
  FormulaPtr formula = FormulaFor(op, operands, home, nullptr);
  return formula != nullptr ? Pend(home, std::move(formula)) : Array();
}

bool UpdateLater(model::Op op, std::span<const Term> operands, const ArrayState& target) {
  const FormulaPtr before = FormulaOf(target);
  FormulaPtr after = before != nullptr ? FormulaFor(op, operands, target, before) : nullptr;
  const std::lock_guard lock(mutex);
  if (after == nullptr || target.formula != before) return false;
  std::swap(target.formula, after);
  return true;
}

Array CastLater(const ArrayState& array, model::DType dtype) {
  FormulaPtr formula = FormulaOf(array);
  if (formula != nullptr && MayPutOff(array)) {
    if (FormulaPtr cast = Marked(array, Cast(std::move(formula), dtype))) {
      return Pend(array, std::move(cast));
    }
  }
  return {};
}

Array ReducePending(const ArrayState& array, ReduceOp op) {
  // The others either refuse an empty array or are rare.
  const bool needs_no_count =
      op == ReduceOp::kSum || op == ReduceOp::kMean || op == ReduceOp::kAny || op == ReduceOp::kAll;
  const FormulaPtr formula = needs_no_count && MayPutOff(array) ? FormulaOf(array) : nullptr;
  if (formula == nullptr) return {};
  const OwnWork work(array);
  const uint64_t before = replacements;
  Array result = Reduced(array, *formula, op);
  return replacements == before ? result : Array();
}

bool AssignPending(const Array& target, const Array& mask, const ArrayState& value) {
  const ArrayState& into = *Access::State("assign", target);
  const ArrayState& bools = *Access::State("assign", mask);
  const FormulaPtr formula = FormulaOf(value);
  if (formula == nullptr || !AreTogether(into, value) || !AreTogether(into, bools)) return false;
  const std::shared_ptr<MaskFacts> facts = FactsOf(bools);
  if (facts == nullptr || facts->key != formula->mask->key) return false;

  // One that the caller still holds would need a copy of all that is about to be written.
  for (const StatePtr& other : PendingIn(*into.connection)) {
    if (other.get() != &value && ReadsLarge(*other, into.root())) SettleInPassing(other);
  }

  const OwnWork work(value);
  const uint64_t before = replacements;
  std::optional<Whole> whole = WholeOf(value, *formula, 0);
  if (!whole) {
    SettlePending(value);
    facts->count = value.layout.size();
    return false;
  }
  // A copy is of one version, whatever another thread writes next.
  whole->values =
      whole->values.astype(target.dtype(), Order::keep, /*copy=*/formula->inputs.empty());
  if (replacements != before) return false;
  ApplyOp(model::Op::kWhere, {whole->mask, whole->values, target}, target);
  return true;
}

void SettlePending(const ArrayState& array) {
  const OwnWork work(array);
  while (const FormulaPtr formula = FormulaOf(array)) {
    Array result = Evaluate(*formula, PickedBy, /*is_whole=*/false);
    // The array will be free to write its elements, which other formulas may yet read.
    const auto is_shared_leaf = [&] { return formula->inputs.empty() && formula.use_count() > 2; };
    const bool is_copy = is_shared_leaf();
    if (is_copy) result = result.copy();
    const ArrayState& fresh = *Access::State("", result);
    const std::lock_guard lock(mutex);
    if (array.formula != formula || (!is_copy && is_shared_leaf())) continue;
    // Not the dtype or the rank, which other threads may be reading.
    auto& layout = const_cast<model::Layout&>(array.layout);
    layout.shape[0] = fresh.layout.shape[0];
    layout.strides[0] = fresh.layout.strides[0];
    array.handle = fresh.handle.exchange(0);
    array.formula = nullptr;
  }
}

void SettleAllPending(const Connection& connection) {
  for (const StatePtr& state : PendingIn(connection)) SettleInPassing(state);
}

void DetachFrom(const ArrayState& root) {
  for (const StatePtr& state : PendingIn(*root.connection)) {
    // Picking costs less than a copy, but for the wait.
    if (ReadsLarge(*state, root) && !OwnWork::IsUnderWay()) SettleInPassing(state);
    ForEachPicking(*state, [&](const Formula& leaf, const PickingPtr& picking) {
      if (&RootOf(picking->source) != &root && &RootOf(picking->mask) != &root) return;
      const OwnWork work(*state);
      const auto detached = [&](const Array& array) {
        return &RootOf(array) == &root ? array.copy(Order::c) : array;
      };
      PickingPtr copies =
          std::make_shared<const Picking>(detached(picking->source), detached(picking->mask));
      const std::lock_guard lock(mutex);
      if (leaf.picking == picking) std::swap(leaf.picking, copies);
      ++replacements;
    });
  }
  ForgetFacts(root);
}

void SettleOrphans(const Connection& connection) {
  if (OwnWork::IsUnderWay()) return;
  const std::vector<StatePtr> states = PendingIn(connection);
  std::vector<PickingPtr> large;
  for (const StatePtr& state : states) {
    ForEachPicking(*state, [&](const Formula&, const PickingPtr& picking) {
      if (picking->is_large && std::ranges::count(large, picking) == 0) large.push_back(picking);
    });
  }
  for (const StatePtr& state : states) {
    bool has_orphan = false;
    ForEachPicking(*state, [&](const Formula&, const PickingPtr& picking) {
      // A source is a copy, or a view that is its picking's alone.
      const ArrayState& source = *Access::Peek("", picking->source);
      const auto pickings = std::ranges::count(
          large, &source.root(), [](const PickingPtr& one) { return &RootOf(one->source); });
      has_orphan |= picking->is_large && source.owner.use_count() <= pickings;
    });
    if (has_orphan) SettleInPassing(state);
  }
}

}  // namespace arrayd::client
