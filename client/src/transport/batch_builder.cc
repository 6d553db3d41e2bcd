#include "client/src/transport/batch_builder.h"

#include <google/protobuf/arena.h>

#include <array>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "arrayd/v1/service.pb.h"
#include "proto/codec/codec.h"
#include "proto/codec/direct.h"
#include "proto/codec/direct_tags.h"
#include "proto/model/protocol.h"

namespace arrayd::client {
namespace {

constexpr int kFullOperations = 256;
constexpr int64_t kFullBytes = 256 << 10;
constexpr int kMaxReleases = 4096;

// A batch just short of full can gain the operation that fills it and the newest one.
constexpr int64_t kMaxOperationBytes = model::kMaxInlineBytes + 11 * kMaxReleases + (8 << 10);
static_assert(kFullBytes + 2 * kMaxOperationBytes < model::kMaxMessageBytes);

// An entry's tag, and its size padded to three bytes, so that it can be filled in afterwards.
constexpr std::array<char, 4> kEntryHeader = {codec::SizedTag(v1::Batch::kOperationsFieldNumber)};
static_assert(kMaxOperationBytes < 1 << 21);

void EncodeThroughMessage(const model::Operation& operation, std::string& bytes) {
  alignas(8) std::array<char, 2048> block;
  google::protobuf::Arena arena(block.data(), block.size());
  auto& wire = *google::protobuf::Arena::CreateMessage<v1::Operation>(&arena);
  codec::Encode(operation, wire);
  wire.AppendToString(&bytes);
}

}  // namespace

void BatchBuilder::Add(const model::Operation& operation) {
  CloseNewest();
  // Memory may run out half way.
  absl::Cleanup undo = [this] { entries_.resize(closed_bytes_); };
  entries_.append(kEntryHeader.data(), kEntryHeader.size());
  if (!codec::EncodeDirectly(operation, entries_)) EncodeThroughMessage(operation, entries_);
  std::move(undo).Cancel();
  newest_releases_ = 0;
  ++operations_added_;
}

void BatchBuilder::Release(model::Handle handle) {
  if (!has_newest() || newest_releases_ >= kMaxReleases) Add({});
  codec::AppendRelease(handle, entries_);
  ++newest_releases_;
}

bool BatchBuilder::full() const {
  return closed_count_ >= kFullOperations || std::cmp_greater_equal(closed_bytes_, kFullBytes);
}

Message BatchBuilder::Seal(Take take, Header header) {
  if (take == Take::kAll) CloseNewest();
  if (closed_count_ == 0 && finished_transfers_.empty()) return {};

  v1::Batch numbered;
  numbered.set_sequence(batches_sealed_ + 1);
  numbered.set_acknowledge(header.acknowledge);
  numbered.set_received(header.received);
  for (const uint64_t transfer : finished_transfers_) numbered.add_finished_transfers(transfer);
  std::string head;
  AppendFieldHeader(v1::SessionRequest::kBatchFieldNumber, numbered.ByteSizeLong() + closed_bytes_,
                    head);
  numbered.AppendToString(&head);
  Message message(head, std::as_bytes(std::span(entries_).first(closed_bytes_)));

  ++batches_sealed_;
  entries_.erase(0, std::exchange(closed_bytes_, 0));
  finished_transfers_.clear();
  closed_count_ = 0;
  return message;
}

void BatchBuilder::CloseNewest() {
  if (!has_newest()) return;
  const size_t size = entries_.size() - closed_bytes_ - kEntryHeader.size();
  entries_[closed_bytes_ + 1] = static_cast<char>(size | 0x80);
  entries_[closed_bytes_ + 2] = static_cast<char>(size >> 7 | 0x80);
  entries_[closed_bytes_ + 3] = static_cast<char>(size >> 14);
  closed_bytes_ = entries_.size();
  ++closed_count_;
}

}  // namespace arrayd::client
