#include "server/transport/mailbox.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "proto/codec/codec.h"
#include "proto/model/error.h"
#include "proto/model/protocol.h"

namespace arrayd::transport {
namespace {

// The rest of a message is left for errors and counters.
constexpr size_t kDataBudget = 3 * model::kMaxInlineBytes;
constexpr int kMaxCompletions = 256;

}  // namespace

absl::Status Mailbox::CheckFits(const v1::Batch& batch) {
  const auto asked = std::ranges::count_if(batch.operations(), [](const v1::Operation& operation) {
    return operation.completion() != 0;
  });
  if (asked <= kMaxCompletions) return absl::OkStatus();
  return absl::InvalidArgumentError(
      fmt::format("the batch asks for {} completions, and one Execute call returns at most {}",
                  asked, kMaxCompletions));
}

void Mailbox::Clear() {
  const std::lock_guard lock(mutex_);
  answer_.Clear();
  data_bytes_ = 0;
}

void Mailbox::Put(model::Completion completion) {
  const std::lock_guard lock(mutex_);
  if (completion.data.size() > kDataBudget - data_bytes_) {
    completion = {completion.id,
                  model::Error(model::ErrorKind::kValue,
                               fmt::format("download: one Execute call returns at most {} bytes of "
                                           "data; use several calls, or a transfer id",
                                           kDataBudget))};
  }
  data_bytes_ += completion.data.size();
  codec::Encode(std::move(completion), *answer_.add_completions());
}

void Mailbox::Put(const v1::Progress& progress) {
  const std::lock_guard lock(mutex_);
  answer_.MergeFrom(progress);
}

v1::Progress Mailbox::Answer() {
  const std::lock_guard lock(mutex_);
  return answer_;
}

}  // namespace arrayd::transport
