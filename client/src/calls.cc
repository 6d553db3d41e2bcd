#include "client/src/calls.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>

#include <algorithm>
#include <utility>

#include "arrayd/v1/service.pb.h"
#include "proto/codec/codec.h"
#include "proto/model/error.h"
#include "proto/model/protocol.h"

namespace arrayd::client {
namespace {

using google::protobuf::internal::WireFormatLite;
using google::protobuf::io::CodedInputStream;
using model::ErrorKind;

constexpr int kMaxRunningTransfers = 16;

class UploadCall final : public Call {
 public:
  UploadCall(const std::string& session_id, uint64_t transfer, std::span<const std::byte> source,
             Withdrawn withdrawn, Finished finished)
      : Call("/arrayd.v1.ArrayService/Upload"),
        unsent_(source),
        withdrawn_(std::move(withdrawn)),
        finished_(std::move(finished)) {
    next_.set_session_id(session_id);
    next_.set_transfer(transfer);
  }

 private:
  void OnStarted() override { OnSent(); }

  // The bytes are copied, not lent: gRPC may hold on to those of a failed call indefinitely.
  void OnSent() override {
    if (unsent_.empty()) return;
    // Ending short, unlike cancelling, is sure to tell the daemon which upload to stop expecting.
    if (*withdrawn_) unsent_ = {};
    const auto data = unsent_.first(std::min<size_t>(unsent_.size(), model::kChunkBytes));
    unsent_ = unsent_.subspan(data.size());
    std::string head = next_.SerializeAsString();
    AppendFieldHeader(v1::UploadChunk::kDataFieldNumber, data.size(), head);
    Send(Message(head, data), /*last=*/unsent_.empty());

    const int64_t offset = next_.offset() + std::ssize(data);
    next_.Clear();
    next_.set_offset(offset);
  }

  void OnFinished(const absl::Status& status) override { finished_(status); }

  v1::UploadChunk next_;  // Without its data.
  std::span<const std::byte> unsent_;
  Withdrawn withdrawn_;
  Finished finished_;
};

class DownloadCall final : public Call {
 public:
  DownloadCall(const std::string& session_id, uint64_t transfer, std::span<std::byte> destination,
               Withdrawn withdrawn, Finished finished)
      : Call("/arrayd.v1.ArrayService/Download"),
        destination_(destination),
        withdrawn_(std::move(withdrawn)),
        finished_(std::move(finished)) {
    request_.set_session_id(session_id);
    request_.set_transfer(transfer);
  }

 private:
  void OnStarted() override { Send(Message(request_.SerializeAsString()), /*last=*/true); }

  void OnReceived(const Message& message) override {
    if (*withdrawn_) return Cancel();
    if (message.Read([this](CodedInputStream& input) { return ReadChunk(input); })) return;
    malformed_ = true;
    Cancel();
  }

  // Parses a DownloadChunk by hand, so that its data goes straight to the destination.
  bool ReadChunk(CodedInputStream& input) {
    const uint64_t expected_offset = received_;
    uint64_t offset = 0;
    while (const uint32_t tag = input.ReadTag()) {
      bool read = false;
      switch (WireFormatLite::GetTagFieldNumber(tag)) {
        case v1::DownloadChunk::kOffsetFieldNumber:
          read = input.ReadVarint64(&offset);
          break;
        case v1::DownloadChunk::kDataFieldNumber:
          read = ReadData(input);
          break;
        default:
          read = WireFormatLite::SkipField(&input, tag);
      }
      if (!read) return false;
    }
    return offset == expected_offset;
  }

  bool ReadData(CodedInputStream& input) {
    int size = 0;
    if (!input.ReadVarintSizeAsInt(&size)) return false;
    if (std::cmp_greater(size, destination_.size() - received_)) return false;
    if (!input.ReadRaw(destination_.data() + received_, size)) return false;
    received_ += size;
    return true;
  }

  void OnFinished(const absl::Status& status) override {
    if (malformed_ || (status.ok() && received_ != destination_.size())) {
      finished_(model::Error(ErrorKind::kInternal, absl::StatusCode::kDataLoss,
                             "the daemon's chunks do not add up to the array"));
    } else {
      finished_(status);
    }
  }

