// Loads, stores, atomics and fences. Memory is sequentially consistent, so ordering and cache
// modifiers are accepted and change nothing but who runs next.

#include <algorithm>
#include <cstring>

#include "tests/gpusim/ptx/decoder.h"
#include "tests/gpusim/ptx/float_formats.h"
#include "tests/gpusim/ptx/lanewise.h"
#include "tests/gpusim/ptx/memory_access.h"

namespace arrayd::gpusim {
namespace {

template <class T>
T Get(const std::byte* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <class T>
void Put(std::byte* to, T value) {
  std::memcpy(to, &value, sizeof value);
}

template <class T>
void Load(Warp& warp, const Instruction& in, LaneMask lanes) {
  // A kernel parameter named directly is the same for every lane.
  const bool is_uniform =
      in.space == Space::kParam && in.src[0].is_constant && lanes == kAllLanes &&
      warp.Read(in.src[0])[0] >> kWindowShift <= warp.grid->launch.program->parameter_count;
  const LanePointers from =
      Locate(warp, in, is_uniform ? 1 : lanes, sizeof(T) * in.elements, Direction::kLoad);
  for (int i = 0; i < in.elements; ++i) {
    uint64_t* to = warp.Write(in.dst[i]);
    if (is_uniform) {
      std::fill_n(to, kWarpSize, ToBits(Get<T>(from[0] + i * sizeof(T))));
    } else {
      ForEachLane(lanes, [&](int lane) { to[lane] = ToBits(Get<T>(from[lane] + i * sizeof(T))); });
    }
  }
}

// Which of several lanes gets to an address first or last is undefined, so it varies.
template <class Visit>
void ForEachLaneFromAnywhere(Warp& warp, LaneMask lanes, Visit visit) {
  const int first = warp.grid->random.Below(kWarpSize);
  ForEachLane(std::rotr(lanes, first), [&](int i) { visit((first + i) % kWarpSize); });
}

template <class T>
void Store(Warp& warp, const Instruction& in, LaneMask lanes) {
  const LanePointers to = Locate(warp, in, lanes, sizeof(T) * in.elements, Direction::kStore);
  for (int i = 0; i < in.elements; ++i) {
    const uint64_t* from = warp.Read(in.src[1 + i]);
    ForEachLaneFromAnywhere(warp, lanes,
                            [&](int lane) { Put<T>(to[lane] + i * sizeof(T), from[lane]); });
  }
}

// In the order of the modifiers in DecodeAtomic.
enum class Update : uint8_t {
  kAdd,
  kMin,
  kMax,
  kAnd,
  kOr,
  kXor,
  kExchange,
  kSwapIfEqual,
  kInc,
  kDec
};

template <class T>
T Updated(Update update, T old, T b, T c) {
  switch (update) {
    case Update::kAdd:
      return ToBits(old) + ToBits(b);
    case Update::kMin:
      return std::min(old, b);
    case Update::kMax:
      return std::max(old, b);
    case Update::kAnd:
      return old & b;
    case Update::kOr:
      return old | b;
    case Update::kXor:
      return old ^ b;
    case Update::kExchange:
      return b;
    case Update::kSwapIfEqual:
      return old == b ? c : old;
    case Update::kInc:
      return old >= b ? 0 : ToBits(old) + 1;
    case Update::kDec:
      return old == 0 || old > b ? b : ToBits(old) - 1;
  }
  return old;
}

// atom.add.f32 flushes subnormals in global memory but not in shared memory.
float FlushedSum(Update /*update*/, float old, float b, float /*c*/) {
  return Canonical(Flush(Flush(old) + Flush(b)));
}

template <class T>
T FloatSum(Update /*update*/, T old, T b, T /*c*/) {
  return Canonical(old + b);
}

template <class T>
T HalfSums(Update /*update*/, T old, T b, T /*c*/) {
  T sums = 0;
  for (uint32_t shift = 0; shift < kBitsOf<T>; shift += 16) {
    sums |= T{DoubleToHalf(HalfToDouble(old >> shift) + HalfToDouble(b >> shift))} << shift;
  }
  return sums;
}

template <class T, T (*kUpdated)(Update, T, T, T)>
void Atomic(Warp& warp, const Instruction& in, LaneMask lanes) {
  const LanePointers at = Locate(warp, in, lanes, sizeof(T), Direction::kBoth);
  const auto update = static_cast<Update>(warp.Read(in.src[3])[0]);
  ForEachLaneFromAnywhere(warp, lanes, [&](int lane) {
    const T old = Get<T>(at[lane]);
    Put(at[lane], kUpdated(update, old, FromBits<T>(warp.Read(in.src[1])[lane]),
                           FromBits<T>(warp.Read(in.src[2])[lane])));
    warp.Write(in.dst[0])[lane] = ToBits(old);
  });
}

void Nothing(Warp& /*warp*/, const Instruction& /*in*/, LaneMask /*lanes*/) {}

// Returns whether the access is one that threads communicate through.
bool TakeOrdering(Decoder& d) {
  d.TakeOneOf({"cta", "gpu", "sys"});
  return !d.Take("weak") &&
         d.TakeOneOf({"volatile", "relaxed", "acquire", "release", "acq_rel"}) != Decoder::kAbsent;
}

void DecodeLoadOrStore(Decoder& d) {
  const bool stores = d.Is("st");
  Type type = d.TakeType();
  const Space space = d.TakeSpace();
  if (stores && space == Space::kConst) Reject("constant memory is read-only");
  Instruction access = d.Access(stores ? 0 : 1, space);
  access.elements = 1 << (1 + d.TakeOneOf({"v2", "v4"}));
  if (access.elements * type.bits > 128) Reject("wider than 16 bytes");
  if (TakeOrdering(d)) access.flow = Flow::kPoll;
  d.TakeOneOf({"L1::evict_normal", "L1::evict_unchanged", "L1::evict_first", "L1::evict_last",
               "L1::no_allocate"});
  if (stores) {
    d.TakeOneOf({"wb", "cg", "cs", "wt"});
  } else {
    d.TakeOneOf({"ca", "cg", "cs", "lu", "cv"});
    d.TakeOneOf({"L2::64B", "L2::128B"});
    if (space == Space::kGlobal) d.Take("nc");
  }

  const std::vector<Operand> data = stores ? d.Sources(1, type) : d.Destinations(0);
  if (data.size() != access.elements) Reject("the vector has the wrong length");
  std::copy(data.begin(), data.end(), stores ? access.src + 1 : access.dst);
  if (type.kind != Type::kSigned) type.kind = Type::kBits;
  access.run = ForStoredInteger(type, [&]<class T>(T) -> Handler {
    return stores ? Store<std::make_unsigned_t<T>> : Load<T>;
  });
  if (access.run == nullptr) Reject("not defined for this type");
  d.Emit(access);
}

Handler AtomicHandler(Decoder& d, Type type, Space space, Update update) {
  if (type.IsInteger()) {
    if (type.bits == 16 && update != Update::kSwapIfEqual) return nullptr;
    return ForInteger(type, []<class T>(T) -> Handler { return Atomic<T, Updated<T>>; });
  }
  if (update != Update::kAdd || type == kPred) return nullptr;
  if (type == kF64) return Atomic<double, FloatSum<double>>;
  if (type == kF32) {
    return space == Space::kShared ? Atomic<float, FloatSum<float>> : Atomic<float, FlushedSum>;
  }
  d.Require("noftz");
  return type == kF16 ? Atomic<uint16_t, HalfSums<uint16_t>> : Atomic<uint32_t, HalfSums<uint32_t>>;
}

void DecodeAtomic(Decoder& d) {
  const int address = d.Is("atom") ? 1 : 0;
  const Type type = d.TakeType();
  const auto update = static_cast<Update>(
      d.RequireOneOf({"add", "min", "max", "and", "or", "xor", "exch", "cas", "inc", "dec"}));
  TakeOrdering(d);
  Instruction access = d.Access(address, d.TakeSpace());
  access.flow = Flow::kPoll;
  access.dst[0] = d.Is("atom") ? d.Destination(0) : kDiscard;
  access.src[1] = d.Source(address + 1, type);
  access.src[2] = update == Update::kSwapIfEqual ? d.Source(address + 2, type) : access.src[1];
  access.src[3] = d.Constant(static_cast<uint64_t>(update));
  access.run = AtomicHandler(d, type, access.space, update);
  if (access.run == nullptr) Reject("not defined for this type");
  d.Emit(access);
}

}  // namespace

bool DecodeMemory(Decoder& d) {
  if (d.Is("ld") || d.Is("ldu") || d.Is("st")) {
    DecodeLoadOrStore(d);
  } else if (d.Is("atom") || d.Is("red")) {
    DecodeAtomic(d);
  } else if (d.Is("membar")) {
    d.RequireOneOf({"cta", "gl", "sys"});
    d.Emit({.run = Nothing, .flow = Flow::kPoll});
  } else if (d.Is("fence")) {
    d.TakeOneOf({"sc", "acq_rel", "acquire", "release"});
    d.RequireOneOf({"cta", "gpu", "sys"});
    d.Emit({.run = Nothing, .flow = Flow::kPoll});
  } else if (d.Is("nanosleep")) {
    d.Source(0, d.TakeType());
    d.Emit({.run = Nothing, .flow = Flow::kPoll});
  } else if (d.Is("prefetch")) {
    d.RequireOneOf({"L1", "L2"});
    d.Access(0, d.TakeSpace());
  } else {
    return false;
  }
  return true;
}

}  // namespace arrayd::gpusim
