#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>

#include <bit>
#include <utility>
#include <variant>

#include "proto/codec/direct.h"
#include "proto/codec/direct_tags.h"
#include "proto/codec/signature.h"
#include "proto/model/infer.h"
#include "proto/model/protocol.h"

namespace arrayd::codec {
namespace {

namespace action = model::action;
using google::protobuf::internal::WireFormatLite;
using google::protobuf::io::CodedInputStream;

// Takes values from the front of a message. Each method returns false if the bytes run out.
class Reader {
 public:
  explicit Reader(std::string_view bytes) : rest_(bytes) {}

  bool done() const { return rest_.empty(); }

  // Requires that it is not done.
  uint8_t Byte() {
    const auto byte = static_cast<uint8_t>(rest_.front());
    rest_.remove_prefix(1);
    return byte;
  }

  bool Varint(uint64_t& value) {
    if (done()) return false;
    value = Byte();
    if (value < 0x80) return true;
    value &= 0x7f;
    for (int shift = 7; shift < 64 && !done(); shift += 7) {
      const uint64_t byte = Byte();
      value |= (byte & 0x7f) << shift;
      if (byte < 0x80) return true;
    }
    return false;
  }

  bool Double(double& value) {
    if (rest_.size() < sizeof(value)) return false;
    uint64_t bits = 0;
    CodedInputStream::ReadLittleEndian64FromArray(reinterpret_cast<const uint8_t*>(rest_.data()),
                                                  &bits);
    value = std::bit_cast<double>(bits);
    rest_.remove_prefix(sizeof(value));
    return true;
  }

  bool Sized(std::string_view& bytes) {
    uint64_t size = 0;
    if (!Varint(size) || size > rest_.size()) return false;
    bytes = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return true;
  }

  // The model's enums run from 1 to `last`, with the wire's numbers.
  template <class T>
  bool Enum(uint64_t last, T& value) {
    uint64_t number = 0;
    if (!Varint(number) || number == 0 || number > last) return false;
    value = static_cast<T>(number);
    return true;
  }

  bool Order(model::Order last, model::Order& order) {
    return Enum(static_cast<uint64_t>(last), order);
  }
  bool DType(model::DType& dtype) { return Enum(model::kDTypes.size(), dtype); }

  // Takes the next byte if it is `tag`.
  bool Has(uint8_t tag) {
    if (done() || static_cast<uint8_t>(rest_.front()) != tag) return false;
    rest_.remove_prefix(1);
    return true;
  }

  bool Flag(bool& flag) {
    uint64_t number = 0;
    if (!Varint(number)) return false;
    flag = number != 0;
    return true;
  }

  bool Signed(int64_t& value) {
    uint64_t number = 0;
    if (!Varint(number)) return false;
    value = WireFormatLite::ZigZagDecode64(number);
    return true;
  }

  template <class Numbers>
  bool Element(Numbers& numbers) {
    uint64_t value = 0;
    if (!Varint(value)) return false;
    numbers.push_back(static_cast<Numbers::value_type>(value));
    return true;
  }

