#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "arrayd/v1/service.pb.h"
#include "proto/model/operation.h"

// What surrounds the operations and the completions of a Session call, straight to and from
// protobuf's bytes. Messages for it would cost more than the round trip of a small read.
namespace arrayd::codec {

// The start of a serialized message, whose last field is followed by bulk bytes.
class Head {
 public:
  void Field(uint8_t tag, uint64_t value);
  void FieldUnlessZero(uint8_t tag, uint64_t value) {
    if (value != 0) Field(tag, value);
  }
  std::string_view bytes() const { return {reinterpret_cast<const char*>(bytes_.data()), size_}; }

  static constexpr size_t kMaxBytes = 64;

 private:
  std::array<uint8_t, kMaxBytes> bytes_;
  size_t size_ = 0;
};

// As in v1::Batch.
struct BatchHeader {
  uint64_t sequence = 0;
  bool acknowledge = false;
  uint64_t received = 0;
};

// Of a SessionRequest whose batch has `rest_bytes` of other fields.
Head BatchHead(const BatchHeader& header, size_t rest_bytes);
// One of those other fields.
Head FinishedTransfer(uint64_t transfer);

// Parses a request, but where it can, leaves a batch's operations in `bytes` and lists them in
// `operations` instead. False if the request is malformed.
bool ParseRequest(std::string_view bytes, v1::SessionRequest& request,
                  std::vector<std::string_view>& operations);

// As in v1::Progress.
struct ProgressHeader {
  uint64_t acknowledged = 0;
  uint64_t number = 0;
};

// Whether it is a success with nothing but its id and its data.
bool IsPlain(const model::Completion& completion);
// Of a SessionResponse with one plain completion, whose data must follow.
Head PlainAnswerHead(const ProgressHeader& header, const model::Completion& completion);

struct PlainAnswer {
  ProgressHeader header;
  uint64_t id = 0;
  std::string_view data;
};

// Nothing unless `bytes` are just as PlainAnswerHead would begin them.
std::optional<PlainAnswer> ParsePlainAnswer(std::string_view bytes);

}  // namespace arrayd::codec
