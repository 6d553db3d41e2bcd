#include "client/src/batch_builder.h"

#include <google/protobuf/arena.h>

#include <array>

#include "arrayd/v1/service.pb.h"
#include "proto/codec/codec.h"
#include "proto/model/protocol.h"

namespace arrayd::client {
namespace {

constexpr int kFullOperations = 256;
constexpr int64_t kFullBytes = 256 << 10;
constexpr int kMaxReleases = 4096;

// A batch just short of full can gain the operation that fills it and the newest one.
constexpr int64_t kMaxOperationBytes = model::kMaxInlineBytes + 10 * kMaxReleases + (8 << 10);
static_assert(kFullBytes + 2 * kMaxOperationBytes < model::kMaxMessageBytes);

// Few enough bytes of operations that their messages stay in the arena's first block, and in cache.
constexpr size_t kBytesPerArena = 512;

}  // namespace

struct BatchBuilder::Newest {
  alignas(8) std::array<char, 16 << 10> block;
  google::protobuf::Arena arena{block.data(), block.size()};
  size_t bytes_since_reset = 0;
  v1::Operation* operation = nullptr;
};

BatchBuilder::BatchBuilder() : newest_(std::make_unique<Newest>()) {}
BatchBuilder::~BatchBuilder() = default;

void BatchBuilder::Add(const model::Operation& operation) {
  CloseNewest();
  auto* wire = google::protobuf::Arena::CreateMessage<v1::Operation>(&newest_->arena);
  codec::Encode(operation, *wire);
  newest_->operation = wire;
  ++operations_added_;
}

void BatchBuilder::Release(model::Handle handle) {
  if (newest_->operation == nullptr || newest_->operation->release_size() >= kMaxReleases) Add({});
  newest_->operation->add_release(handle);
}

bool BatchBuilder::full() const {
  return closed_count_ >= kFullOperations || std::ssize(closed_) >= kFullBytes;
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
  AppendFieldHeader(v1::SessionRequest::kBatchFieldNumber, numbered.ByteSizeLong() + closed_.size(),
                    head);
  numbered.AppendToString(&head);
  Message message(head, std::as_bytes(std::span(closed_)));

  ++batches_sealed_;
  closed_.clear();
  finished_transfers_.clear();
  closed_count_ = 0;
  return message;
}

void BatchBuilder::CloseNewest() {
  if (newest_->operation == nullptr) return;
  const size_t size = newest_->operation->ByteSizeLong();
  AppendFieldHeader(v1::Batch::kOperationsFieldNumber, size, closed_);
  const size_t start = closed_.size();
  closed_.resize(start + size);
  newest_->operation->SerializeWithCachedSizesToArray(reinterpret_cast<uint8_t*>(&closed_[start]));
  ++closed_count_;

  newest_->operation = nullptr;
  newest_->bytes_since_reset += size;
  if (newest_->bytes_since_reset > kBytesPerArena) {
    newest_->arena.Reset();
    newest_->bytes_since_reset = 0;
  }
}

}  // namespace arrayd::client
