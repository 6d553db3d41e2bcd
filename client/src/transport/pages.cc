#include "client/src/transport/pages.h"

#include <algorithm>
#include <cstring>

namespace arrayd::client {
namespace {

constexpr int64_t kKeptBytes = 4 << 20;

// On one host a fetch costs about as much as 25 misses, and a hit saves about two.
constexpr int kFetchCost = 256;
constexpr int kMissCredit = 1;
constexpr int kHitCredit = 16;
constexpr int kWaitCredit = kFetchCost / 2;
constexpr int kMostCredit = 16 * kFetchCost;

constexpr std::chrono::microseconds kLeastPatience{100};
// The quickest wait so far may have been for a long computation.
constexpr std::chrono::milliseconds kMostPatience{5};

void CopyElement(void* to, const void* from, model::DType dtype) {
  // The commonest sizes take no call.
  if (SizeOf(dtype) == 8) {
    std::memcpy(to, from, 8);
  } else if (SizeOf(dtype) == 4) {
    std::memcpy(to, from, 4);
  } else {
    std::memcpy(to, from, SizeOf(dtype));
  }
}

}  // namespace

bool Pages::Read(const ElementAddress& address, model::Element& element) {
  const char* bytes = Find(address);
  if (bytes == nullptr) return false;
  CopyElement(element.bytes.data(), bytes, address.dtype);
  Earn(kHitCredit);
  return true;
}

void Pages::NoteWrite(const model::BorrowedOperand& target, const model::Scalar* number) {
  if (awaited_tag_.buffer == target.handle) awaited_tag_ = {};
  if (slots_.empty()) return;
  if (target.layout != nullptr && target.layout->rank() == 0) {
    const ElementAddress address{target.handle, target.layout->offset, target.layout->dtype};
    const Tag tag = TagOf(address.buffer, address.offset);
    // Only a complex number can lie across two pages.
    if (tag == TagOf(address.buffer, address.offset + SizeOf(address.dtype) - 1)) {
      char* bytes = Find(address);
      if (bytes == nullptr) return;
      if (number != nullptr) {
        if (const auto element = ToElement(*number, address.dtype); element.ok()) {
          return CopyElement(bytes, element->bytes.data(), address.dtype);
        }
      }
      SlotFor(tag).tag = {};
      return;
    }
  }
  ++generations_[target.handle % generations_.size()];
}

void Pages::NoteWait(Duration time) {
  Earn(kWaitCredit);
  quickest_wait_ = std::min(quickest_wait_.value_or(time), time);
}

bool Pages::WantsFetch(const ElementAddress& address) {
  Earn(kMissCredit);
  if (credit_ < kFetchCost) return false;
  credit_ -= kFetchCost;
  return TagOf(address.buffer, address.offset) ==
         TagOf(address.buffer, address.offset + SizeOf(address.dtype) - 1);
}

model::Layout Pages::PageOf(const ElementAddress& address, int64_t buffer_bytes) const {
  const int64_t start = address.offset >> page_bits_ << page_bits_;
  return {
      model::DType::kUInt8, {std::min(buffer_bytes - start, int64_t{1} << page_bits_)}, {1}, start};
}

void Pages::Expect(const ElementAddress& address, ReplyPtr reply) {
  awaited_ = std::move(reply);
  awaited_tag_ = TagOf(address.buffer, address.offset);
}

void Pages::Collect() {
  if (awaited_ == nullptr || !awaited_->done) return;
  const ReplyPtr reply = std::move(awaited_);
  const Tag tag = std::exchange(awaited_tag_, {});
  if (tag.buffer == 0 || !reply->completion.status.ok() || reply->completion.data.empty()) return;
  slots_.resize(kKeptBytes >> page_bits_);
  SlotFor(tag) = {tag, std::move(reply->completion.data)};
}

Pages::Duration Pages::patience() const {
  return kLeastPatience +
         std::min<Duration>(2 * quickest_wait_.value_or(Duration()), kMostPatience);
}

Pages::Tag Pages::TagOf(model::Handle buffer, int64_t offset) const {
  return {buffer, offset >> page_bits_, generations_[buffer % generations_.size()]};
}

// A buffer's pages take neighbouring slots, from a place that depends on its handle.
Pages::Slot& Pages::SlotFor(const Tag& tag) {
  constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
  return slots_[((tag.buffer * kGoldenRatio >> 54) + tag.page) & ((kKeptBytes >> page_bits_) - 1)];
}

char* Pages::Find(const ElementAddress& address) {
  if (slots_.empty()) return nullptr;
  const Tag tag = TagOf(address.buffer, address.offset);
  Slot& slot = SlotFor(tag);
  const int64_t within = address.offset - (tag.page << page_bits_);
  const bool has_it = slot.tag == tag && within + SizeOf(address.dtype) <= std::ssize(slot.bytes);
  return has_it ? slot.bytes.data() + within : nullptr;
}

void Pages::Earn(int credit) { credit_ = std::min(credit_ + credit, kMostCredit); }

}  // namespace arrayd::client
