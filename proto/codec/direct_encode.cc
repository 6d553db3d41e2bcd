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

constexpr int kMaxFieldBytes = 11;
// An operand has fewer than 8 fields besides its axes, and an action is no longer than an operand.
constexpr int kMaxOperandBytes = kMaxFieldBytes * (2 * model::kMaxRank + 8);
constexpr int kMaxBytes = (model::kMaxArity + 3) * kMaxOperandBytes;
// With up to this many axes, a message is shorter than 128 bytes.
constexpr size_t kShortRank = 4;
// Larger uploads take the generated code, whose cost is then small beside their own.
constexpr size_t kMaxUploadBytes = 8 << 10;

class Writer {
 public:
  explicit Writer(uint8_t* start) : next_(start) {}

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

  // A long message has its size in two bytes. Its last `appended` bytes are left to the caller.
  template <class Body>
  void Sized(uint16_t tag, bool is_long, const Body& body, size_t appended = 0) {
    Varint(tag);
    uint8_t* const size = next_;
    const uint8_t* const start = next_ += is_long ? 2 : 1;
    body();
    const size_t bytes = next_ - start + appended;
    size[0] = static_cast<uint8_t>(is_long ? bytes | 0x80 : bytes);
    if (is_long) size[1] = static_cast<uint8_t>(bytes >> 7);
  }
  void Empty(uint16_t tag) {
    Sized(tag, false, [] {});
  }

 private:
  uint8_t* next_;
};

uint64_t Number(std::optional<model::DType> dtype) {
  return dtype ? static_cast<uint64_t>(*dtype) : 0;
}

void Put(const model::Layout& layout, Writer& out) {
  out.Field(VarintTag(v1::Layout::kDtypeFieldNumber), Number(layout.dtype));
  for (const int64_t extent : layout.shape) {
    out.Field(VarintTag(v1::Layout::kShapeFieldNumber), extent);
  }
  for (const int64_t stride : layout.strides) {
    out.Field(VarintTag(v1::Layout::kStridesFieldNumber), WireFormatLite::ZigZagEncode64(stride));
  }
  out.FieldUnlessZero(VarintTag(v1::Layout::kOffsetFieldNumber), layout.offset);
}

void Put(const model::Scalar& scalar, Writer& out) {
  using Wire = v1::Operand;
  if (const auto* real = std::get_if<double>(&scalar.value)) {
    out.Double(DoubleTag(Wire::kFloatValueFieldNumber), *real);
  } else if (const auto* whole = std::get_if<int64_t>(&scalar.value)) {
    out.Field(VarintTag(Wire::kIntValueFieldNumber), WireFormatLite::ZigZagEncode64(*whole));
  } else if (const auto* natural = std::get_if<uint64_t>(&scalar.value)) {
    out.Field(VarintTag(Wire::kUintValueFieldNumber), *natural);
  } else if (const auto* truth = std::get_if<bool>(&scalar.value)) {
    out.Field(VarintTag(Wire::kBoolValueFieldNumber), *truth ? 1 : 0);
  } else {
    const auto& number = std::get<std::complex<double>>(scalar.value);
    out.Sized(SizedTag(Wire::kComplexValueFieldNumber), false, [&] {
      out.Double(DoubleTag(v1::Complex::kRealFieldNumber), number.real());
      out.Double(DoubleTag(v1::Complex::kImagFieldNumber), number.imag());
    });
  }
  out.FieldUnlessZero(VarintTag(Wire::kDtypeFieldNumber), Number(scalar.dtype));
}

void Put(uint8_t tag, const model::BorrowedOperand& operand, Writer& out) {
  const bool is_long = operand.layout != nullptr && operand.layout->shape.size() > kShortRank;
  out.Sized(tag, is_long, [&] {
    if (operand.scalar != nullptr) return Put(*operand.scalar, out);
    out.Field(VarintTag(v1::Operand::kHandleFieldNumber), operand.handle);
    if (operand.layout == nullptr) return;
    out.Sized(SizedTag(v1::Operand::kLayoutFieldNumber), is_long,
              [&] { Put(*operand.layout, out); });
  });
}

