#include "kernels/cpu/user/prepared.h"

#include <algorithm>
#include <chrono>
#include <list>
#include <map>
#include <mutex>
#include <optional>
#include <utility>

#include "kernels/meter.h"

namespace arrayd::kernels::cpu::user {
namespace {

// Fewer elements would leave lanes idle, and threads too.
constexpr int64_t kLeastForVectors = 3;
constexpr int64_t kLeastForManyVectors = 64;

class Cache {
 public:
  using Key = std::pair<const ir::Verified*, Form>;

  static Cache& OfProcess() {
    static auto* const cache = new Cache;
    return *cache;
  }

  std::shared_ptr<const Prepared> Find(const Key& key) {
    const std::lock_guard lock(mutex_);
    const auto found = places_.find(key);
    // An expired one was of another function at the same address.
    if (found == places_.end() || found->second->function.expired()) return nullptr;
    entries_.splice(entries_.begin(), entries_, found->second);
    return found->second->prepared;
  }

  void Add(const std::shared_ptr<const ir::Verified>& function, const Form& form,
           const std::shared_ptr<const Prepared>& prepared) {
    const Key key{function.get(), form};
    const int64_t bytes = std::max<int64_t>(
        prepared->engine->needs().own_bytes + prepared->inputs.size() * sizeof(Input),
        kLeastCachedBytes);
    Entries dropped;  // They are freed outside the lock.
    const std::lock_guard lock(mutex_);
    if (const auto found = places_.find(key); found != places_.end()) Drop(found->second, dropped);
    while (!entries_.empty() && bytes_ + bytes > kMostCachedBytes) {
      Drop(std::prev(entries_.end()), dropped);
    }
    entries_.push_front({key, function, prepared, bytes});
    places_[key] = entries_.begin();
    bytes_ += bytes;
  }

 private:
  struct Entry {
    Key key;
    std::weak_ptr<const ir::Verified> function;
    std::shared_ptr<const Prepared> prepared;
    int64_t bytes;
  };
  using Entries = std::list<Entry>;

  void Drop(Entries::iterator entry, Entries& dropped) {
    bytes_ -= entry->bytes;
    places_.erase(entry->key);
    dropped.splice(dropped.end(), entries_, entry);
  }

  std::mutex mutex_;
  Entries entries_;  // The latest used is first.
  std::map<Key, Entries::iterator> places_;
  int64_t bytes_ = 0;
};

bool IsDense(const UserKernel::Argument& whole, model::DType dtype) {
  const int64_t size = model::SizeOf(dtype);
  const model::Dims& strides = whole.array.strides;
  return whole.array.data != nullptr && PartsOf(dtype) == 1 &&
         (strides.back() == size || whole.extents.back() == 1) &&
         std::ranges::all_of(strides, [&](int64_t stride) { return stride % size == 0; });
}

// Counts its lifetime as compiling.
class Compilation {
 public:
  explicit Compilation(Share& share) : share_(share) {}
  ~Compilation() {
    share_.compiling().nanoseconds +=
        std::chrono::nanoseconds(Meter::Clock::now() - began_).count();
  }

 private:
  Share& share_;
  const Meter::Lap lap_{&Meter::compiling};
  const Meter::Clock::time_point began_ = Meter::Clock::now();
};

std::shared_ptr<const Prepared> Prepare(const ir::Verified& function, Form form, GiveWay give_way) {
  auto prepared = std::make_shared<Prepared>();
  prepared->record.width = form.width;
  std::optional<LaneCode> code;
  if (form.target != Form::Target::kLoops) code = Lower(function, form, give_way);
  if (code) prepared->engine = Assemble(*code, form, give_way);
  prepared->is_machine_code = prepared->engine != nullptr;
  if (!prepared->is_machine_code) {
    form.target = Form::Target::kLoops;
    form.width = Form::Width::kManyVectors;
    code = Lower(function, form, give_way);
    give_way();
    prepared->engine = Interpret(*code, form, give_way);
  }
  prepared->inputs = std::move(code->inputs);
  prepared->streams = std::move(code->streams);
  return prepared;
}

}  // namespace

Form FormFor(const UserKernel& work) {
  Form form;
  if (SimdTargetName() != "baseline") {
    form.target = SimdTargetName() == "AVX2" ? Form::Target::kAvx2 : Form::Target::kAvx512;
    if (work.points() < kLeastForManyVectors) form.width = Form::Width::kOneVector;
    if (work.points() < kLeastForVectors) form.width = Form::Width::kOneElement;
  }
  const std::vector<ir::Parameter>& parameters = work.function->function().parameters;
  for (size_t i = 0; i < parameters.size(); ++i) {
    const UserKernel::Argument& argument = work.arguments[i];
    if (parameters[i].whole_rank > 0) {
      form.dense |= IsDense(argument, parameters[i].dtype) ? 1U << i : 0;
    } else if (argument.array.data == nullptr ||
               std::ranges::all_of(argument.array.strides, [](int64_t any) { return any == 0; })) {
      form.uniform |= 1U << i;
    }
  }
  return form;
}

std::shared_ptr<const Prepared> FindPrepared(const ir::Verified& function, const Form& form) {
  return Cache::OfProcess().Find({&function, form});
}

std::shared_ptr<const Prepared> FindOrPrepare(const std::shared_ptr<const ir::Verified>& function,
                                              const Form& form, const Crew& crew) {
  if (std::shared_ptr<const Prepared> found = FindPrepared(*function, form)) return found;
  std::shared_ptr<const Prepared> prepared;
  const auto compile = [&](const Crew& seated) {
    std::optional<Compilation> compilation(std::in_place, crew.share);
    prepared = Prepare(*function, form, [&] {
      if (!seated.IsTurnOver()) return;
      compilation.reset();
      // A job that begins gets in line for a seat.
      seated.Run(1, [](int64_t /*task*/) {});
      compilation.emplace(crew.share);
    });
  };
  crew.Run(1, [&](int64_t /*task*/) { compile(crew); });
  // A cancelled crew runs no task.
  if (prepared == nullptr) compile(Crew{nullptr, crew.share, crew.cancelled});
  Cache::OfProcess().Add(function, form, prepared);
  ++crew.share.compiling().compiles;
  return prepared;
}

}  // namespace arrayd::kernels::cpu::user
