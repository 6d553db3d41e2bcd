#include "proto/codec/envelope.h"

#include <google/protobuf/io/coded_stream.h>

#include "proto/codec/direct_tags.h"

namespace arrayd::codec {
namespace {

using google::protobuf::io::CodedOutputStream;

constexpr uint8_t kBatch = SizedTag(v1::SessionRequest::kBatchFieldNumber);
constexpr uint8_t kSequence = VarintTag(v1::Batch::kSequenceFieldNumber);
constexpr uint8_t kAcknowledge = VarintTag(v1::Batch::kAcknowledgeFieldNumber);
constexpr uint8_t kReceived = VarintTag(v1::Batch::kReceivedFieldNumber);
constexpr uint8_t kFinishedTransfer = VarintTag(v1::Batch::kFinishedTransfersFieldNumber);
constexpr uint8_t kOperation = SizedTag(v1::Batch::kOperationsFieldNumber);

constexpr uint8_t kProgress = SizedTag(v1::SessionResponse::kProgressFieldNumber);
constexpr uint8_t kAcknowledged = VarintTag(v1::Progress::kAcknowledgedFieldNumber);
constexpr uint8_t kNumber = VarintTag(v1::Progress::kNumberFieldNumber);
constexpr uint8_t kCompletion = SizedTag(v1::Progress::kCompletionsFieldNumber);
constexpr uint8_t kId = VarintTag(v1::Completion::kIdFieldNumber);
constexpr uint8_t kData = SizedTag(v1::Completion::kDataFieldNumber);

size_t FieldBytesUnlessZero(uint64_t value) {
  return value == 0 ? 0 : 1 + CodedOutputStream::VarintSize64(value);
}

// Takes the field with that tag from the front of `rest`, if it is there. Its value, or its size,
// must be a varint of at most `kMostBytes`.
template <size_t kMostBytes = 9>
bool Take(std::string_view& rest, uint8_t tag, uint64_t& value) {
  if (rest.empty() || static_cast<uint8_t>(rest[0]) != tag) return false;
  uint64_t number = 0;
  for (size_t at = 1; at < rest.size() && at <= kMostBytes; ++at) {
    const uint64_t byte = static_cast<uint8_t>(rest[at]);
    number |= (byte & 0x7f) << (7 * (at - 1));
    if (byte >= 0x80) continue;
    rest.remove_prefix(at + 1);
    value = number;
    return true;
  }
  return false;
}

bool TakeSize(std::string_view& rest, uint8_t tag, uint64_t& size) {
  return Take<4>(rest, tag, size);
}

// Steps into a sized field that is all of the rest.
bool Enter(std::string_view& rest, uint8_t tag) {
  uint64_t size = 0;
  return TakeSize(rest, tag, size) && size == rest.size();
}

bool SplitBatch(std::string_view rest, v1::SessionRequest& request,
                std::vector<std::string_view>& operations) {
  if (!Enter(rest, kBatch)) return false;
  v1::Batch& batch = *request.mutable_batch();
  batch.Clear();
  for (uint64_t value = 0; !rest.empty();) {
    if (TakeSize(rest, kOperation, value)) {
      if (value > rest.size()) return false;
      operations.emplace_back(rest.data(), value);
      rest.remove_prefix(value);
    } else if (Take(rest, kSequence, value)) {
      batch.set_sequence(value);
    } else if (Take(rest, kReceived, value)) {
      batch.set_received(value);
    } else if (Take(rest, kAcknowledge, value)) {
      batch.set_acknowledge(value != 0);
    } else if (Take(rest, kFinishedTransfer, value)) {
      batch.add_finished_transfers(value);
    } else {
      return false;
    }
  }
  return true;
}

}  // namespace

void Head::Field(uint8_t tag, uint64_t value) {
  bytes_[size_] = tag;
  size_ = CodedOutputStream::WriteVarint64ToArray(value, &bytes_[size_ + 1]) - bytes_.data();
}

Head BatchHead(const BatchHeader& header, size_t rest_bytes) {
  const uint64_t acknowledge = header.acknowledge ? 1 : 0;
  Head head;
  head.Field(kBatch, FieldBytesUnlessZero(header.sequence) + FieldBytesUnlessZero(acknowledge) +
                         FieldBytesUnlessZero(header.received) + rest_bytes);
  head.FieldUnlessZero(kSequence, header.sequence);
  head.FieldUnlessZero(kAcknowledge, acknowledge);
  head.FieldUnlessZero(kReceived, header.received);
  return head;
}

Head FinishedTransfer(uint64_t transfer) {
  Head head;
  head.Field(kFinishedTransfer, transfer);
  return head;
}

bool ParseRequest(std::string_view bytes, v1::SessionRequest& request,
                  std::vector<std::string_view>& operations) {
  operations.clear();
  if (SplitBatch(bytes, request, operations)) return true;
  operations.clear();
  return request.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()));
}

bool IsPlain(const model::Completion& completion) {
  return completion.status.ok() && !completion.write_failed &&
         completion.elapsed_nanoseconds == 0 && completion.stats.empty() &&
         completion.address == 0 && completion.shared_bytes == 0 && completion.named.empty();
}

Head PlainAnswerHead(const ProgressHeader& header, const model::Completion& completion) {
  const size_t data = completion.data.size();
  const size_t inner = FieldBytesUnlessZero(completion.id) + FieldBytesUnlessZero(data) + data;
  Head head;
  head.Field(kProgress, FieldBytesUnlessZero(header.acknowledged) +
                            FieldBytesUnlessZero(header.number) + 1 +
                            CodedOutputStream::VarintSize64(inner) + inner);
  head.FieldUnlessZero(kAcknowledged, header.acknowledged);
  head.FieldUnlessZero(kNumber, header.number);
  head.Field(kCompletion, inner);
  head.FieldUnlessZero(kId, completion.id);
  head.FieldUnlessZero(kData, data);
  return head;
}

std::optional<PlainAnswer> ParsePlainAnswer(std::string_view bytes) {
  PlainAnswer answer;
  if (!Enter(bytes, kProgress)) return std::nullopt;
  Take(bytes, kAcknowledged, answer.header.acknowledged);
  Take(bytes, kNumber, answer.header.number);
  if (!Enter(bytes, kCompletion)) return std::nullopt;
  Take(bytes, kId, answer.id);
  if (!bytes.empty() && !Enter(bytes, kData)) return std::nullopt;
  answer.data = bytes;
  return answer;
}

}  // namespace arrayd::codec