void Put(uint8_t tag, const model::ArraySpec& array, Writer& out) {
  out.Sized(tag, true, [&] {
    out.Field(VarintTag(v1::ArraySpec::kDtypeFieldNumber), Number(array.dtype));
    for (const int64_t extent : array.shape) {
      out.Field(VarintTag(v1::ArraySpec::kShapeFieldNumber), extent);
    }
    out.Field(VarintTag(v1::ArraySpec::kOrderFieldNumber), static_cast<uint64_t>(array.order));
  });
}

void Put(const action::Reduce& reduce, Writer& out) {
  out.Field(VarintTag(v1::Reduce::kOpFieldNumber), static_cast<uint64_t>(reduce.op));
  if (reduce.axes) {
    out.Sized(SizedTag(v1::Reduce::kAxesFieldNumber), true, [&] {
      for (const int64_t axis : *reduce.axes) {
        out.Field(VarintTag(v1::Axes::kAxesFieldNumber), WireFormatLite::ZigZagEncode64(axis));
      }
    });
  }
  out.FieldUnlessZero(VarintTag(v1::Reduce::kKeepdimsFieldNumber), reduce.keepdims ? 1 : 0);
  out.FieldUnlessZero(VarintTag(v1::Reduce::kDtypeFieldNumber), Number(reduce.dtype));
  out.Double(DoubleTag(v1::Reduce::kDdofFieldNumber), reduce.ddof);
}

// The actions that most programs send less often. An upload's data must follow it.
[[gnu::noinline]] bool PutRarerAction(const model::Action& any, Writer& out) {
  using Wire = v1::Operation;
  const auto fits = [](const model::Dims& dims) { return dims.size() <= model::kMaxRank; };
  if (const auto* download = std::get_if<action::Download>(&any)) {
    out.Sized(LongSizedTag(Wire::kDownloadFieldNumber), false, [&] {
      out.Field(VarintTag(v1::Download::kOrderFieldNumber), static_cast<uint64_t>(download->order));
      out.FieldUnlessZero(VarintTag(v1::Download::kPeekFieldNumber), download->peek ? 1 : 0);
    });
    return download->transfer == 0;
  }
  if (const auto* reduce = std::get_if<action::Reduce>(&any)) {
    if (reduce->axes && !fits(*reduce->axes)) return false;
    out.Sized(SizedTag(Wire::kReduceFieldNumber), true, [&] { Put(*reduce, out); });
  } else if (const auto* fill = std::get_if<action::Fill>(&any)) {
    if (!fits(fill->array.shape)) return false;
    out.Sized(LongSizedTag(Wire::kFillFieldNumber), true,
              [&] { Put(SizedTag(v1::Fill::kArrayFieldNumber), fill->array, out); });
  } else if (const auto* range = std::get_if<action::Range>(&any)) {
    out.Sized(LongSizedTag(Wire::kRangeFieldNumber), false, [&] {
      out.Field(VarintTag(v1::Range::kDtypeFieldNumber), Number(range->dtype));
      out.Field(VarintTag(v1::Range::kCountFieldNumber), range->count);
    });
  } else if (const auto* upload = std::get_if<action::Upload>(&any)) {
    const size_t bytes = upload->data.size();
    if (!fits(upload->array.shape) || upload->transfer != 0 || bytes > kMaxUploadBytes)
      return false;
    const auto body = [&] {
      Put(SizedTag(v1::Upload::kArrayFieldNumber), upload->array, out);
      out.Field(SizedTag(v1::Upload::kDataFieldNumber), bytes);
    };
    out.Sized(LongSizedTag(Wire::kUploadFieldNumber), true, body, bytes);
  } else if (const auto* wait = std::get_if<action::Wait>(&any)) {
    out.Empty(LongSizedTag(Wire::kWaitFieldNumber));
    return !wait->writes_only;
  } else if (std::holds_alternative<action::Take>(any)) {
    out.Empty(LongSizedTag(Wire::kTakeFieldNumber));
  } else if (std::holds_alternative<action::Put>(any)) {
    out.Empty(LongSizedTag(Wire::kPutFieldNumber));
  } else {
    return std::holds_alternative<action::Release>(any);
  }
  return true;
}

