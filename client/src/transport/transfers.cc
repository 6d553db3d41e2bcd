#include "client/src/transport/transfers.h"

#include <fmt/core.h>

#include <utility>

#include "client/src/transport/calls.h"
#include "proto/model/error.h"
#include "proto/model/protocol.h"

namespace arrayd::client {
namespace {

// This holds what the daemon owes within what it keeps for a resume.
constexpr int64_t kMaxInlineBytesOwed = 8 << 20;
constexpr int64_t kAlwaysInlineBytes = 64;

absl::Status CopyInline(const std::string& data, Reply& reply) {
  if (data.size() != reply.destination->size()) {
    return model::Error(model::ErrorKind::kInternal,
                        fmt::format("download: the daemon sent {} bytes instead of {}", data.size(),
                                    reply.destination->size()));
  }
  data.copy(reinterpret_cast<char*>(reply.destination->data()), data.size());
  reply.transit.moved_bytes = reply.transit.total_bytes;
  return absl::OkStatus();
}

}  // namespace

void Transfers::ShareMemory() {
  if (!link_.endpoint().is_unix()) return;
  const ConnectOptions& options = link_.options();
  const SideSocket& side_socket = side_socket_.emplace(
      link_.endpoint().socket_path, link_.welcome().session_id, options.connect_timeout,
      options.check_interrupt, link_.credentials().secrets());
  RunBlocking(options, [&] {
    ring_ = side_socket.AttachRing(2 * TransferQueue::kRingBytes).value_or(nullptr);
  });
  if (!ring_ || !link_.stream().open()) return;
  uploads_.Share(ring_, 0);
  downloads_.Share(ring_, TransferQueue::kRingBytes);
}

bool Transfers::FitsInline(int64_t bytes) { return bytes <= model::kMaxInlineBytes; }

void Transfers::StartUpload(const ReplyPtr& reply, uint64_t transfer,
                            std::span<const std::byte> source) {
  reply->transit.total_bytes = std::ssize(source);
  uploads_.Add(TransferFor(reply, transfer, source));
}

uint64_t Transfers::RouteDownload(int64_t bytes) {
  const bool has_room = bytes <= kAlwaysInlineBytes || inline_bytes_owed_ < kMaxInlineBytesOwed;
  if (!FitsInline(bytes) || !has_room) return NewId();
  inline_bytes_owed_ += bytes;
  return 0;
}

void Transfers::OnDownloadAnswered(const ReplyPtr& reply, const model::Completion& completion) {
  const uint64_t transfer = std::exchange(reply->transfer, 0);
  if (transfer == 0) inline_bytes_owed_ -= reply->transit.total_bytes;
  if (!completion.status.ok()) return replies_.Finish(reply->id, completion.status);
  if (transfer != 0) return downloads_.Add(TransferFor(reply, transfer, *reply->destination));
  replies_.Finish(
      reply->id, reply->transit.withdrawn ? absl::OkStatus() : CopyInline(completion.data, *reply));
}

void Transfers::Suspend() {
  uploads_.Suspend();
  downloads_.Suspend();
}

void Transfers::Resume() {
  uploads_.Resume();
  downloads_.Resume();
}

Transfer Transfers::TransferFor(const ReplyPtr& reply, uint64_t transfer, Transfer::Host host) {
  const std::string_view name = reply->destination ? "download" : "upload";
  const auto finished = [this, reply, name, transfer](const absl::Status& outcome) {
    const absl::Status status = ExplainRefusal(outcome);
    link_.keepalive().Heard();
    batcher_.FinishTransfer(transfer);
    if (status.ok() || reply->transit.withdrawn ||
        model::KindOf(status) != model::ErrorKind::kConnection) {
      return replies_.Finish(reply->id, status);
    }
    link_.Lose(model::InContext(name, status));
  };
  return {link_.welcome().session_id, transfer, host, {reply, &reply->transit}, finished};
}

}  // namespace arrayd::client
