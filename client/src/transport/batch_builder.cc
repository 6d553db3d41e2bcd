#include "client/src/transport/batch_builder.h"

#include <google/protobuf/arena.h>

#include <array>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "arrayd/v1/service.pb.h"
#include "proto/codec/codec.h"
#include "proto/codec/direct.h"
#include "proto/codec/direct_tags.h"
#include "proto/codec/envelope.h"
#include "proto/model/protocol.h"

namespace arrayd::client {
namespace {

constexpr int kMaxReleases = 4096;

// A batch just short of full can gain the operation that fills it and the newest one.
constexpr int64_t kMaxOperationBytes = model::kMaxInlineBytes + 11 * kMaxReleases + (8 << 10);
static_assert(BatchBuilder::kFullBytes + 2 * kMaxOperationBytes < model::kMaxMessageBytes);

// An entry's tag, and its size padded to three bytes, so that it can be filled in afterwards.
constexpr std::array<char, 4> kEntryHeader = {codec::SizedTag(v1::Batch::kOperationsFieldNumber)};
static_assert(kMaxOperationBytes < 1 << 21);

// With one writer, that needs no locked instruction.
void CountOne(std::atomic<uint64_t>& count) { count.store(count + 1, std::memory_order_relaxed); }

void EncodeThroughMessage(const model::Operation& operation, std::string& bytes) {
  alignas(8) std::array<char, 2048> block;
  google::protobuf::Arena arena(block.data(), block.size());
  auto& wire = *google::protobuf::Arena::CreateMessage<v1::Operation>(&arena);
  codec::Encode(operation, wire);
  wire.AppendToString(&bytes);
}

}  // namespace

template <class Encoder>
void BatchBuilder::AddBy(const Encoder& encode) {
  CloseNewest();
  // Memory may run out half way.
  absl::Cleanup undo = [this] { entries_.resize(closed_bytes_); };
  entries_.append(kEntryHeader.data(), kEntryHeader.size());
  encode();
  std::move(undo).Cancel();
  newest_releases_ = 0;
  CountOne(operations_added_);
}

void BatchBuilder::Add(const model::Operation& operation) {
  AddBy([&] {
    if (!codec::EncodeDirectly(operation, entries_)) EncodeThroughMessage(operation, entries_);
  });
}

void BatchBuilder::Add(const model::BorrowedOperation& operation) {
  AddBy([&] { codec::EncodeDirectly(operation, entries_); });
}

void BatchBuilder::SetSite(uint32_t site) { codec::AppendSite(site, entries_); }

void BatchBuilder::Release(model::Handle handle) {
  if (!has_newest() || newest_releases_ >= kMaxReleases) AddBy([] {});
  codec::AppendRelease(handle, entries_);
  ++newest_releases_;
}

void BatchBuilder::FinishTransfer(uint64_t transfer) {
  finished_transfers_ += codec::FinishedTransfer(transfer).bytes();
}

size_t BatchBuilder::bytes_at_most() const {
  return codec::Head::kMaxBytes + finished_transfers_.size() + entries_.size();
}

Slice BatchBuilder::Seal(Take take, Header header) {
  if (take == Take::kAll) CloseNewest();
  if (closed_count_ == 0 && finished_transfers_.empty()) return {};

  const codec::Head head =
      codec::BatchHead({batches_sealed_ + 1, header.acknowledge, header.received},
                       finished_transfers_.size() + closed_bytes_);
  Slice message({head.bytes(), finished_transfers_, {entries_.data(), closed_bytes_}});

  CountOne(batches_sealed_);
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
