#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>

#include <array>
#include <bit>
#include <variant>

#include "proto/codec/direct.h"
#include "proto/codec/direct_tags.h"

namespace arrayd::codec {
namespace {

namespace action = model::action;
using google::protobuf::internal::WireFormatLite;
using google::protobuf::io::CodedOutputStream;

constexpr int kMaxDirectRank = 8;
constexpr int kMaxFieldBytes = 11;
// An operand has fewer than 8 fields besides its axes, and an operation fewer than 16 of its own.
constexpr int kMaxBytes = kMaxFieldBytes * ((model::kMaxArity + 1) * (2 * kMaxDirectRank + 8) + 16);

class Writer {
 public:
  explicit Writer(uint8_t* start) : next_(start) {}

  void Refuse() { refused_ = true; }
  bool refused() const { return refused_; }
  const uint8_t* end() const { return next_; }

  void Varint(uint64_t value) { next_ = CodedOutputStream::WriteVarint64ToArray(value, next_); }

  void Field(uint8_t tag, uint64_t value) {
    *next_++ = tag;
    Varint(value);
  }

  void FieldUnlessZero(uint8_t tag, uint64_t value) {
    if (value != 0) Field(tag, value);
  }

  void Double(uint8_t tag, double value) {
    *next_++ = tag;
    next_ = CodedOutputStream::WriteLittleEndian64ToArray(std::bit_cast<uint64_t>(value), next_);
  }

  template <class Body>
  void Sized(uint8_t tag, const Body& body) {
    *next_++ = tag;
    uint8_t* const size = next_++;
    body();
    // A longer one needs a second byte for its size.
    if (next_ - size > 128) Refuse();
    *size = static_cast<uint8_t>(next_ - size - 1);
  }

 private:
  uint8_t* next_;
  bool refused_ = false;
};

uint64_t Number(std::optional<model::DType> dtype) {
  return dtype ? static_cast<uint64_t>(*dtype) : 0;
}

void Put(const model::Layout& layout, Writer& out) {
  if (layout.rank() > kMaxDirectRank) return out.Refuse();
  out.Field(VarintTag(v1::Layout::kDtypeFieldNumber), Number(layout.dtype));
  for (const int64_t extent : layout.shape) {
    out.Field(VarintTag(v1::Layout::kShapeFieldNumber), extent);
  }
  for (const int64_t stride : layout.strides) {
    out.Field(VarintTag(v1::Layout::kStridesFieldNumber), WireFormatLite::ZigZagEncode64(stride));
  }
  out.FieldUnlessZero(VarintTag(v1::Layout::kOffsetFieldNumber), layout.offset);
}

void Put(const model::ArrayOperand& array, Writer& out) {
  out.Field(VarintTag(v1::Operand::kHandleFieldNumber), array.handle);
  if (array.layout) {
    out.Sized(SizedTag(v1::Operand::kLayoutFieldNumber), [&] { Put(*array.layout, out); });
  }
}

void Put(const model::Scalar& scalar, Writer& out) {
  if (const auto* real = std::get_if<double>(&scalar.value)) {
    out.Double(DoubleTag(v1::Operand::kFloatValueFieldNumber), *real);
  } else if (const auto* whole = std::get_if<int64_t>(&scalar.value)) {
    out.Field(VarintTag(v1::Operand::kIntValueFieldNumber), WireFormatLite::ZigZagEncode64(*whole));
  } else {
    out.Refuse();
  }
  out.FieldUnlessZero(VarintTag(v1::Operand::kDtypeFieldNumber), Number(scalar.dtype));
}

bool PutAction(const model::Action& action, Writer& out) {
  if (const auto* elementwise = std::get_if<action::Elementwise>(&action)) {
    out.Field(VarintTag(v1::Operation::kElementwiseFieldNumber),
              static_cast<uint64_t>(elementwise->op));
    return true;
  }
  if (const auto* copy = std::get_if<action::Copy>(&action)) {
    out.Sized(SizedTag(v1::Operation::kCopyFieldNumber), [&] {
      out.FieldUnlessZero(VarintTag(v1::Copy::kDtypeFieldNumber), Number(copy->dtype));
      out.Field(VarintTag(v1::Copy::kOrderFieldNumber), static_cast<uint64_t>(copy->order));
    });
    return true;
  }
  return std::holds_alternative<action::Release>(action);
}

}  // namespace

bool EncodeDirectly(const model::Operation& operation, std::string& bytes) {
  if (operation.operands.size() > model::kMaxArity || operation.results.size() > 1 ||
      operation.completion != 0 || operation.pool != 0) {
    return false;
  }
  std::array<uint8_t, kMaxBytes> buffer;
  Writer out(buffer.data());
  if (!PutAction(operation.action, out)) return false;
  out.FieldUnlessZero(VarintTag(v1::Operation::kFillsFieldNumber), operation.fills ? 1 : 0);
  for (const model::Handle result : operation.results) {
    out.Field(VarintTag(v1::Operation::kResultsFieldNumber), result);
  }
  for (const model::Operand& operand : operation.operands) {
    out.Sized(SizedTag(v1::Operation::kOperandsFieldNumber),
              [&] { std::visit([&](const auto& value) { Put(value, out); }, operand); });
  }
  if (operation.out) {
    out.Sized(SizedTag(v1::Operation::kOutFieldNumber), [&] { Put(*operation.out, out); });
  }
  out.FieldUnlessZero(VarintTag(v1::Operation::kStreamFieldNumber), operation.stream);
  if (operation.device) out.Field(VarintTag(v1::Operation::kDeviceFieldNumber), *operation.device);
  if (out.refused()) return false;

  bytes.append(reinterpret_cast<const char*>(buffer.data()), out.end() - buffer.data());
  for (const model::Handle handle : operation.release) AppendRelease(handle, bytes);
  return true;
}

void AppendRelease(model::Handle handle, std::string& bytes) {
  std::array<uint8_t, kMaxFieldBytes> buffer;
  Writer out(buffer.data());
  out.Field(VarintTag(v1::Operation::kReleaseFieldNumber), handle);
  bytes.append(reinterpret_cast<const char*>(buffer.data()), out.end() - buffer.data());
}

}  // namespace arrayd::codec
