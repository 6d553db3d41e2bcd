#pragma once

#include <google/protobuf/stubs/logging.h>
#include <google/protobuf/text_format.h>

#include <string>
#include <string_view>

#include "arrayd/v1/service.pb.h"
#include "proto/model/layout.h"

namespace arrayd::fuzz {

// Batches are kept in protobuf's text format, so that a seed or a finding can be read and edited.
inline bool ParseBatch(std::string_view text, v1::Batch& batch) {
  const google::protobuf::LogSilencer silence;
  return google::protobuf::TextFormat::ParseFromString(std::string(text), &batch);
}

// Zero if there can be no such array.
inline int64_t BytesOf(const v1::ArraySpec& array) {
  if (array.dtype() < 1 || array.dtype() > std::ssize(model::kDTypes)) return 0;
  const model::Layout layout{.dtype = static_cast<model::DType>(array.dtype()),
                             .shape = model::Dims(array.shape().begin(), array.shape().end())};
  return model::CheckShape(layout.shape, layout.dtype).ok() ? layout.bytes() : 0;
}

// An empty operation hands over to the next session.
inline bool EndsTurn(const v1::Operation& operation) { return operation.ByteSizeLong() == 0; }
inline constexpr int kSessions = 3;

}  // namespace arrayd::fuzz
