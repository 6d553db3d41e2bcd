#include "client/src/transport/pages.h"

#include <algorithm>
#include <cstring>

#include "proto/model/plain.h"

namespace arrayd::client {
namespace {

constexpr int64_t kKeptBytes = 32 << 20;

// A fetch also waits for the daemon to catch up, so it costs as much as some tens of misses.
constexpr int kLeastPrice = 256;
constexpr int kHighestPrice = 64 * kLeastPrice;
constexpr int kMissCredit = 1;
constexpr int kHitCredit = 4;
constexpr int kMostSavedFetches = 16;
constexpr int kMostCredit = 2 * kHighestPrice;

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

bool Convert(const model::Scalar& number, model::DType dtype, model::Element& element) {
  if (TakesType(number, dtype, element)) return true;
  const absl::StatusOr<model::Element> converted = ToElement(number, dtype);
  if (converted.ok()) element = *converted;
  return converted.ok();
}

}  // namespace

Pages::Pages(bool is_near) : page_bits_(is_near ? 12 : 15), price_(kLeastPrice) {}

bool Pages::Read(const ElementAddress& address, model::Element& element) {
  const char* bytes = Find(address);
  if (bytes == nullptr) return false;
  CopyElement(element.bytes.data(), bytes, address.dtype);
  Earn(kHitCredit);
  if (address.buffer == newest_.buffer && address.offset >> page_bits_ == newest_.page) {
    saved_ = std::min(saved_ + kHitCredit, kLeastPrice);
  }
  return true;
}

bool Pages::NoteWrite(const model::BorrowedOperand& target, const model::Scalar* number) {
  if (awaited_tag_.buffer == target.handle) awaited_tag_ = {};
  if (slots_.empty()) return true;
  const model::Layout* layout = target.layout;
  if (layout == nullptr || layout->rank() > 0 || Straddles(layout->offset, layout->dtype)) {
    ++generations_[target.handle % generations_.size()];
    return true;
  }
  char* bytes = Find({target.handle, layout->offset, layout->dtype});
  if (bytes == nullptr) return true;
  model::Element element;
  if (number == nullptr || !Convert(*number, layout->dtype, element)) {
    SlotFor(TagOf(target.handle, layout->offset)).tag = {};
    return true;
  }
  model::Element before;
  CopyElement(before.bytes.data(), bytes, layout->dtype);
  CopyElement(bytes, element.bytes.data(), layout->dtype);
  return before.bytes != element.bytes;
}

void Pages::NoteWait(Duration time) {
  price_ = saved_ = kLeastPrice;
  Earn(kLeastPrice / 2);
  quickest_wait_ = std::min(quickest_wait_.value_or(time), time);
}

bool Pages::WantsFetch(const ElementAddress& address) {
  Earn(kMissCredit);
  if (credit_ < price_) return false;
  credit_ = std::min(credit_ - price_, kMostSavedFetches * kLeastPrice);
  price_ =
      std::exchange(saved_, 0) == kLeastPrice ? kLeastPrice : std::min(2 * price_, kHighestPrice);
  return !Straddles(address.offset, address.dtype);
}

model::Layout Pages::PageOf(const ElementAddress& address, int64_t buffer_bytes) const {
  const int64_t start = address.offset >> page_bits_ << page_bits_;
  return {
      model::DType::kUInt8, {std::min(buffer_bytes - start, int64_t{1} << page_bits_)}, {1}, start};
}

void Pages::Expect(const ElementAddress& address, ReplyPtr reply) {
  awaited_ = std::move(reply);
  newest_ = awaited_tag_ = TagOf(address.buffer, address.offset);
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

// Only a complex number can lie across two pages.
bool Pages::Straddles(int64_t offset, model::DType dtype) const {
  return offset >> page_bits_ != (offset + SizeOf(dtype) - 1) >> page_bits_;
}

Pages::Tag Pages::TagOf(model::Handle buffer, int64_t offset) const {
  return {buffer, offset >> page_bits_, generations_[buffer % generations_.size()]};
}

// A buffer's pages take neighbouring slots, from a place that depends on its handle.
Pages::Slot& Pages::SlotFor(const Tag& tag) {
  constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
  return slots_[((tag.buffer * kGoldenRatio >> 48) + tag.page) & ((kKeptBytes >> page_bits_) - 1)];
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
