#include <fmt/core.h>
#include <google/protobuf/reflection.h>

#include <complex>
#include <utility>

#include "proto/codec/codec.h"
#include "proto/codec/layout.h"
#include "proto/codec/routines.h"
#include "proto/codec/signature.h"
#include "proto/model/error.h"
#include "proto/model/infer.h"
#include "proto/model/naming.h"
#include "proto/model/protocol.h"

namespace arrayd::codec {
namespace {

namespace action = model::action;
using model::Order;

[[gnu::cold]] absl::Status Refusal(std::string_view message) {
  return model::Error(model::ErrorKind::kValue, message);
}

[[gnu::cold]] absl::Status BadEnum(std::string_view type, int number, int last) {
  if (number == 0) return Refusal(fmt::format("the {} is required, but unspecified", type));
  return Refusal(fmt::format("unknown {} {}: the known values are 1 to {}", type, number, last));
}

// The model's enums run from 1 to `last`, with the wire's numbers.
template <class Enum>
absl::Status GetEnum(std::string_view type, int number, int last, Enum& value) {
  if (number < 1 || number > last) return BadEnum(type, number, last);
  value = static_cast<Enum>(number);
  return absl::OkStatus();
}

absl::Status Get(v1::DType wire, model::DType& dtype) {
  return GetEnum("dtype", wire, model::kDTypes.size(), dtype);
}

absl::Status Get(v1::DType wire, std::optional<model::DType>& dtype) {
  return wire == v1::DTYPE_UNSPECIFIED ? absl::OkStatus() : Get(wire, dtype.emplace());
}

// Leaves the field's default in `order` if the wire has none.
absl::Status Get(v1::Order wire, Order& order) {
  if (wire == v1::ORDER_UNSPECIFIED) return absl::OkStatus();
  return GetEnum("order", wire, static_cast<int>(Order::kAny), order);
}

absl::Status GetCOrFortran(v1::Order wire, Order& order) {
  ARRAYD_RETURN_IF_ERROR(Get(wire, order));
  if (order == Order::kC || order == Order::kFortran) return absl::OkStatus();
  return Refusal(fmt::format("the order must be C or FORTRAN, not {}", v1::Order_Name(wire)));
}

template <class Field, class Numbers>
void Assign(const Field& field, Numbers& numbers) {
  numbers.assign(field.data(), field.data() + field.size());
}

absl::Status Get(const v1::ArraySpec& wire, model::ArraySpec& array) {
  ARRAYD_RETURN_IF_ERROR(Get(wire.dtype(), array.dtype));
  ARRAYD_RETURN_IF_ERROR(GetCOrFortran(wire.order(), array.order));
  Assign(wire.shape(), array.shape);
  return model::CheckShape(array.shape, array.dtype);
}

absl::Status Get(const v1::Layout& wire, model::Layout& layout) {
  ARRAYD_RETURN_IF_ERROR(Get(wire.dtype(), layout.dtype));
  if (wire.strides_size() != wire.shape_size()) {
    return Refusal(fmt::format("a layout has {} extents but {} strides: each extent needs one",
                               wire.shape_size(), wire.strides_size()));
  }
  Assign(wire.shape(), layout.shape);
  Assign(wire.strides(), layout.strides);
  layout.offset = wire.offset();
  return model::CheckShape(layout.shape, layout.dtype);
}

absl::Status Get(const v1::Operand& wire, model::ArrayOperand& array) {
  if (!wire.has_handle()) return Refusal("must be an array's handle");
  if (wire.dtype() != v1::DTYPE_UNSPECIFIED) {
    return Refusal("a dtype goes with a scalar; an array takes one from a layout");
  }
  array.handle = wire.handle();
  return wire.has_layout() ? Get(wire.layout(), array.layout.emplace()) : absl::OkStatus();
}

absl::Status Get(const v1::Operand& wire, model::Scalar& scalar) {
  switch (wire.value_case()) {
    case v1::Operand::kBoolValue:
      scalar.value = wire.bool_value();
      break;
    case v1::Operand::kIntValue:
      scalar.value = wire.int_value();
      break;
    case v1::Operand::kUintValue:
      scalar.value = wire.uint_value();
      break;
    case v1::Operand::kFloatValue:
      scalar.value = wire.float_value();
      break;
    case v1::Operand::kComplexValue:
      scalar.value = std::complex(wire.complex_value().real(), wire.complex_value().imag());
      break;
    default:
      return Refusal("has neither a handle nor a scalar of a known kind");
  }
  if (wire.has_layout()) return Refusal("a layout goes with a handle, not with a scalar");
  return Get(wire.dtype(), scalar.dtype);
}

absl::Status GetOperands(const v1::Operation& wire, model::Operation& operation) {
  for (const v1::Operand& operand : wire.operands()) {
    model::Operand& slot = operation.operands.emplace_back();
    const absl::Status status = operand.has_handle()
                                    ? Get(operand, std::get<model::ArrayOperand>(slot))
                                    : Get(operand, slot.emplace<model::Scalar>());
    if (!status.ok()) {
      return model::InContext(fmt::format("operand {}", operation.operands.size() - 1), status);
    }
  }
  if (!wire.has_out()) return absl::OkStatus();
  return model::InContext("out", Get(wire.out(), operation.out.emplace()));
}

absl::Status Get(const v1::Copy& wire, action::Copy& copy) {
  ARRAYD_RETURN_IF_ERROR(Get(wire.dtype(), copy.dtype));
  return Get(wire.order(), copy.order);
}

absl::Status Get(const v1::Reduce& wire, action::Reduce& reduce) {
  if (wire.has_axes()) Assign(wire.axes().axes(), reduce.axes.emplace());
  reduce.keepdims = wire.keepdims();
  reduce.ddof = wire.ddof();
  return Get(wire.dtype(), reduce.dtype);
}

absl::Status Get(const v1::Range& wire, action::Range& range) {
  ARRAYD_RETURN_IF_ERROR(Get(wire.dtype(), range.dtype));
  range.count = wire.count();
  return model::CheckRange(range);
}

absl::Status Get(const v1::Reshape& wire, action::Reshape& reshape) {
  Assign(wire.shape(), reshape.shape);
  if (wire.order() == v1::ORDER_KEEP) {
    return Refusal("the order must be C, FORTRAN or ANY, not ORDER_KEEP");
  }
  return Get(wire.order(), reshape.order);
}

model::Slice ToSlice(const v1::Subscript::Slice& wire) {
  model::Slice slice;
  if (wire.has_start()) slice.start = wire.start();
  if (wire.has_stop()) slice.stop = wire.stop();
  if (wire.has_step()) slice.step = wire.step();
  return slice;
}

absl::Status Get(const v1::Subscript& wire, action::Subscript& subscript) {
  for (const v1::Subscript::Index& index : wire.indices()) {
    if (index.has_at()) {
      subscript.indices.emplace_back(index.at());
    } else if (index.has_slice()) {
      subscript.indices.emplace_back(ToSlice(index.slice()));
    } else if (index.has_new_axis()) {
      subscript.indices.emplace_back(model::NewAxis{});
    } else if (index.has_ellipsis()) {
      subscript.indices.emplace_back(model::Ellipsis{});
    } else {
      return Refusal(fmt::format("index {} is not an integer, a slice, a new axis or an ellipsis",
                                 subscript.indices.size()));
    }
  }
  return absl::OkStatus();
}

absl::Status Get(const v1::Upload& wire, action::Upload& upload) {
  upload.data = wire.data();
  upload.transfer = wire.transfer();
  ARRAYD_RETURN_IF_ERROR(Get(wire.array(), upload.array));
  const int64_t sent = std::ssize(upload.data);
  if (upload.transfer != 0) {
    if (sent == 0) return absl::OkStatus();
    return Refusal(fmt::format("has both {} bytes of data and transfer {}: it takes one of them",
                               sent, upload.transfer));
  }
  const model::ArraySpec& array = upload.array;
  const int64_t bytes = model::Layout{array.dtype, array.shape}.bytes();
  if (bytes > model::kMaxInlineBytes) {
    return Refusal(fmt::format("{} bytes are over the inline limit of {}: use a transfer", bytes,
                               model::kMaxInlineBytes));
  }
  if (sent == bytes) return absl::OkStatus();
  return Refusal(fmt::format("{}{} takes {} bytes, but the data has {}", model::Name(array.dtype),
                             model::ToString(array.shape), bytes, sent));
}

// Sets `action` to the wire's routine, which is one of the alternatives from `kIndex` on.
template <size_t kIndex = 0>
absl::Status GetRoutine(const v1::Operation& wire, model::Action& action) {
  using Routine = std::variant_alternative_t<kIndex, model::Action>;
  if constexpr (model::IsRoutine<Routine>) {
    if (ActionField<Routine>()->number() == wire.action_case()) {
      const auto& message =
          v1::Operation::GetReflection()->GetMessage(wire, ActionField<Routine>());
      absl::Status status;
      ForEachField(action.emplace<Routine>(), [&]<class Value>(const auto* field, Value& value) {
        const auto& reflection = *message.GetReflection();
        if constexpr (std::is_same_v<Value, bool>) {
          value = reflection.GetBool(message, field);
        } else if constexpr (std::is_same_v<Value, int64_t>) {
          value = reflection.GetInt64(message, field);
        } else if constexpr (std::is_same_v<Value, model::Dims>) {
          const auto numbers = reflection.template GetRepeatedFieldRef<int64_t>(message, field);
          for (int i = 0; i < numbers.size(); ++i) value.push_back(numbers.Get(i));
        } else if constexpr (requires { Routine::LastOf(value); }) {
          status.Update(GetEnum(field->name(), reflection.GetEnumValue(message, field),
                                static_cast<int>(Routine::LastOf(value)), value));
        } else if constexpr (std::is_same_v<Value, model::Op>) {
          status.Update(GetEnum("elementwise op", reflection.GetEnumValue(message, field),
                                model::kOps.size(), value));
        } else if constexpr (std::is_same_v<Value, model::ReduceOp>) {
          status.Update(GetEnum("reduce op", reflection.GetEnumValue(message, field),
                                model::kReduceOpNames.size(), value));
        } else if constexpr (std::is_same_v<Value, action::Factorize::Kind>) {
          status.Update(GetEnum("kind", reflection.GetEnumValue(message, field),
                                static_cast<int>(action::Factorize::kLastKind), value));
        } else {
          status.Update(
              Get(static_cast<v1::DType>(reflection.GetEnumValue(message, field)), value));
        }
      });
      return status;
    }
  }
  if constexpr (kIndex + 1 < std::variant_size_v<model::Action>) {
    return GetRoutine<kIndex + 1>(wire, action);
  }
  return Refusal("the model lacks this action");
}

absl::Status Get(const v1::OpenPool& wire, action::OpenPool& pool) {
  pool.name = wire.name();
  if (wire.has_limit_bytes()) pool.limit_bytes = wire.limit_bytes();
  return model::CheckPool(pool);
}

absl::Status Get(const v1::Publish& wire, action::Publish& publish) {
  publish.name = wire.name();
  if (wire.has_persist()) publish.persist = wire.persist();
  publish.sets_readers = wire.sets_readers();
  publish.sets_writers = wire.sets_writers();
  publish.sharing = {{wire.readers().begin(), wire.readers().end()},
                     {wire.writers().begin(), wire.writers().end()}};
  return model::CheckNames(publish);
}

absl::Status Get(const v1::Attach& wire, action::Attach& attach) {
  attach = {wire.name(), wire.owner(), wire.read_only(), wire.identity()};
  return model::CheckNames(attach);
}

absl::Status Get(const v1::Unpublish& wire, action::Unpublish& unpublish) {
  unpublish.name = wire.name();
  return model::CheckNames(unpublish);
}

// Sets `action` to the wire's, or fails if that is not one that this build knows.
absl::Status Identify(const v1::Operation& wire, model::Action& action) {
  if (wire.has_elementwise()) {
    model::Op op{};
    ARRAYD_RETURN_IF_ERROR(GetEnum("elementwise op", wire.elementwise(), model::kOps.size(), op));
    action = action::Elementwise{op};
  } else if (wire.has_reduce()) {
    model::ReduceOp op{};
    ARRAYD_RETURN_IF_ERROR(
        GetEnum("reduce op", wire.reduce().op(), model::kReduceOpNames.size(), op));
    action = action::Reduce{op};
  } else if (wire.action_case() == v1::Operation::ACTION_NOT_SET) {
    // A later version's action arrives as an unknown field, and must not pass for a release.
    const auto& unknown = v1::Operation::GetReflection()->GetUnknownFields(wire);
    if (unknown.empty()) return absl::OkStatus();
    return model::Error(
        model::ErrorKind::kValue, absl::StatusCode::kUnimplemented,
        fmt::format("unknown action (field {}): the daemon is older than the client",
                    unknown.field(0).number()));
  }
  return absl::OkStatus();
}

// Requires that Identify has passed.
absl::Status GetAction(const v1::Operation& wire, model::Action& action) {
  switch (wire.action_case()) {
    case v1::Operation::ACTION_NOT_SET:
    case v1::Operation::kElementwise:
      break;
    case v1::Operation::kCopy:
      return Get(wire.copy(), action.emplace<action::Copy>());
    case v1::Operation::kReduce:
      return Get(wire.reduce(), std::get<action::Reduce>(action));
    case v1::Operation::kFill:
      return Get(wire.fill().array(), action.emplace<action::Fill>().array);
    case v1::Operation::kRange:
      return Get(wire.range(), action.emplace<action::Range>());
    case v1::Operation::kReshape:
      return Get(wire.reshape(), action.emplace<action::Reshape>());
    case v1::Operation::kTranspose:
      if (auto& axes = action.emplace<action::Transpose>().axes; wire.transpose().has_axes()) {
        Assign(wire.transpose().axes().axes(), axes.emplace());
      }
      break;
    case v1::Operation::kSlice:
      return Get(wire.slice(), action.emplace<action::Subscript>());
    case v1::Operation::kUpload:
      return Get(wire.upload(), action.emplace<action::Upload>());
    case v1::Operation::kDownload: {
      action::Download& download = action.emplace<action::Download>();
      download.transfer = wire.download().transfer();
      download.peek = wire.download().peek();
      if (download.peek && download.transfer != 0) return Refusal("a peek takes no transfer");
      return GetCOrFortran(wire.download().order(), download.order);
    }
    case v1::Operation::kWait:
      action = action::Wait{wire.wait().writes_only()};
      break;
    case v1::Operation::kOpenStream:
      action = action::OpenStream{};
      break;
    case v1::Operation::kRecordEvent:
      action = action::RecordEvent{};
      break;
    case v1::Operation::kAwaitEvent:
      action = action::AwaitEvent{wire.await_event().event()};
      break;
    case v1::Operation::kElapsed:
      action = action::Elapsed{wire.elapsed().start(), wire.elapsed().end()};
      break;
    case v1::Operation::kStats:
      action = action::Stats{};
      break;
    case v1::Operation::kOpenPool:
      return Get(wire.open_pool(), action.emplace<action::OpenPool>());
    case v1::Operation::kTake:
      action = action::Take{};
      break;
    case v1::Operation::kPut:
      action = action::Put{};
      break;
    case v1::Operation::kCombine:
      return GetEnum("elementwise op", wire.combine().op(), model::kOps.size(),
                     action.emplace<action::Combine>().op);
    case v1::Operation::kMap:
      action = action::Map{wire.map().transfer()};
      break;
    case v1::Operation::kAddress:
      action = action::Address{};
      break;
    case v1::Operation::kPublish:
      return Get(wire.publish(), action.emplace<action::Publish>());
    case v1::Operation::kAttach:
      return Get(wire.attach(), action.emplace<action::Attach>());
    case v1::Operation::kUnpublish:
      return Get(wire.unpublish(), action.emplace<action::Unpublish>());
    case v1::Operation::kListNames:
      action = action::ListNames{wire.list_names().after_owner(), wire.list_names().after_name()};
      break;
    case v1::Operation::kCallKernel:
      action = action::CallKernel{wire.call_kernel().function()};
      break;
    case v1::Operation::kProfile:
      return GetEnum("command", wire.profile().command(), v1::Profile::Command_MAX,
                     action.emplace<action::Profile>().command);
    default:
      return GetRoutine(wire, action);
  }
  return absl::OkStatus();
}

absl::Status GetBody(const v1::Operation& wire, model::Operation& operation) {
  ARRAYD_RETURN_IF_ERROR(GetAction(wire, operation.action));
  ARRAYD_RETURN_IF_ERROR(GetOperands(wire, operation));
  return CheckSignature(operation);
}

}  // namespace

absl::Status DecodeLayout(const v1::Layout& wire, model::Layout& layout) {
  return Get(wire, layout);
}

absl::Status Decode(const v1::Operation& wire, model::Operation& operation) {
  Assign(wire.results(), operation.results);
  Assign(wire.release(), operation.release);
  operation.stream = wire.stream();
  operation.completion = wire.completion();
  operation.pool = wire.pool();
  operation.fills = wire.fills();
  operation.site = wire.site();
  operation.device = wire.has_device() ? std::optional(wire.device()) : std::nullopt;
  operation.action = action::Release{};
  operation.operands.clear();
  operation.out.reset();

  ARRAYD_RETURN_IF_ERROR(Identify(wire, operation.action));
  const absl::Status status = GetBody(wire, operation);
  return status.ok() ? status : model::InContext(model::Name(operation.action), status);
}

}  // namespace arrayd::codec
