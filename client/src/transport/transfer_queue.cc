#include "client/src/transport/transfer_queue.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>

#include <algorithm>
#include <utility>

#include "arrayd/v1/service.pb.h"
#include "proto/model/error.h"
#include "proto/model/protocol.h"

namespace arrayd::client {
namespace {

using google::protobuf::internal::WireFormatLite;
using google::protobuf::io::CodedInputStream;

constexpr size_t kMaxStreamedTransfers = 16;
// More than one, so that a short transfer can pass a long one.
constexpr int64_t kMaxSharedTransfers = 2;
constexpr int64_t kLaneBytes = TransferQueue::kRingBytes / kMaxSharedTransfers;
constexpr int64_t kLongPieceBytes = 2 << 20;
static_assert(Transfer::kWindowBytes % kLongPieceBytes == 0);

// Each piece costs a GPU a copy of its own, and nothing overlaps the first one or the last.
local::Conveyor::Shape ShapeFor(int64_t lane, int64_t total_bytes) {
  const int64_t piece = total_bytes > 8 * kLongPieceBytes ? kLongPieceBytes : kLongPieceBytes / 2;
  return {lane, piece, (kLaneBytes - local::Conveyor::kTalliesBytes) / piece, total_bytes};
}

class TransferCall : public Call {
 protected:
  TransferCall(const char* method, Transfer transfer)
      : Call(method), transfer_(std::move(transfer)), transit_(*transfer_.transit) {}

  template <class Wire>
  Wire FirstMessage() const {
    Wire message;
    message.set_session_id(transfer_.session_id);
    message.set_transfer(transfer_.id);
    return message;
  }

  void RefuseAnswer() {
    malformed_ = true;
    Cancel();
  }

  // Where a download's next bytes go: `most` of them, or as many as lie together.
  std::span<std::byte> NextPart(int64_t most) const {
    const auto window = std::get<Transfer::Destination>(transfer_.host);
    const int64_t start = transit_.moved_bytes % std::ssize(window);
    return window.subspan(start, std::min(most, std::ssize(window) - start));
  }

  // Whether a download may go on up to that byte.
  bool HasRoomUpTo(int64_t end) const {
    const auto* window = std::get_if<Transfer::Destination>(&transfer_.host);
    return window == nullptr || transit_.withdrawn ||
           std::min(end, transit_.total_bytes) <= transit_.consumed_bytes + std::ssize(*window);
  }

  void OnFinished(const absl::Status& status) override {
    if (malformed_ || (status.ok() && transit_.moved_bytes != transit_.total_bytes)) {
      transfer_.finished(model::Error(model::ErrorKind::kInternal, absl::StatusCode::kDataLoss,
                                      "the daemon's chunks do not add up to the array"));
    } else {
      transfer_.finished(status);
    }
  }

  const Transfer transfer_;
  Transit& transit_;

 private:
  bool malformed_ = false;
};

class UploadCall final : public TransferCall {
 public:
  explicit UploadCall(Transfer transfer)
      : TransferCall("/arrayd.v1.ArrayService/Upload", std::move(transfer)) {}

 private:
  void OnStarted() override { SendNext(FirstMessage<v1::UploadChunk>()); }

  void OnSent() override {
    if (!unsent_.empty()) SendNext({});
  }

  // The bytes are copied, not lent: gRPC may hold on to those of a failed call indefinitely.
  void SendNext(v1::UploadChunk chunk) {
    // Saying so, unlike cancelling the call, is sure to tell the daemon which upload it was.
    if (transit_.withdrawn) {
      unsent_ = {};
      chunk.set_cancel(true);
      return Send(Message(chunk.SerializeAsString()), /*last=*/true);
    }
    const auto data = unsent_.first(std::min<size_t>(unsent_.size(), model::kChunkBytes));
    unsent_ = unsent_.subspan(data.size());
    chunk.set_offset(transit_.moved_bytes);
    transit_.moved_bytes += std::ssize(data);
    transit_.committed |= unsent_.empty();
    std::string head = chunk.SerializeAsString();
    AppendFieldHeader(v1::UploadChunk::kDataFieldNumber, data.size(), head);
    Send(Message(head, data), /*last=*/unsent_.empty());
  }

  Transfer::Source unsent_ =
      std::get<Transfer::Source>(transfer_.host).subspan(transit_.moved_bytes);
};

// Learns how much of an interrupted upload has arrived, and starts the call that sends the rest.
class OffsetCall final : public Call {
 public:
  OffsetCall(Channel& channel, Transfer transfer)
      : Call("/arrayd.v1.ArrayService/Upload"), channel_(channel), transfer_(std::move(transfer)) {}

