#pragma once

#include <array>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "kernels/cpu/loops/loops.h"
#include "proto/ir/verifier.h"

// A user's function as flat code for elements that go through it in step, each in a *lane*. Its
// branches have become arithmetic on masks, which are ordinary bools, and jumps over what no lane
// needs. The interpreter and the assembler both start from it.
namespace arrayd::kernels::cpu::user {

// What code depends on beside the function. Sizes, strides, addresses and scalars are inputs.
struct Form {
  enum class Target : uint8_t { kLoops, kAvx2, kAvx512 };
  // How many elements machine code takes at once.
  enum class Width : uint8_t { kOneElement, kOneVector, kManyVectors };

  Target target = Target::kLoops;
  Width width = Width::kManyVectors;
  // Otherwise it counts only a bound on the steps of any lane.
  bool counts_exactly = false;
  // These have a bit for each parameter: it is the same for all elements; it is whole, real and not
  // empty, its rows are dense, and its other strides are whole numbers of elements.
  uint32_t uniform = 0;
  uint32_t dense = 0;

  auto operator<=>(const Form&) const = default;
};

// A position among LaneCode::values.
using ValueId = int;
inline constexpr ValueId kNoValue = -1;

// What values are held in: bool, or a real number of 4 or 8 bytes. A narrow integer is extended to
// int32, as are the bits of a half, and a complex number is two values.
constexpr model::DType HeldAs(model::DType dtype) {
  if (dtype == model::DType::kBool) return dtype;
  return model::SizeOf(dtype) < 4 ? model::DType::kInt32 : model::RealPart(dtype);
}
// What such a value is a conversion of, in memory.
constexpr model::DType StoredAs(model::DType dtype) {
  return model::IsHalf(dtype) ? model::DType::kUInt16 : model::RealPart(dtype);
}
constexpr bool IsFloat(model::DType dtype) { return model::KindOf(dtype) == model::Kind::kFloat; }
constexpr bool IsSigned(model::DType dtype) { return model::KindOf(dtype) == model::Kind::kSigned; }
constexpr bool IsComparison(model::Op op) {
  return op >= model::Op::kEqual && op <= model::Op::kGreaterEqual;
}
constexpr int BitsIn(model::DType dtype) { return 8 * model::SizeOf(dtype); }
constexpr int PartsOf(model::DType dtype) { return model::RealPart(dtype) == dtype ? 1 : 2; }
// The held bits of a StoredAs dtype. A true bool has all of them set.
uint64_t HeldBits(const std::byte* stored, model::DType dtype);

struct Value {
  enum class Reach : uint8_t {
    kScalar,   // The same in all lanes, and in a general register.
    kShared,   // The same in all lanes.
    kVarying,  // One for each lane.
  };

  bool is_varying() const { return reach == Reach::kVarying; }

  model::DType dtype;
  Reach reach;
  bool is_raw = false;  // Of any dtype, and only ever passed between calls.
};

struct Instruction {
  enum class Kind : uint8_t {
    kInput,  // target = LaneCode::inputs[number].
    kLoad,   // target = the elements of LaneCode::streams[number].
    kMove,   // target = in[0], which has its size but perhaps another reach.
    // `op` in `dtype`, whatever the values' own dtypes of that size. If the target is a kScalar, so
    // are the inputs, and otherwise none is. kGreater of bools serves as "and not".
    kApply,
    kCast,  // From `dtype`. In machine code a float must be within the integer's range.
    // Only for machine code, and of uint64. The product of the inputs' low halves, which are no
    // kScalars, and the high half of the product of two kScalars.
    kLowProduct,
    kHighProduct,
    kCall,  // Of `loop`, in machine code too.
    // target = the `dtype` at the address in[0] + in[1] * number.
    kGather,
    // target = the index in[0], counted from the start of an axis of length in[1]. One out of
    // range is the fault of statement `number` on `axis`, or 0 if it is outside the mask in[2]. In
    // machine code they are kScalars, and there is no mask.
    kIndex,
    kStore,  // LaneCode::streams[number] = in[0].
    // The fault of statement `number`, if in[0] is absent or true in any lane. Machine code may
    // have an in[1], with the bad index on `axis`.
    kFail,
    kTurn,  // Some lane takes as many more steps as LaneCode::inputs[number] says.
    // The rest name a label by `number`.
    kLabel,
    kJump,
    kJumpIfAny,
    kJumpIfNone,
    kLoop,    // A label, and the only kind that is jumped back to.
    kRepeat,  // Jumps back to its kLoop.
    kBegin,   // A kLoop over the elements. Invariants are computed before it.
    kNext,    // Its kRepeat, which is the last instruction.
  };

  bool is_pure() const { return kind <= Kind::kGather; }
  bool names_label() const { return kind >= Kind::kLabel; }

  Kind kind;
  model::Op op = model::Op::kAdd;
  model::DType dtype = model::DType::kBool;
  uint8_t axis = 0;
  ValueId target = kNoValue;
  std::array<ValueId, model::kMaxArity> in = {kNoValue, kNoValue, kNoValue};
  int number = 0;
  // For a kCall: the most microseconds that a block may take.
  int toll = 0;
  bool takes_whole_block = true;  // For a kCall. Otherwise it stops at the end of a vector.
  Loop loop = nullptr;            // For a kMove, kApply, kCast or kCall.
};

// Eight bytes that are the same throughout a call.
struct Input {
  enum class Kind : uint8_t {
    kConstant,
    kArgument,  // The part of a uniform argument that lies `bits` bytes into it.
    kAddress,   // Of a whole array, plus `bits`.
    kExtent,    // On the axis `bits`.
    kStride,    // The same. In elements if the parameter is dense, and otherwise in bytes.
    kMostSteps,
  };

  Kind kind;
  model::DType dtype;  // Of its value.
  int parameter = 0;
  uint64_t bits = 0;

  auto operator<=>(const Input&) const = default;
};

// One part of each element of an argument or a result, which the code sees as a dense array.
struct ElementStream {
  model::DType held() const { return stored == model::DType::kBool ? kHeldBool : HeldAs(stored); }

  static constexpr model::DType kHeldBool = model::DType::kInt32;

  bool is_result;
  int operand;  // A position among the parameters or the results.
  model::DType stored;
  int element_size;
  int offset;
};
inline constexpr int kMostStreams = 2 * (ir::kMaxParameters + ir::kMaxResults);

struct LaneCode {
  std::vector<Value> values;
  std::vector<Instruction> instructions;
  std::vector<Input> inputs;
  std::vector<ElementStream> streams;
  int labels = 0;
};

// Long work calls this every few microseconds, so that its thread can let others have its seat.
using GiveWay = absl::FunctionRef<void()>;

// Nothing if the target is machine code and the code too long for that.
std::optional<LaneCode> Lower(const ir::Verified& function, const Form& form, GiveWay give_way);

}  // namespace arrayd::kernels::cpu::user
