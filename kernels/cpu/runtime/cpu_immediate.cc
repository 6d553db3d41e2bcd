#include "kernels/cpu/runtime/cpu_immediate.h"

#include <algorithm>
#include <bit>
#include <chrono>
#include <cstring>

#include "kernels/cpu/loops/loops.h"
#include "kernels/cpu/loops/op_loops.h"
#include "kernels/cpu/program/accumulator.h"
#include "kernels/cpu/routines/routines.h"

namespace arrayd::kernels::cpu {
namespace {

using model::DType;
using model::Op;

// Reading the clock would cost more than most steps, so their time is estimated, in picoseconds.
constexpr int64_t kStepCost = 10'000;
constexpr int64_t kMoveCostPerByte = 10;
constexpr int64_t kCostPerEffort = 100'000'000;
constexpr int64_t kTurn = 50'000'000;

struct CostedLoop {
  Loop loop = nullptr;
  int64_t cost_per_byte = 0;
};

CostedLoop FindLoop(Op op, DType dtype) {
  // A kernel spells out the magnitude of a complex number, and widens halves around each op.
  if (IsHalf(dtype) || (op == Op::kAbs && KindOf(dtype) == model::Kind::kComplex)) return {};
  const auto [loop, family] = FindOpLoop(op, dtype);
  if (family == OpLoop::Family::kVector) return {loop, 3 * kMoveCostPerByte};
  const bool is_quick = family == OpLoop::Family::kMath || family == OpLoop::Family::kDivision;
  return {loop, is_quick ? 100 : 1500};
}

// Every loop, by the numbers of its op and dtypes.
struct LoopTable {
  LoopTable() {
    for (const model::DTypeInfo& from : model::kDTypes) {
      const int i = static_cast<int>(from.dtype);
      moves[i] = FindMoveLoops(from.size);
      for (const model::OpInfo& info : model::kOps) {
        ops[static_cast<int>(info.op)][i] = FindLoop(info.op, from.dtype);
      }
      for (const model::DTypeInfo& to : model::kDTypes) {
        casts[i][static_cast<int>(to.dtype)] = FindCastLoop(from.dtype, to.dtype);
      }
    }
  }

  template <class T>
  using ByDType = std::array<T, model::kDTypes.size() + 1>;
  std::array<ByDType<CostedLoop>, model::kOps.size() + 1> ops{};
  ByDType<ByDType<Loop>> casts{};
  ByDType<MoveLoops> moves{};
};

// Loops work on whole blocks, and may overrun them by a line.
struct alignas(kLineBytes) Register {
  std::array<std::byte, kMaxImmediateBytes + kBlock * sizeof(model::Element) + kLineBytes> bytes;
};

// One PatchMap, as a few loops over registers.
class MapRun {
 public:
  MapRun(const LoopTable& loops, const PatchMap& map)
      : loops_(loops),
        map_(map),
        count_(map.rows * map.columns),
        padded_((count_ + kBlock - 1) & -kBlock) {}

  void Apply(Loop loop) {
    const int arity = model::Info(*map_.op).arity;
    std::array<Source, model::kMaxArity> in;
    for (int i = 0; i < arity; ++i) in[i] = Load(map_.in[i], map_.loop[i], registers_[i]);
    const DType dtype = model::ResultType(*map_.op, map_.loop[arity - 1]);
    const Source& second = in[arity > 1 ? 1 : 0];
    if (dtype == map_.out.dtype) return Store(loop, in[0], second, in[arity - 1]);
    loop(count_, staging_.bytes.data(), in[0], second, in[arity - 1]);
    const Source result{staging_.bytes.data(), kBlock * SizeOf(dtype)};
    Store(Cast(dtype, map_.out.dtype), result, result, result, registers_[0]);
  }