bool PutAction(const model::Action& any, Writer& out) {
  if (const auto* elementwise = std::get_if<action::Elementwise>(&any)) {
    out.Field(VarintTag(v1::Operation::kElementwiseFieldNumber),
              static_cast<uint64_t>(elementwise->op));
  } else if (const auto* copy = std::get_if<action::Copy>(&any)) {
    out.Sized(SizedTag(v1::Operation::kCopyFieldNumber), false, [&] {
      out.FieldUnlessZero(VarintTag(v1::Copy::kDtypeFieldNumber), Number(copy->dtype));
      if (copy->order == model::Order::kKeep) return;
      out.Field(VarintTag(v1::Copy::kOrderFieldNumber), static_cast<uint64_t>(copy->order));
    });
  } else if (std::holds_alternative<action::Matmul>(any)) {
    out.Empty(LongSizedTag(v1::Operation::kMatmulFieldNumber));
  } else {
    // A copy, so that the position stays in a register on the common paths.
    Writer rest = out;
    const bool written = PutRarerAction(any, rest);
    out = rest;
    return written;
  }
  return true;
}

}  // namespace

[[gnu::flatten]] bool EncodeDirectly(const model::BorrowedOperation& operation,
                                     std::string& bytes) {
  using Wire = v1::Operation;
  std::array<uint8_t, kMaxBytes> buffer;
  Writer out(buffer.data());
  out.FieldUnlessZero(VarintTag(Wire::kResultsFieldNumber), operation.result);
  for (const model::BorrowedOperand& operand : operation.operands) {
    Put(SizedTag(Wire::kOperandsFieldNumber), operand, out);
  }
  if (operation.out != nullptr) Put(SizedTag(Wire::kOutFieldNumber), *operation.out, out);
  out.FieldUnlessZero(VarintTag(Wire::kFillsFieldNumber), operation.fills ? 1 : 0);
  out.FieldUnlessZero(VarintTag(Wire::kStreamFieldNumber), operation.stream);
  out.FieldUnlessZero(VarintTag(Wire::kCompletionFieldNumber), operation.completion);
  if (operation.device) out.Field(VarintTag(Wire::kDeviceFieldNumber), *operation.device);
  if (!PutAction(operation.action, out)) return false;

  bytes.append(reinterpret_cast<const char*>(buffer.data()), out.end() - buffer.data());
  if (const auto* upload = std::get_if<action::Upload>(&operation.action)) bytes += upload->data;
  return true;
}

bool EncodeDirectly(const model::Operation& operation, std::string& bytes) {
  if (operation.operands.size() > model::kMaxArity || operation.results.size() > 1 ||
      operation.pool != 0) {
    return false;
  }
  std::array<model::BorrowedOperand, model::kMaxArity> operands;
  for (size_t i = 0; i < operation.operands.size(); ++i) {
    const auto* array = std::get_if<model::ArrayOperand>(&operation.operands[i]);
    if (array != nullptr) operands[i] = Borrow(*array);
    operands[i].scalar = std::get_if<model::Scalar>(&operation.operands[i]);
  }
  const model::BorrowedOperand out =
      operation.out ? Borrow(*operation.out) : model::BorrowedOperand{};
  const model::BorrowedOperation borrowed{operation.action,
                                          std::span(operands).first(operation.operands.size()),
                                          operation.out ? &out : nullptr,
                                          operation.results.empty() ? 0 : operation.results[0],
                                          operation.stream,
                                          operation.completion,
                                          operation.device,
                                          operation.fills};
  if (!EncodeDirectly(borrowed, bytes)) return false;
  for (const model::Handle handle : operation.release) AppendRelease(handle, bytes);
  if (operation.site != 0) AppendSite(operation.site, bytes);
  return true;
}

void AppendRelease(model::Handle handle, std::string& bytes) {
  std::array<uint8_t, kMaxFieldBytes> buffer;
  Writer out(buffer.data());
  out.Field(VarintTag(v1::Operation::kReleaseFieldNumber), handle);
  bytes.append(reinterpret_cast<const char*>(buffer.data()), out.end() - buffer.data());
}

void AppendSite(uint32_t site, std::string& bytes) {
  bytes.push_back(VarintTag(v1::Operation::kSiteFieldNumber));
  for (; site >= 0x80; site >>= 7) bytes.push_back(static_cast<char>(site | 0x80));
  bytes.push_back(static_cast<char>(site));
}

}  // namespace arrayd::codec
