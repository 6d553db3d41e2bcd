#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>

#include <bit>
#include <utility>
#include <variant>

#include "proto/codec/direct.h"
#include "proto/codec/direct_tags.h"
#include "proto/codec/signature.h"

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
  std::string_view rest() const { return rest_; }

  // Requires that it is not done.
  uint8_t Byte() {
    const auto byte = static_cast<uint8_t>(rest_.front());
    rest_.remove_prefix(1);
    return byte;
  }

  bool Varint(uint64_t& value) {
    value = 0;
    for (int shift = 0; shift < 64 && !done(); shift += 7) {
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

  bool DType(model::DType& dtype) { return Enum(model::kDTypes.size(), dtype); }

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

// `layout` is new.
bool Get(Reader in, model::Layout& layout) {
  if (in.done() || in.Byte() != VarintTag(v1::Layout::kDtypeFieldNumber) ||
      !in.DType(layout.dtype)) {
    return false;
  }
  while (!in.done()) {
    const uint8_t tag = in.Byte();
    uint64_t value = 0;
    if (!in.Varint(value)) return false;
    if (tag == VarintTag(v1::Layout::kShapeFieldNumber)) {
      layout.shape.push_back(static_cast<int64_t>(value));
    } else if (tag == VarintTag(v1::Layout::kStridesFieldNumber)) {
      layout.strides.push_back(WireFormatLite::ZigZagDecode64(value));
    } else if (tag == VarintTag(v1::Layout::kOffsetFieldNumber)) {
      layout.offset = static_cast<int64_t>(value);
    } else {
      return false;
    }
  }
  return layout.shape.size() == layout.strides.size() &&
         model::CheckShape(layout.shape, layout.dtype).ok();
}

bool Get(Reader in, model::ArrayOperand& array) {
  if (in.done() || in.Byte() != VarintTag(v1::Operand::kHandleFieldNumber) ||
      !in.Varint(array.handle)) {
    return false;
  }
  if (in.done()) return true;
  std::string_view layout;
  return in.Byte() == SizedTag(v1::Operand::kLayoutFieldNumber) && in.Sized(layout) && in.done() &&
         Get(Reader(layout), array.layout.emplace());
}

// `in` is not done.
bool Get(Reader in, model::Scalar& scalar) {
  const uint8_t tag = in.Byte();
  uint64_t whole = 0;
  if (tag == VarintTag(v1::Operand::kIntValueFieldNumber) && in.Varint(whole)) {
    scalar.value = WireFormatLite::ZigZagDecode64(whole);
  } else if (tag != DoubleTag(v1::Operand::kFloatValueFieldNumber) ||
             !in.Double(scalar.value.emplace<double>())) {
    return false;
  }
  return in.done() || (in.Byte() == VarintTag(v1::Operand::kDtypeFieldNumber) &&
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
  while (!in.done()) {
    const uint8_t tag = in.Byte();
    const bool known = tag == VarintTag(v1::Copy::kDtypeFieldNumber)
                           ? in.DType(copy.dtype.emplace())
                           : tag == VarintTag(v1::Copy::kOrderFieldNumber) &&
                                 in.Enum(static_cast<uint64_t>(model::Order::kAny), copy.order);
    if (!known) return false;
  }
  return true;
}

// Protobuf would merge a message that comes twice, so that is refused.
bool GetField(Reader& in, model::Operation& operation) {
  std::string_view bytes;
  uint64_t number = 0;
  switch (in.Byte()) {
    case VarintTag(v1::Operation::kResultsFieldNumber):
      return in.Element(operation.results);
    case VarintTag(v1::Operation::kReleaseFieldNumber):
      return in.Element(operation.release);
    case SizedTag(v1::Operation::kOperandsFieldNumber):
      return in.Sized(bytes) && AddOperand(bytes, operation);
    case SizedTag(v1::Operation::kOutFieldNumber):
      return !operation.out && in.Sized(bytes) && Get(Reader(bytes), operation.out.emplace());
    case VarintTag(v1::Operation::kStreamFieldNumber):
      return in.Varint(operation.stream);
    case VarintTag(v1::Operation::kFillsFieldNumber):
      if (!in.Varint(number)) return false;
      operation.fills = number != 0;
      return true;
    case VarintTag(v1::Operation::kDeviceFieldNumber):
      if (!in.Varint(number)) return false;
      operation.device = static_cast<uint32_t>(number);
      return true;
    case VarintTag(v1::Operation::kElementwiseFieldNumber):
      return in.Enum(model::kOps.size(), operation.action.emplace<action::Elementwise>().op);
    case SizedTag(v1::Operation::kCopyFieldNumber):
      return std::holds_alternative<action::Release>(operation.action) && in.Sized(bytes) &&
             Get(Reader(bytes), operation.action.emplace<action::Copy>());
    default:
      return false;
  }
}

// Parts a request that is just one batch into its operations and its other fields.
bool SplitBatch(Reader request, std::vector<std::string_view>& operations, std::string& others) {
  std::string_view bytes;
  if (request.done() || request.Byte() != SizedTag(v1::SessionRequest::kBatchFieldNumber) ||
      !request.Sized(bytes) || !request.done()) {
    return false;
  }
  for (Reader in(bytes); !in.done();) {
    const std::string_view field = in.rest();
    uint64_t number = 0;
    switch (in.Byte()) {
      case SizedTag(v1::Batch::kOperationsFieldNumber):
        if (!in.Sized(operations.emplace_back())) return false;
        continue;
      case SizedTag(v1::Batch::kFinishedTransfersFieldNumber):
        if (!in.Sized(bytes)) return false;
        break;
      case VarintTag(v1::Batch::kSequenceFieldNumber):
      case VarintTag(v1::Batch::kAcknowledgeFieldNumber):
      case VarintTag(v1::Batch::kReceivedFieldNumber):
        if (!in.Varint(number)) return false;
        break;
      default:
        return false;
    }
    others += field.substr(0, field.size() - in.rest().size());
  }
  return true;
}

}  // namespace

bool DecodeDirectly(std::string_view bytes, model::Operation& operation) {
  operation.action.emplace<action::Release>();
  operation.operands.clear();
  operation.out.reset();
  operation.results.clear();
  operation.release.clear();
  operation.stream = operation.completion = operation.pool = 0;
  operation.device.reset();
  operation.fills = false;
  for (Reader in(bytes); !in.done();) {
    if (!GetField(in, operation)) return false;
  }
  return CheckSignature(operation).ok();
}

bool ParseAroundOperations(std::string_view bytes, v1::SessionRequest& request,
                           std::vector<std::string_view>& operations) {
  if (std::string others; SplitBatch(Reader(bytes), operations, others)) {
    return request.mutable_batch()->ParseFromString(others);
  }
  operations.clear();
  return request.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()));
}

}  // namespace arrayd::codec