  void Copy() {
    const Patch& from = map_.in[0];
    const Patch& to = map_.out;
    // A copy of bools makes each true byte 1.
    if (from.dtype != to.dtype || from.dtype == DType::kBool || map_.overlaps) {
      const Source in = Load(from, from.dtype, registers_[0]);
      Store(Cast(from.dtype, to.dtype), in, in, in);
    } else if (count_ == 1 && SizeOf(to.dtype) == sizeof(double)) {
      std::memmove(to.data, from.data, sizeof(double));
    } else if (IsUniform(from) && IsDense(to) &&
               count_ * SizeOf(to.dtype) + kLineBytes <= to.room) {
      Moves(to.dtype).spread(to.data, from.data, 0, 1, count_);
    } else {
      Moves(to.dtype).copy(PlaneOf(to), PlaneOf(from), map_.rows, map_.columns);
    }
  }

  void Fold(const Schedule::Folding& folding, int64_t runs) {
    const DType dtype = map_.loop[0];
    Source in = Load(map_.in[0], dtype, registers_[0]);
    // A fold needs every element, and true bytes that are 1.
    if (in.block_step == 0 || dtype == DType::kBool || in.data == map_.in[0].data) {
      Cast(dtype, dtype)(count_, staging_.bytes.data(), in, in, in);
      in.data = staging_.bytes.data();
    }
    Scratch scratch;
    Accumulator accumulator(folding, padded_, runs, scratch);
    std::memcpy(map_.out.data, accumulator.FoldRows(in.data, runs, count_ / runs),
                runs * folding.result_size);
  }

 private:
  static Plane PlaneOf(const Patch& patch) {
    return {patch.data, patch.row_stride, patch.column_stride};
  }
  Plane DensePlane(std::byte* data, DType dtype) const {
    return {data, map_.columns * SizeOf(dtype), SizeOf(dtype)};
  }
  const MoveLoops& Moves(DType dtype) const { return loops_.moves[static_cast<int>(dtype)]; }
  Loop Cast(DType from, DType to) const {
    return loops_.casts[static_cast<int>(from)][static_cast<int>(to)];
  }

  static bool IsUniform(const Patch& patch) {
    return patch.row_stride == 0 && patch.column_stride == 0;
  }
  bool IsDense(const Patch& patch) const {
    const int64_t size = SizeOf(patch.dtype);
    return (map_.columns == 1 || patch.column_stride == size) &&
           (map_.rows == 1 || patch.row_stride == map_.columns * size);
  }
  // Whether a loop can work on it where it lies.
  bool IsBlocks(const Patch& patch) const {
    return IsDense(patch) && (padded_ == count_ || padded_ * SizeOf(patch.dtype) <= patch.room);
  }

  Source Load(const Patch& patch, DType dtype, Register& reg) {
    std::byte* const own = (patch.dtype == dtype ? reg : staging_).bytes.data();
    Source source{own, kBlock * SizeOf(patch.dtype)};
    if (IsUniform(patch)) {
      Moves(patch.dtype).spread(own, patch.data, 0, 1, kBlock);
      source.block_step = 0;
    } else if (IsBlocks(patch)) {
      source.data = patch.data;
    } else {
      Moves(patch.dtype)
          .copy(DensePlane(own, patch.dtype), PlaneOf(patch), map_.rows, map_.columns);
    }
    if (patch.dtype == dtype) return source;
    const bool is_uniform = source.block_step == 0;
    Cast(patch.dtype, dtype)(is_uniform ? kBlock : count_, reg.bytes.data(), source, source,
                             source);
    return {reg.bytes.data(), is_uniform ? 0 : kBlock * SizeOf(dtype)};
  }

  void Store(Loop loop, const Source& a, const Source& b, const Source& c) {
    Store(loop, a, b, c, staging_);
  }
  void Store(Loop loop, const Source& a, const Source& b, const Source& c, Register& spare) {
    const Patch& out = map_.out;
    if (!map_.overlaps && IsBlocks(out)) return loop(count_, out.data, a, b, c);
    loop(count_, spare.bytes.data(), a, b, c);
    if (count_ == 1 && SizeOf(out.dtype) == sizeof(double)) {
      std::memcpy(out.data, spare.bytes.data(), sizeof(double));
    } else {
      Moves(out.dtype).copy(PlaneOf(out), DensePlane(spare.bytes.data(), out.dtype), map_.rows,
                            map_.columns);
    }
  }

