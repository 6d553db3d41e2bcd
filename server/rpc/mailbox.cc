#include "server/rpc/mailbox.h"

#include <fmt/core.h>

#include <utility>

#include "proto/codec/codec.h"
#include "proto/model/error.h"
#include "proto/model/protocol.h"

namespace arrayd::rpc {
namespace {

// The rest of a message is left for rejections and framing.
constexpr size_t kDataBudget = 3 * model::kMaxInlineBytes;
constexpr size_t kMessageBudget = (kDataBudget + model::kMaxMessageBytes) / 2;
constexpr size_t kFramingBytes = 8;

}  // namespace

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
  codec::Encode(std::move(completion), waiting_.emplace_back());
}

void Mailbox::Deliver(v1::Progress& progress) {
  const std::lock_guard lock(mutex_);
  size_t bytes = 0;
  while (!waiting_.empty()) {
    bytes += waiting_.front().ByteSizeLong() + kFramingBytes;
    if (bytes > kMessageBudget) break;
    data_bytes_ -= waiting_.front().data().size();
    *progress.add_completions() = std::move(waiting_.front());
    waiting_.pop_front();
  }
}

}  // namespace arrayd::rpc
