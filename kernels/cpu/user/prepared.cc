#include "kernels/cpu/user/prepared.h"

#include <algorithm>
#include <chrono>
#include <list>
#include <map>
#include <mutex>
#include <utility>

#include "kernels/meter.h"

namespace arrayd::kernels::cpu::user {
namespace {

constexpr int64_t kMostCachedBytes = 32 << 20;
// It also bounds the number of mappings that machine code takes.
constexpr int64_t kLeastEntryBytes = 16 << 10;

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
        kLeastEntryBytes);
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

// Runs one phase of compiling as a task, which waits for a seat and is charged. It runs even if the
// crew is cancelled.
void Compile(const Crew& crew, absl::FunctionRef<void()> phase) {
  bool has_run = false;
  const auto task = [&](int64_t /*index*/) {
    const Meter::Lap lap(&Meter::compiling);
    const auto began = std::chrono::steady_clock::now();
    phase();
    has_run = true;
    crew.share.compiling().nanoseconds +=
        std::chrono::nanoseconds(std::chrono::steady_clock::now() - began).count();
  };
  crew.Run(1, task);
  if (!has_run) task(0);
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
  auto prepared = std::make_shared<Prepared>();
  LaneCode code;
  if (form.target != Form::Target::kLoops) {
    Compile(crew, [&] { code = Lower(*function, form); });
    Compile(crew, [&] { prepared->engine = Assemble(code, form); });
  }
  prepared->is_machine_code = prepared->engine != nullptr;
  if (!prepared->is_machine_code) {
    Form interpreted = form;
    interpreted.target = Form::Target::kLoops;
    interpreted.width = Form::Width::kManyVectors;
    Compile(crew, [&] {
      code = Lower(*function, interpreted);
      prepared->engine = Interpret(code, interpreted);
    });
  }
  prepared->inputs = std::move(code.inputs);
  prepared->streams = std::move(code.streams);
  prepared->record.width = form.width;
  Cache::OfProcess().Add(function, form, prepared);
  ++crew.share.compiling().compiles;
  return prepared;
}

}  // namespace arrayd::kernels::cpu::user