  const LoopTable& loops_;
  const PatchMap& map_;
  const int64_t count_;
  const int64_t padded_;
  std::array<Register, model::kMaxArity> registers_;
  Register staging_;
};

class CpuImmediate final : public Immediate {
 public:
  CpuImmediate(ThreadPool& pool, const Blas* blas, Share& share, const std::atomic<bool>& cancelled)
      : pool_(pool), blas_(blas), crew_{nullptr, share, cancelled} {}

  [[gnu::flatten]] bool Map(const PatchMap& map) override {
    MapRun run(loops_, map);
    if (!map.op) {
      run.Copy();
      Spend(map.rows * map.columns * SizeOf(map.out.dtype) * kMoveCostPerByte);
      return true;
    }
    const DType dtype = map.loop[model::Info(*map.op).arity - 1];
    const CostedLoop& found = loops_.ops[static_cast<int>(*map.op)][static_cast<int>(dtype)];
    if (found.loop == nullptr) return false;
    run.Apply(found.loop);
    Spend(map.rows * map.columns * SizeOf(dtype) * found.cost_per_byte);
    return true;
  }

  bool Fold(ir::Fold fold, const PatchMap& map, int64_t runs) override {
    if (IsHalf(map.loop[0])) return false;
    const Schedule::Folding folding = FindFolding(fold, map.loop[0]);
    if (folding.pairs.along_rows == nullptr) return false;
    MapRun(loops_, map).Fold(folding, runs);
    Spend(map.rows * map.columns * folding.value_size * kMoveCostPerByte);
    return true;
  }

  bool Multiply(const Matmul& matmul) override {
    const Effort effort = EffortOf(matmul);
    if (effort > kUnsharedEffort) return false;
    RunRoutine(matmul, crew_, blas_);
    Spend(static_cast<int64_t>(effort * kCostPerEffort));
    return true;
  }

  bool Run(const Routine& routine) override {
    return std::visit([this](const auto& work) { return RunIfBrief(work); }, routine);
  }

  void Settle() override {
    const uint64_t uncharged = picoseconds_ - std::exchange(charged_, picoseconds_);
    FairClock::Charge(crew_.share, std::chrono::nanoseconds(uncharged / 1000));
  }

 private:
  static const LoopTable& Loops() {
    static const LoopTable table;
    return table;
  }

  bool RunIfBrief(const Matmul& matmul) { return Multiply(matmul); }
  static bool RunIfBrief(const Factorize& /*work*/) { return false; }
  static bool RunIfBrief(const UserKernel& /*work*/) { return false; }

  // Efforts say little about so few elements, so this is charged by the clock.
  template <class Work>
  bool RunIfBrief(const Work& work) {
    if (EffortOf(work) > kUnsharedEffort || WorkspaceOf(work, 1) > 0) return false;
    // A routine that stopped early would leave in its result what the memory held before.
    static constexpr std::atomic<bool> kNever = false;
    const auto start = std::chrono::steady_clock::now();
    RunRoutine(work, Crew{nullptr, crew_.share, kNever});
    Spend(std::chrono::nanoseconds(std::chrono::steady_clock::now() - start).count() * 1000);
    return true;
  }

  void Spend(int64_t picoseconds) {
    picoseconds_ += kStepCost + picoseconds;
    since_turn_ += kStepCost + picoseconds;
    if (since_turn_ >= kTurn) TakeTurn();
  }

  // Here a share that is ahead of its part lets the others go first.
  [[gnu::noinline]] void TakeTurn() {
    since_turn_ = 0;
    pool_.RunBrief({crew_.share, crew_.cancelled}, [this] { Settle(); });
  }

  const LoopTable& loops_ = Loops();
  ThreadPool& pool_;
  const Blas* blas_;
  const Crew crew_;
  uint64_t charged_ = 0;
  int64_t since_turn_ = 0;
};

}  // namespace

std::shared_ptr<Immediate> MakeImmediate(ThreadPool& pool, const Blas* blas, Share& share,
                                         const std::atomic<bool>& cancelled) {
  return std::make_shared<CpuImmediate>(pool, blas, share, cancelled);
}

}  // namespace arrayd::kernels::cpu