 private:
  void OnStarted() override {
    v1::UploadChunk question;
    question.set_session_id(transfer_.session_id);
    question.set_transfer(transfer_.id);
    question.set_ask_offset(true);
    Send(Message(question.SerializeAsString()), /*last=*/true);
  }

  void OnReceived(const Message& message) override {
    if (v1::UploadResponse answer; message.Parse(answer)) offset_ = answer.offset();
  }

  void OnFinished(const absl::Status& status) override {
    if (!status.ok()) return transfer_.finished(status);
    Transit& transit = *transfer_.transit;
    transit.moved_bytes = std::clamp<int64_t>(offset_, 0, transit.total_bytes);
    transit.confirmed_bytes = transit.moved_bytes;
    channel_.Start(std::make_unique<UploadCall>(std::move(transfer_)));
  }

  Channel& channel_;
  Transfer transfer_;
  int64_t offset_ = 0;
};

class DownloadCall final : public TransferCall {
 public:
  explicit DownloadCall(Transfer transfer)
      : TransferCall("/arrayd.v1.ArrayService/Download", std::move(transfer)) {}

 private:
  void OnStarted() override {
    auto request = FirstMessage<v1::DownloadRequest>();
    request.set_offset(transit_.moved_bytes);
    Send(Message(request.SerializeAsString()), /*last=*/true);
  }

  bool HasRoom() const override {
    return HasRoomUpTo(transit_.moved_bytes + model::kMaxMessageBytes);
  }

  void OnReceived(const Message& message) override {
    if (transit_.withdrawn) return Cancel();
    if (!message.Read([this](CodedInputStream& input) { return ReadChunk(input); })) RefuseAnswer();
  }

  // Parses a DownloadChunk by hand, so that its data goes straight to the destination.
  bool ReadChunk(CodedInputStream& input) {
    const uint64_t expected_offset = transit_.moved_bytes;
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
    const int64_t end = transit_.moved_bytes + size;
    if (end > transit_.total_bytes) return false;
    while (transit_.moved_bytes < end) {
      const std::span<std::byte> part = NextPart(end - transit_.moved_bytes);
      if (!input.ReadRaw(part.data(), static_cast<int>(part.size()))) return false;
      transit_.moved_bytes += std::ssize(part);
    }
    return true;
  }
};

// A transfer in either direction through a lane of the ring: while the daemon copies one piece, the
// client copies another.
class SharedCall final : public TransferCall {
 public:
  SharedCall(Transfer transfer, std::shared_ptr<const local::Ring> ring, int64_t lane)
      : TransferCall{MethodFor(transfer), std::move(transfer)},
        ring_(std::move(ring)),
        conveyor_(*local::Conveyor::In(*ring_, ShapeFor(lane, transit_.total_bytes))),
        source_(std::get_if<Transfer::Source>(&transfer_.host)) {}

 private:
  static const char* MethodFor(const Transfer& transfer) {
    return std::holds_alternative<Transfer::Source>(transfer.host)
               ? "/arrayd.v1.ArrayService/UploadShared"
               : "/arrayd.v1.ArrayService/DownloadShared";
  }

  void OnStarted() override {
    conveyor_.Clear();
    auto message = FirstMessage<v1::RingPiece>();
    v1::Conveyor& wire = *message.mutable_conveyor();
    wire.set_position(shape().position);
    wire.set_piece_bytes(shape().piece_bytes);
    wire.set_slots(shape().slots);
    wire.set_total_bytes(transit_.total_bytes);
    if (source_ == nullptr) Offer();
    Tell(std::move(message));
  }

  void OnSent() override {
    sending_ = false;
    TellIfDue();
  }

  bool Pump() override {
    const bool collected = Collect();
    const bool offered = Offer();
    TellIfDue();
    return collected || offered;
  }

  void OfferRoom() override {
    if (source_ == nullptr && Offer()) TellIfDue();
  }

  std::optional<Awaited> awaited() const override {
    if (collected_ == conveyor_.pieces()) return std::nullopt;
    return Awaited{&conveyor_.copied(), collected_};
  }

  void OnFinished(const absl::Status& status) override {
    while (Collect()) {
    }
    TransferCall::OnFinished(status);
  }

  // Deals with the next piece that the daemon has copied.
  bool Collect() {
    if (collected_ == offered_ || conveyor_.copied().count <= collected_) return false;
    const std::span<std::byte> piece = conveyor_.Piece(collected_++);
    if (transit_.withdrawn) return true;
    if (source_ == nullptr) std::ranges::copy(piece, NextPart(std::ssize(piece)).data());
    transit_.moved_bytes += std::ssize(piece);
    return true;
  }