  v1::DownloadRequest request_;
  std::span<std::byte> destination_;
  Withdrawn withdrawn_;
  size_t received_ = 0;
  bool malformed_ = false;
  Finished finished_;
};

class ProbeCall final : public Call {
 public:
  explicit ProbeCall(std::function<void(bool)> finished)
      : Call("/grpc.health.v1.Health/Check"), finished_(std::move(finished)) {}

 private:
  void OnStarted() override { Send(Message(std::string_view()), /*last=*/true); }
  void OnFinished(const absl::Status& status) override { finished_(!absl::IsUnavailable(status)); }

  std::function<void(bool)> finished_;
};

Welcome Decode(const v1::Welcome& wire) {
  Welcome welcome{wire.session_id(), wire.daemon_version()};
  if (!wire.devices().empty()) {
    const v1::Device& device = wire.devices(0);
    welcome.device = {device.name(), device.description(), device.memory_bytes()};
  }
  return welcome;
}

}  // namespace

SessionCall::SessionCall(const std::string& client_name, Handlers handlers)
    : Call("/arrayd.v1.ArrayService/Session"), handlers_(std::move(handlers)) {
  v1::SessionRequest request;
  request.mutable_hello()->set_min_version(model::kProtocolVersion);
  request.mutable_hello()->set_max_version(model::kProtocolVersion);
  request.mutable_hello()->set_client_name(client_name);
  backlog_.emplace_back(request.SerializeAsString());
}

void SessionCall::Enqueue(Message batch) {
  backlog_.push_back(std::move(batch));
  if (!writing_) OnSent();
}

void SessionCall::OnSent() {
  writing_ = !backlog_.empty();
  if (!writing_) return;
  Send(std::move(backlog_.front()));
  backlog_.pop_front();
}

void SessionCall::OnReceived(const Message& message) {
  v1::SessionResponse response;
  if (!message.Parse(response)) {
    handlers_.ended(model::Error(ErrorKind::kConnection, "its answer is not arrayd's protocol"));
  } else if (response.has_welcome()) {
    handlers_.welcomed(Decode(response.welcome()));
  } else if (response.has_progress()) {
    for (const v1::Rejection& rejection : response.progress().rejections()) {
      handlers_.rejected(codec::Decode(rejection.error()));
    }
    for (v1::Completion& completion : *response.mutable_progress()->mutable_completions()) {
      handlers_.completed(codec::Decode(std::move(completion)));
    }
  }
}

void SessionCall::OnFinished(const absl::Status& status) {
  handlers_.ended(status.ok() ? model::Error(ErrorKind::kConnection, "it ended the session")
                              : status);
}

void TransferQueue::Upload(const std::string& session_id, uint64_t transfer,
                           std::span<const std::byte> source, Withdrawn withdrawn,
                           Finished finished) {
  waiting_.push_back(std::make_unique<UploadCall>(
      session_id, transfer, source, std::move(withdrawn), ThenStartNext(std::move(finished))));
  StartWaiting();
}

void TransferQueue::Download(const std::string& session_id, uint64_t transfer,
                             std::span<std::byte> destination, Withdrawn withdrawn,
                             Finished finished) {
  waiting_.push_back(std::make_unique<DownloadCall>(
      session_id, transfer, destination, std::move(withdrawn), ThenStartNext(std::move(finished))));
  StartWaiting();
}

Finished TransferQueue::ThenStartNext(Finished finished) {
  return [this, finished = std::move(finished)](const absl::Status& status) {
    --running_;
    StartWaiting();
    finished(status);
  };
}

void TransferQueue::StartWaiting() {
  for (; running_ < kMaxRunningTransfers && !waiting_.empty(); waiting_.pop_front()) {
    ++running_;
    channel_.Start(std::move(waiting_.front()));
  }
}

std::unique_ptr<Call> MakeProbe(std::function<void(bool)> finished) {
  return std::make_unique<ProbeCall>(std::move(finished));
}

}  // namespace arrayd::client