 private:
  std::string_view rest_;
};

// These fill in new objects. Within a message, they take the fields only in the encoder's order.

bool Get(Reader in, model::Layout& layout) {
  if (!in.Has(VarintTag(v1::Layout::kDtypeFieldNumber)) || !in.DType(layout.dtype)) return false;
  while (in.Has(VarintTag(v1::Layout::kShapeFieldNumber))) {
    if (!in.Element(layout.shape)) return false;
  }
  while (in.Has(VarintTag(v1::Layout::kStridesFieldNumber))) {
    if (!in.Signed(layout.strides.emplace_back())) return false;
  }
  uint64_t offset = 0;
  if (in.Has(VarintTag(v1::Layout::kOffsetFieldNumber)) && !in.Varint(offset)) return false;
  layout.offset = static_cast<int64_t>(offset);
  return in.done() && layout.shape.size() == layout.strides.size() &&
         (layout.shape.empty() || model::CheckShape(layout.shape, layout.dtype).ok());
}

bool Get(Reader in, model::ArrayOperand& array) {
  if (!in.Has(VarintTag(v1::Operand::kHandleFieldNumber)) || !in.Varint(array.handle)) return false;
  if (in.done()) return true;
  std::string_view layout;
  return in.Has(SizedTag(v1::Operand::kLayoutFieldNumber)) && in.Sized(layout) && in.done() &&
         Get(Reader(layout), array.layout.emplace());
}

bool Get(Reader in, std::complex<double>& number) {
  double real = 0;
  double imag = 0;
  const bool whole = in.Has(DoubleTag(v1::Complex::kRealFieldNumber)) && in.Double(real) &&
                     in.Has(DoubleTag(v1::Complex::kImagFieldNumber)) && in.Double(imag);
  number = {real, imag};
  return whole && in.done();
}

// `in` is not done.
bool GetValue(Reader& in, decltype(model::Scalar::value)& value) {
  std::string_view bytes;
  switch (in.Byte()) {
    case DoubleTag(v1::Operand::kFloatValueFieldNumber):
      return in.Double(value.emplace<double>());
    case VarintTag(v1::Operand::kIntValueFieldNumber):
      return in.Signed(value.emplace<int64_t>());
    case VarintTag(v1::Operand::kUintValueFieldNumber):
      return in.Varint(value.emplace<uint64_t>());
    case VarintTag(v1::Operand::kBoolValueFieldNumber):
      return in.Flag(value.emplace<bool>());
    case SizedTag(v1::Operand::kComplexValueFieldNumber):
      return in.Sized(bytes) && Get(Reader(bytes), value.emplace<std::complex<double>>());
    default:
      return false;
  }
}

bool Get(Reader in, model::Scalar& scalar) {
  if (!GetValue(in, scalar.value)) return false;
  return in.done() || (in.Has(VarintTag(v1::Operand::kDtypeFieldNumber)) &&
                       in.DType(scalar.dtype.emplace()) && in.done());
}

bool AddOperand(std::string_view bytes, model::Operation& operation) {
  if (bytes.empty() || operation.operands.size() == model::kMaxArity) return false;
  if (Reader(bytes).Byte() == VarintTag(v1::Operand::kHandleFieldNumber)) {
    return Get(Reader(bytes), std::get<model::ArrayOperand>(operation.operands.emplace_back()));
  }
  model::Operand& operand = operation.operands.emplace_back(std::in_place_type<model::Scalar>);
  return Get(Reader(bytes), std::get<model::Scalar>(operand));
}

bool Get(Reader in, action::Copy& copy) {
  if (in.Has(VarintTag(v1::Copy::kDtypeFieldNumber)) && !in.DType(copy.dtype.emplace()))
    return false;
  return in.done() || (in.Has(VarintTag(v1::Copy::kOrderFieldNumber)) &&
                       in.Order(model::Order::kAny, copy.order) && in.done());
}

bool Get(Reader in, action::Reduce& reduce) {
  if (!in.Has(VarintTag(v1::Reduce::kOpFieldNumber)) ||
      !in.Enum(model::kReduceOpNames.size(), reduce.op)) {
    return false;
  }
  if (std::string_view bytes; in.Has(SizedTag(v1::Reduce::kAxesFieldNumber))) {
    if (!in.Sized(bytes)) return false;
    reduce.axes.emplace();
    for (Reader axes(bytes); !axes.done();) {
      if (!axes.Has(VarintTag(v1::Axes::kAxesFieldNumber)) ||
          !axes.Signed(reduce.axes->emplace_back()))
        return false;
    }
  }
  return (!in.Has(VarintTag(v1::Reduce::kKeepdimsFieldNumber)) || in.Flag(reduce.keepdims)) &&
         (!in.Has(VarintTag(v1::Reduce::kDtypeFieldNumber)) || in.DType(reduce.dtype.emplace())) &&
         in.Has(DoubleTag(v1::Reduce::kDdofFieldNumber)) && in.Double(reduce.ddof) && in.done();
}

bool GetSpec(Reader& outer, uint8_t tag, model::ArraySpec& array) {
  std::string_view bytes;
  if (!outer.Has(tag) || !outer.Sized(bytes)) return false;
  Reader in(bytes);
  if (!in.Has(VarintTag(v1::ArraySpec::kDtypeFieldNumber)) || !in.DType(array.dtype)) return false;
  while (in.Has(VarintTag(v1::ArraySpec::kShapeFieldNumber))) {
    if (!in.Element(array.shape)) return false;
  }
  return in.Has(VarintTag(v1::ArraySpec::kOrderFieldNumber)) &&
         in.Order(model::Order::kFortran, array.order) && in.done() &&
         model::CheckShape(array.shape, array.dtype).ok();
}

bool Get(Reader in, action::Range& range) {
  uint64_t count = 0;
  const bool whole = in.Has(VarintTag(v1::Range::kDtypeFieldNumber)) && in.DType(range.dtype) &&
                     in.Has(VarintTag(v1::Range::kCountFieldNumber)) && in.Varint(count);
  range.count = static_cast<int64_t>(count);
  return whole && in.done() && model::CheckRange(range).ok();
}

bool Get(Reader in, action::Upload& upload) {
  return GetSpec(in, SizedTag(v1::Upload::kArrayFieldNumber), upload.array) &&
         in.Has(SizedTag(v1::Upload::kDataFieldNumber)) && in.Sized(upload.data) && in.done() &&
         std::ssize(upload.data) <= model::kMaxInlineBytes &&
         std::ssize(upload.data) == model::Layout{upload.array.dtype, upload.array.shape}.bytes();
}

bool Get(Reader in, action::Download& download) {
  return in.Has(VarintTag(v1::Download::kOrderFieldNumber)) &&
         in.Order(model::Order::kFortran, download.order) &&
         (!in.Has(VarintTag(v1::Download::kPeekFieldNumber)) || in.Flag(download.peek)) &&
         in.done();
}

// For the actions that are messages.
[[gnu::noinline]] bool GetAction(int tag, Reader in, model::Action& any) {
  using Wire = v1::Operation;
  switch (tag) {
    case SizedTag(Wire::kCopyFieldNumber):
      return Get(in, any.emplace<action::Copy>());
    case SizedTag(Wire::kReduceFieldNumber):
      return Get(in, any.emplace<action::Reduce>());
    case LongSizedTag(Wire::kFillFieldNumber):
      return GetSpec(in, SizedTag(v1::Fill::kArrayFieldNumber),
                     any.emplace<action::Fill>().array) &&
             in.done();
    case LongSizedTag(Wire::kRangeFieldNumber):
      return Get(in, any.emplace<action::Range>());
    case LongSizedTag(Wire::kUploadFieldNumber):
      return Get(in, any.emplace<action::Upload>());
    case LongSizedTag(Wire::kDownloadFieldNumber):
      return Get(in, any.emplace<action::Download>());
    case LongSizedTag(Wire::kMatmulFieldNumber):
      any.emplace<action::Matmul>();
      return in.done();
    case LongSizedTag(Wire::kTakeFieldNumber):
      any.emplace<action::Take>();
      return in.done();
    case LongSizedTag(Wire::kPutFieldNumber):
      any.emplace<action::Put>();
      return in.done();
    case LongSizedTag(Wire::kWaitFieldNumber):
      any.emplace<action::Wait>();
      return in.done();
    default:
      return false;
  }
}

// Protobuf would merge a message that comes twice, so that is refused.
bool GetField(Reader& in, model::Operation& operation, bool& has_action) {
  using Wire = v1::Operation;
  std::string_view bytes;
  uint64_t number = 0;
  switch (int tag = in.Byte()) {
    case VarintTag(Wire::kResultsFieldNumber):
      return in.Element(operation.results);
    case VarintTag(Wire::kReleaseFieldNumber):
      return in.Element(operation.release);
    case SizedTag(Wire::kOperandsFieldNumber):
      return in.Sized(bytes) && AddOperand(bytes, operation);
    case SizedTag(Wire::kOutFieldNumber):
      return !operation.out && in.Sized(bytes) && Get(Reader(bytes), operation.out.emplace());
    case VarintTag(Wire::kStreamFieldNumber):
      return in.Varint(operation.stream);
    case VarintTag(Wire::kCompletionFieldNumber):
      return in.Varint(operation.completion);
    case VarintTag(Wire::kFillsFieldNumber):
      return in.Flag(operation.fills);
    case VarintTag(Wire::kSiteFieldNumber):
      if (!in.Varint(number)) return false;
      operation.site = static_cast<uint32_t>(number);
      return true;
    case VarintTag(Wire::kDeviceFieldNumber):
      if (!in.Varint(number)) return false;
      operation.device = static_cast<uint32_t>(number);
      return true;
    case VarintTag(Wire::kElementwiseFieldNumber):
      return !std::exchange(has_action, true) &&
             in.Enum(model::kOps.size(), operation.action.emplace<action::Elementwise>().op);
    default:
      if (tag >= 0x80) {
        if (in.done()) return false;
        tag += (in.Byte() - 1) * 0x80;
        if (tag < 0x80) return false;
      }
      return !std::exchange(has_action, true) && in.Sized(bytes) &&
             GetAction(tag, Reader(bytes), operation.action);
  }
}

}  // namespace

[[gnu::flatten]] bool DecodeDirectly(std::string_view bytes, model::Operation& operation) {
  operation.operands.clear();
  operation.out.reset();
  operation.results.clear();
  operation.release.clear();
  operation.stream = operation.completion = operation.pool = 0;
  operation.device.reset();
  operation.fills = false;
  operation.site = 0;
  bool has_action = false;
  for (Reader in(bytes); !in.done();) {
    if (!GetField(in, operation, has_action)) return false;
  }
  if (!has_action) operation.action.emplace<action::Release>();
  return CheckSignature(operation).ok();
}

}  // namespace arrayd::codec
