#include <complex>
#include <variant>

#include "proto/codec/codec.h"
#include "proto/codec/layout.h"
#include "proto/codec/routines.h"

namespace arrayd::codec {
namespace {

namespace action = model::action;

v1::DType ToWire(std::optional<model::DType> dtype) {
  return dtype ? static_cast<v1::DType>(*dtype) : v1::DTYPE_UNSPECIFIED;
}
v1::Order ToWire(model::Order order) { return static_cast<v1::Order>(order); }

template <class Numbers, class Field>
void Append(const Numbers& numbers, Field* field) {
  if (!numbers.empty()) field->Add(numbers.begin(), numbers.end());
}

void Put(const model::ArraySpec& array, v1::ArraySpec& wire) {
  wire.set_dtype(ToWire(array.dtype));
  Append(array.shape, wire.mutable_shape());
  wire.set_order(ToWire(array.order));
}

void Put(bool value, v1::Operand& wire) { wire.set_bool_value(value); }
void Put(int64_t value, v1::Operand& wire) { wire.set_int_value(value); }
void Put(uint64_t value, v1::Operand& wire) { wire.set_uint_value(value); }
void Put(double value, v1::Operand& wire) { wire.set_float_value(value); }
void Put(std::complex<double> value, v1::Operand& wire) {
  wire.mutable_complex_value()->set_real(value.real());
  wire.mutable_complex_value()->set_imag(value.imag());
}

void Put(const model::Scalar& scalar, v1::Operand& wire) {
  std::visit([&](auto value) { Put(value, wire); }, scalar.value);
  wire.set_dtype(ToWire(scalar.dtype));
}

void Put(const model::ArrayOperand& array, v1::Operand& wire) {
  wire.set_handle(array.handle);
  if (array.layout) EncodeLayout(*array.layout, *wire.mutable_layout());
}

void Put(int64_t at, v1::Subscript::Index& wire) { wire.set_at(at); }
void Put(model::NewAxis, v1::Subscript::Index& wire) { wire.mutable_new_axis(); }
void Put(model::Ellipsis, v1::Subscript::Index& wire) { wire.mutable_ellipsis(); }
void Put(const model::Slice& slice, v1::Subscript::Index& wire) {
  v1::Subscript::Slice& bounds = *wire.mutable_slice();
  if (slice.start) bounds.set_start(*slice.start);
  if (slice.stop) bounds.set_stop(*slice.stop);
  if (slice.step != 1) bounds.set_step(slice.step);
}

void Put(action::Release, v1::Operation&) {}

void Put(action::Elementwise elementwise, v1::Operation& wire) {
  wire.set_elementwise(static_cast<v1::Op>(elementwise.op));
}

void Put(const action::Copy& copy, v1::Operation& wire) {
  wire.mutable_copy()->set_dtype(ToWire(copy.dtype));
  wire.mutable_copy()->set_order(ToWire(copy.order));
}

void Put(const action::Reduce& reduce, v1::Operation& wire) {
  v1::Reduce& fields = *wire.mutable_reduce();
  fields.set_op(static_cast<v1::ReduceOp>(reduce.op));
  if (reduce.axes) Append(*reduce.axes, fields.mutable_axes()->mutable_axes());
  fields.set_keepdims(reduce.keepdims);
  fields.set_dtype(ToWire(reduce.dtype));
  fields.set_ddof(reduce.ddof);
}

void Put(const action::Fill& fill, v1::Operation& wire) {
  Put(fill.array, *wire.mutable_fill()->mutable_array());
}

void Put(const action::Range& range, v1::Operation& wire) {
  wire.mutable_range()->set_dtype(ToWire(range.dtype));
  wire.mutable_range()->set_count(range.count);
}

void Put(const action::Reshape& reshape, v1::Operation& wire) {
  Append(reshape.shape, wire.mutable_reshape()->mutable_shape());
  wire.mutable_reshape()->set_order(ToWire(reshape.order));
}

void Put(const action::Transpose& transpose, v1::Operation& wire) {
  v1::Transpose& fields = *wire.mutable_transpose();
  if (transpose.axes) Append(*transpose.axes, fields.mutable_axes()->mutable_axes());
}

void Put(const action::Subscript& subscript, v1::Operation& wire) {
  v1::Subscript& fields = *wire.mutable_slice();
  for (const model::Index& index : subscript.indices) {
    std::visit([&](const auto& item) { Put(item, *fields.add_indices()); }, index);
  }
}

void Put(const action::Upload& upload, v1::Operation& wire) {
  v1::Upload& fields = *wire.mutable_upload();
  Put(upload.array, *fields.mutable_array());
  if (!upload.data.empty()) fields.mutable_data()->assign(upload.data);
  fields.set_transfer(upload.transfer);
}

void Put(const action::Download& download, v1::Operation& wire) {
  wire.mutable_download()->set_order(ToWire(download.order));
  wire.mutable_download()->set_transfer(download.transfer);
  wire.mutable_download()->set_peek(download.peek);
}

void Put(action::Wait wait, v1::Operation& wire) {
  wire.mutable_wait()->set_writes_only(wait.writes_only);
}
void Put(action::OpenStream, v1::Operation& wire) { wire.mutable_open_stream(); }
void Put(action::RecordEvent, v1::Operation& wire) { wire.mutable_record_event(); }
void Put(action::Stats, v1::Operation& wire) { wire.mutable_stats(); }
void Put(action::Take, v1::Operation& wire) { wire.mutable_take(); }
void Put(action::Put, v1::Operation& wire) { wire.mutable_put(); }
void Put(action::Combine combine, v1::Operation& wire) {
  wire.mutable_combine()->set_op(static_cast<v1::Op>(combine.op));
}
void Put(action::Map map, v1::Operation& wire) { wire.mutable_map()->set_transfer(map.transfer); }
void Put(action::Address, v1::Operation& wire) { wire.mutable_address(); }
void Put(action::CallKernel call, v1::Operation& wire) {
  wire.mutable_call_kernel()->mutable_function()->assign(call.function);
}
void Put(action::Profile profile, v1::Operation& wire) {
  wire.mutable_profile()->set_command(static_cast<v1::Profile::Command>(profile.command));
}

template <model::IsRoutine Routine>
void Put(const Routine& routine, v1::Operation& wire) {
  auto* message = v1::Operation::GetReflection()->MutableMessage(&wire, ActionField<Routine>());
  ForEachField(routine, [&]<class Value>(const auto* field, const Value& value) {
    const auto& reflection = *message->GetReflection();
    if constexpr (std::is_same_v<Value, bool>) {
      reflection.SetBool(message, field, value);
    } else if constexpr (std::is_same_v<Value, int64_t>) {
      reflection.SetInt64(message, field, value);
    } else if constexpr (std::is_same_v<Value, model::Dims>) {
      for (const int64_t number : value) reflection.AddInt64(message, field, number);
    } else if constexpr (std::is_enum_v<Value>) {
      reflection.SetEnumValue(message, field, static_cast<int>(value));
    } else {
      reflection.SetEnumValue(message, field, ToWire(value));
    }
  });
}

void Put(const action::OpenPool& pool, v1::Operation& wire) {
  wire.mutable_open_pool()->set_name(pool.name);
  if (pool.limit_bytes) wire.mutable_open_pool()->set_limit_bytes(*pool.limit_bytes);
}

void Put(const action::Publish& publish, v1::Operation& wire) {
  v1::Publish& fields = *wire.mutable_publish();
  fields.set_name(publish.name);
  if (publish.persist) fields.set_persist(*publish.persist);
  fields.set_sets_readers(publish.sets_readers);
  fields.set_sets_writers(publish.sets_writers);
  fields.mutable_readers()->Add(publish.sharing.readers.begin(), publish.sharing.readers.end());
  fields.mutable_writers()->Add(publish.sharing.writers.begin(), publish.sharing.writers.end());
}

void Put(const action::Attach& attach, v1::Operation& wire) {
  v1::Attach& fields = *wire.mutable_attach();
  fields.set_name(attach.name);
  fields.set_owner(attach.owner);
  fields.set_read_only(attach.read_only);
  fields.set_identity(attach.identity);
}

void Put(const action::Unpublish& unpublish, v1::Operation& wire) {
  wire.mutable_unpublish()->set_name(unpublish.name);
}

void Put(const action::ListNames& list, v1::Operation& wire) {
  wire.mutable_list_names()->set_after_owner(list.after_owner);
  wire.mutable_list_names()->set_after_name(list.after_name);
}

void Put(action::AwaitEvent await, v1::Operation& wire) {
  wire.mutable_await_event()->set_event(await.event);
}

void Put(action::Elapsed elapsed, v1::Operation& wire) {
  wire.mutable_elapsed()->set_start(elapsed.start);
  wire.mutable_elapsed()->set_end(elapsed.end);
}

}  // namespace

void EncodeLayout(const model::Layout& layout, v1::Layout& wire) {
  wire.set_dtype(ToWire(layout.dtype));
  Append(layout.shape, wire.mutable_shape());
  Append(layout.strides, wire.mutable_strides());
  wire.set_offset(layout.offset);
}

void Encode(const model::Operation& operation, v1::Operation& wire) {
  std::visit([&](const auto& action) { Put(action, wire); }, operation.action);
  for (const model::Operand& operand : operation.operands) {
    std::visit([&](const auto& value) { Put(value, *wire.add_operands()); }, operand);
  }
  if (operation.out) Put(*operation.out, *wire.mutable_out());
  Append(operation.results, wire.mutable_results());
  Append(operation.release, wire.mutable_release());
  wire.set_stream(operation.stream);
  wire.set_completion(operation.completion);
  wire.set_pool(operation.pool);
  wire.set_fills(operation.fills);
  wire.set_site(operation.site);
  if (operation.device) wire.set_device(*operation.device);
}

}  // namespace arrayd::codec