  // Fills one slot of an upload, or offers every free one to a download.
  bool Offer() {
    const int64_t before = offered_;
    while (!transit_.withdrawn &&
           offered_ < std::min(collected_ + shape().slots, conveyor_.pieces()) &&
           HasRoomUpTo((offered_ + 1) * shape().piece_bytes) &&
           (source_ == nullptr || offered_ == before)) {
      if (source_ != nullptr) {
        const std::span<std::byte> piece = conveyor_.Piece(offered_);
        std::copy_n(source_->data() + offered_ * shape().piece_bytes, piece.size(), piece.data());
        transit_.committed = offered_ + 1 == conveyor_.pieces();
      }
      ++offered_;
      owes_wake_ |= conveyor_.offered().Raise();
    }
    return offered_ > before;
  }

  const local::Conveyor::Shape& shape() const { return conveyor_.shape(); }
  bool cancels() const { return transit_.withdrawn && offered_ < conveyor_.pieces(); }

  void TellIfDue() {
    if (!sending_ && !cancelled_ && (owes_wake_ || cancels())) Tell({});
  }

  // After a cancel the call goes on to its status, which shows that the daemon has left the lane.
  void Tell(v1::RingPiece message) {
    cancelled_ = cancels();
    message.set_cancel(cancelled_);
    sending_ = true;
    owes_wake_ = false;
    Send(Message(message.SerializeAsString()), /*last=*/cancelled_);
  }

  const std::shared_ptr<const local::Ring> ring_;
  const local::Conveyor conveyor_;
  const Transfer::Source* const source_;  // Null for a download.
  int64_t offered_ = 0;
  int64_t collected_ = 0;
  bool sending_ = false;
  bool owes_wake_ = false;
  bool cancelled_ = false;
};

}  // namespace

TransferQueue::TransferQueue(Channel& channel, Interrupts interrupts)
    : channel_(channel), interrupts_(std::move(interrupts)), free_lanes_(kMaxStreamedTransfers) {}

void TransferQueue::Share(std::shared_ptr<const local::Ring> ring, int64_t position) {
  ring_ = std::move(ring);
  free_lanes_.clear();
  for (int64_t lane = 0; lane < kMaxSharedTransfers; ++lane) {
    free_lanes_.emplace_back(position + lane * kLaneBytes);
  }
}

void TransferQueue::Add(Transfer transfer) {
  waiting_.push_back(std::move(transfer));
  StartWaiting();
}

void TransferQueue::Suspend() {
  for (; !running_.empty(); running_.pop_back()) {
    Transfer& cut = running_.back();
    const bool is_upload = std::holds_alternative<Transfer::Source>(cut.host);
    const int64_t arrived = is_upload ? cut.transit->confirmed_bytes : cut.transit->moved_bytes;
    if (arrived > std::exchange(cut.arrived_bytes, arrived)) ++headway_;
    cut.interrupted = true;
    waiting_.push_front(std::move(cut));
  }
  free_lanes_.clear();
}

void TransferQueue::Resume() {
  free_lanes_.resize(kMaxStreamedTransfers);
  StartWaiting();
}

// The lane freed last is taken first, so that transfers which come one by one touch no other.
void TransferQueue::StartWaiting() {
  for (; !free_lanes_.empty() && !waiting_.empty(); waiting_.pop_front()) {
    const std::optional<int64_t> lane = free_lanes_.back();
    free_lanes_.pop_back();
    Transfer next = std::move(waiting_.front());
    const auto running = running_.insert(running_.end(), next);
    next.finished = [this, lane, running](const absl::Status& status) {
      const bool is_upload = std::holds_alternative<Transfer::Source>(running->host);
      // The daemon may be waiting for an upload, and so must hear even of one that is given up.
      if (!status.ok() && (is_upload || !running->transit->withdrawn) && interrupts_(status))
        return;
      const Finished finished = std::move(running->finished);
      running_.erase(running);
      ++headway_;
      free_lanes_.push_back(lane);
      StartWaiting();
      finished(status);
    };
    if (lane) {
      channel_.Start(std::make_unique<SharedCall>(std::move(next), ring_, *lane));
    } else if (std::holds_alternative<Transfer::Destination>(next.host)) {
      channel_.Start(std::make_unique<DownloadCall>(std::move(next)));
    } else if (next.interrupted) {
      channel_.Start(std::make_unique<OffsetCall>(channel_, std::move(next)));
    } else {
      channel_.Start(std::make_unique<UploadCall>(std::move(next)));
    }
  }
}

}  // namespace arrayd::client
