// Instructions that depend on which thread runs them and with whom: shuffles, votes, barriers
// and special registers.

#include "tests/gpusim/garbage.h"
#include "tests/gpusim/ptx/decoder.h"
#include "tests/gpusim/ptx/lanewise.h"

namespace arrayd::gpusim {
namespace {

template <auto kValueOf>
void PerLane(Warp& warp, const Instruction& in, LaneMask lanes) {
  uint64_t* result = warp.Write(in.dst[0]);
  ForEachLane(lanes, [&](int lane) { result[lane] = kValueOf(warp, lane); });
}

LaneMask Peers(const Warp& warp, int lane) { return warp.members[lane] & warp.live; }

enum ShuffleMode : uint8_t { kUp, kDown, kButterfly, kIndexed };

template <ShuffleMode kMode>
void Shuffle(Warp& warp, const Instruction& in, LaneMask lanes) {
  const uint64_t* distances = warp.Read(in.src[2]);
  const uint64_t* controls = warp.Read(in.src[3]);
  ForEachLane(lanes, [&](int lane) {
    const int b = distances[lane] & 31;
    const int segment = controls[lane] >> 8 & 31;
    const int bound = (lane & segment) | (controls[lane] & 31 & ~segment);
    int from = kMode == kUp          ? lane - b
               : kMode == kDown      ? lane + b
               : kMode == kButterfly ? lane ^ b
                                     : (lane & segment) | (b & ~segment);
    const bool in_range = kMode == kUp ? from >= bound : from <= bound;
    if (!in_range) from = lane;
    warp.Write(in.dst[0])[lane] = Peers(warp, lane) & LaneBit(from) ? warp.offered[from] : kGarbage;
    warp.Write(in.dst[1])[lane] = in_range;
  });
}

// The peers of `lane` whose offer, read as T, is `value`.
template <class T>
LaneMask PeersOffering(const Warp& warp, int lane, T value) {
  LaneMask found = 0;
  ForEachLane(Peers(warp, lane), [&](int peer) {
    found |= LaneMask{FromBits<T>(warp.offered[peer]) == value} << peer;
  });
  return found;
}

enum VoteMode : uint8_t { kAll, kAny, kUniform, kBallot };

// The lanes that are resumed together have the same peers.
template <VoteMode kMode>
void Vote(Warp& warp, const Instruction& in, LaneMask lanes) {
  const int leader = std::countr_zero(lanes);
  const LaneMask ayes = PeersOffering(warp, leader, true);
  const bool all = ayes == Peers(warp, leader);
  const LaneMask results[] = {all, ayes != 0, all || ayes == 0, ayes};
  ForEachLane(lanes, [&](int lane) { warp.Write(in.dst[0])[lane] = results[kMode]; });
}

template <class T, bool kNeedsAll>
void Match(Warp& warp, const Instruction& in, LaneMask lanes) {
  ForEachLane(lanes, [&](int lane) {
    const LaneMask same = PeersOffering(warp, lane, FromBits<T>(warp.offered[lane]));
    const bool all = same == Peers(warp, lane);
    warp.Write(in.dst[0])[lane] = all || !kNeedsAll ? same : 0;
    warp.Write(in.dst[1])[lane] = all;
  });
}

void ActiveMask(Warp& warp, const Instruction& in, LaneMask lanes) {
  ForEachLane(lanes, [&](int lane) { warp.Write(in.dst[0])[lane] = lanes; });
}

void EmitCollective(Decoder& d, Handler handler, std::initializer_list<Operand> sources) {
  d.Require("sync");
  const std::vector<Operand> results = d.Destinations(0);
  Instruction& step = d.Emit(handler, results[0], sources);
  step.flow = Flow::kCollective;
  step.dst[1] = results.size() > 1 ? results[1] : kDiscard;
}

void DecodeShuffle(Decoder& d) {
  constexpr Handler kHandlers[] = {Shuffle<kUp>, Shuffle<kDown>, Shuffle<kButterfly>,
                                   Shuffle<kIndexed>};
  d.RequireType(kB32);
  EmitCollective(d, kHandlers[d.RequireOneOf({"up", "down", "bfly", "idx"})],
                 {d.Source(4, kB32), d.Source(1, kB32), d.Source(2, kB32), d.Source(3, kB32)});
}

void DecodeVote(Decoder& d) {
  constexpr Handler kHandlers[] = {Vote<kAll>, Vote<kAny>, Vote<kUniform>, Vote<kBallot>};
  const int mode = d.RequireOneOf({"all", "any", "uni", "ballot"});
  d.RequireType(mode == kBallot ? kB32 : kPred);
  EmitCollective(d, kHandlers[mode], {d.Source(2, kB32), d.Source(1, kPred)});
}

void DecodeMatch(Decoder& d) {
  const bool needs_all = d.RequireOneOf({"any", "all"}) == 1;
  const Type type = d.TakeType();
  const Handler handler = ForWideInteger(type, [&]<class T>(T) -> Handler {
    using Unsigned = std::make_unsigned_t<T>;
    return needs_all ? Match<Unsigned, true> : Match<Unsigned, false>;
  });
  EmitCollective(d, handler, {d.Source(2, kB32), d.Source(1, type)});
}

uint32_t VoteCount(const Warp& warp, int /*lane*/) { return warp.block->released.votes; }
bool AnyVoted(const Warp& warp, int /*lane*/) { return warp.block->released.votes != 0; }
bool AllVoted(const Warp& warp, int /*lane*/) {
  return warp.block->released.votes == warp.block->released.arrived;
}

void DecodeBarrier(Decoder& d) {
  if (d.Take("warp")) {
    d.Require("sync");
    d.Emit({.flow = Flow::kCollective, .src = {d.Source(0, kB32), d.Constant(0)}});
    return;
  }
  enum Kind { kSync, kArrive, kReduce };
  d.Take("cta");
  const int kind = d.RequireOneOf({"sync", "arrive", "red"});
  Instruction barrier{.flow = kind == kArrive ? Flow::kBarrierArrive : Flow::kBarrier,
                      .aligned = d.Is("bar") || d.Take("aligned")};
  size_t first = 0;
  size_t end = d.operand_count();
  if (kind == kReduce) {
    constexpr Handler kHandlers[] = {PerLane<VoteCount>, PerLane<AllVoted>, PerLane<AnyVoted>};
    barrier.run = kHandlers[d.RequireOneOf({"popc", "and", "or"})];
    d.TakeType();
    barrier.dst[0] = d.Destination(first++);
    barrier.src[2] = d.Source(--end, kPred);
  }
  barrier.src[0] = d.Source(first, kB32);
  barrier.src[1] = first + 1 < end ? d.Source(first + 1, kB32) : d.Constant(0);
  d.Emit(barrier);
}

template <int kAxis>
struct Axis {
  static uint32_t Thread(const Warp& warp, int lane) { return warp.ThreadIndex(lane)[kAxis]; }
  static uint32_t Threads(const Warp& warp, int) { return warp.grid->launch.block[kAxis]; }
  static uint32_t Block(const Warp& warp, int) { return warp.block->index[kAxis]; }
  static uint32_t Blocks(const Warp& warp, int) { return warp.grid->launch.grid[kAxis]; }
};

constexpr struct {
  std::string_view name;
  Handler read;
} kSpecialRegisters[] = {
    {"%tid.x", PerLane<Axis<0>::Thread>},
    {"%tid.y", PerLane<Axis<1>::Thread>},
    {"%tid.z", PerLane<Axis<2>::Thread>},
    {"%ntid.x", PerLane<Axis<0>::Threads>},
    {"%ntid.y", PerLane<Axis<1>::Threads>},
    {"%ntid.z", PerLane<Axis<2>::Threads>},
    {"%ctaid.x", PerLane<Axis<0>::Block>},
    {"%ctaid.y", PerLane<Axis<1>::Block>},
    {"%ctaid.z", PerLane<Axis<2>::Block>},
    {"%nctaid.x", PerLane<Axis<0>::Blocks>},
    {"%nctaid.y", PerLane<Axis<1>::Blocks>},
    {"%nctaid.z", PerLane<Axis<2>::Blocks>},
    {"WARP_SZ", PerLane<[](const Warp&, int) { return kWarpSize; }>},
    {"%laneid", PerLane<[](const Warp&, int lane) { return lane; }>},
    {"%warpid", PerLane<[](const Warp& warp, int) { return warp.first_thread / kWarpSize; }>},
    {"%lanemask_eq", PerLane<[](const Warp&, int lane) { return LaneBit(lane); }>},
    {"%lanemask_lt", PerLane<[](const Warp&, int lane) { return ~(kAllLanes << lane); }>},
    {"%lanemask_le", PerLane<[](const Warp&, int lane) { return ~(kAllLanes << lane << 1); }>},
    {"%lanemask_ge", PerLane<[](const Warp&, int lane) { return kAllLanes << lane; }>},
    {"%lanemask_gt", PerLane<[](const Warp&, int lane) { return kAllLanes << lane << 1; }>},
    {"%globaltimer_lo", PerLane<[](const Warp& warp, int) { return warp.grid->clock; }>},
    {"%dynamic_smem_size",
     PerLane<[](const Warp& warp, int) { return warp.grid->launch.dynamic_shared_bytes; }>},
};

}  // namespace

Handler SpecialRegister(std::string_view name) {
  for (const auto& special : kSpecialRegisters) {
    if (special.name == name) return special.read;
  }
  return nullptr;
}

bool DecodeWarpLevel(Decoder& d) {
  if (d.Is("shfl")) {
    DecodeShuffle(d);
  } else if (d.Is("vote")) {
    DecodeVote(d);
  } else if (d.Is("match")) {
    DecodeMatch(d);
  } else if (d.Is("bar") || d.Is("barrier")) {
    DecodeBarrier(d);
  } else if (d.Is("activemask")) {
    d.RequireType(kB32);
    d.Emit(ActiveMask, d.Destination(0), {});
  } else {
    return false;
  }
  return true;
}

}  // namespace arrayd::gpusim
