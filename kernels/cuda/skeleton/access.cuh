#pragma once

#include "kernels/cuda/skeleton/space.cuh"

// Moves packets between operands and registers. A packet is kWidth neighbours along kPacketAxis.
//
// The generated source lists its operands as X(number, type, access) in ARRAYD_INPUTS and
// ARRAYD_OUTPUTS. Operands may alias, so nothing here is `restrict` or read through a read-only
// cache.
namespace arrayd::kernels::cuda {

enum Access {
  kSingle,     // Any strides; kWidth is 1.
  kPacked,     // A packet is contiguous and aligned to its size.
  kBroadcast,  // A packet repeats one element.
  kPosition,   // The offset is the value.
  kStaged,     // Like kSingle, but transposed through shared memory.
};

template <class T>
struct Packet {
  T lanes[kWidth];
};

// A packet's bytes as whole words, which the compiler moves in the fewest accesses.
template <int kBytes>
struct alignas(kBytes < kWidestAccess ? kBytes : kWidestAccess) Words {
  UInt32 words[kBytes / 4];
};
template <>
struct Words<2> {
  UInt16 word;
};
template <>
struct Words<1> {
  UInt8 word;
};

template <class T>
ARRAYD_HD void StorePacked(T* target, const Packet<T>& packet) {
  *reinterpret_cast<Words<sizeof(packet)>*>(target) = BitCast<Words<sizeof(packet)>>(packet);
}

template <int kOperand, class T>
ARRAYD_HD T* AddressOf(const Bindings& bindings, const Place& place) {
  return reinterpret_cast<T*>(bindings.data[kOperand] +
                              Int64(Offset(place.offsets[kOperand])) * Int64(alignof(T)));
}

// Unless kWhole, only the first `live` lanes exist, and at least one does.
template <int kOperand, Access kAccess, bool kWhole, class T>
ARRAYD_HD void LoadPacket(const Bindings& bindings, const Place& place, Count live,
                          Packet<T>& packet) {
  const T* source = AddressOf<kOperand, T>(bindings, place);
  if constexpr (kAccess == kPacked && kWhole) {
    const auto words = *reinterpret_cast<const Words<sizeof(packet)>*>(source);
    packet = BitCast<Packet<T>>(words);
  } else if constexpr (kAccess != kStaged) {
#pragma unroll
    for (int lane = 0; lane < kWidth; ++lane) {
      if constexpr (kAccess == kPosition) {
        const Count stride = bindings.axes[kPacketAxis].strides[kOperand];
        packet.lanes[lane] = Offset(place.offsets[kOperand] + lane * stride);
      } else if (lane == 0 || (kAccess == kPacked && lane < live)) {
        packet.lanes[lane] = source[lane];
      } else {
        packet.lanes[lane] = packet.lanes[0];
      }
    }
  }
}

template <int kOperand, Access kAccess, bool kWhole, class T>
ARRAYD_HD void StorePacket(const Bindings& bindings, const Place& place, Count live,
                           const Packet<T>& packet) {
  T* target = AddressOf<kOperand, T>(bindings, place);
  if constexpr (kAccess == kPacked && kWhole) {
    StorePacked(target, packet);
  } else {
#pragma unroll
    for (int lane = 0; lane < kWidth; ++lane) {
      if (lane == 0 || lane < live) target[lane] = packet.lanes[lane];
    }
  }
}

#define ARRAYD_MEMBER(number, Type, access) Packet<Type> operand##number;
struct Inputs {
  ARRAYD_INPUTS(ARRAYD_MEMBER)
};
struct Outputs {
  ARRAYD_OUTPUTS(ARRAYD_MEMBER)
};

template <bool kWhole>
ARRAYD_HD void LoadAll(const Bindings& bindings, const Place& place, Count live, Inputs& inputs) {
#define ARRAYD_LOAD(number, Type, access) \
  LoadPacket<number, access, kWhole>(bindings, place, live, inputs.operand##number);
  ARRAYD_INPUTS(ARRAYD_LOAD)
}

template <bool kWhole>
ARRAYD_HD void StoreAll(const Bindings& bindings, const Place& place, Count live,
                        const Outputs& outputs){
#define ARRAYD_STORE(number, Type, access) \
  StorePacket<number, access, kWhole>(bindings, place, live, outputs.operand##number);
    ARRAYD_OUTPUTS(ARRAYD_STORE)}

// `live` counts the points from `place` to the end of its row.
ARRAYD_HD void Load(const Bindings& bindings, const Place& place, Count live, Inputs& inputs) {
  if (kWidth == 1 || live >= kWidth) {
    LoadAll<true>(bindings, place, live, inputs);
  } else if constexpr (kWidth > 1) {
    LoadAll<false>(bindings, place, live, inputs);
  }
}

ARRAYD_HD void Store(const Bindings& bindings, const Place& place, Count live,
                     const Outputs& outputs) {
  if (kWidth == 1 || live >= kWidth) {
    StoreAll<true>(bindings, place, live, outputs);
  } else if constexpr (kWidth > 1) {
    StoreAll<false>(bindings, place, live, outputs);
  }
}

template <class T>
ARRAYD_HD T ScalarAt(const Bindings& bindings, int number) {
  const ScalarSlot slot = bindings.scalars[number];
  T value;
  memcpy(&value, &slot, sizeof(T));
  return value;
}

}  // namespace arrayd::kernels::cuda
