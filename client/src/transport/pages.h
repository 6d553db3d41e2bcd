#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "client/src/transport/replies.h"
#include "proto/model/borrowed.h"

namespace arrayd::client {

// One element of a buffer that only this session can write.
struct ElementAddress {
  model::Handle buffer = 0;
  int64_t offset = 0;
  model::DType dtype = model::DType::kBool;
};

// Copies of parts of the session's buffers, from which elements are read without the daemon. It
// sees every write of the session, and belongs to its connection's lock.
//
// A page is fetched on credit, which reads earn: little for one that missed, and more for one that
// a page served or that the caller then waited for. The price doubles while fetches do not pay.
class Pages {
 public:
  using Duration = std::chrono::steady_clock::duration;

  // Pages are larger for a daemon that is far away.
  explicit Pages(bool is_near);

  bool Read(const ElementAddress& address, model::Element& element);
  // Comes before each write. `number` is what one to a single element stores there, if that is
  // known. False if the element has that value already, so that the daemon need not hear of it.
  bool NoteWrite(const model::BorrowedOperand& target, const model::Scalar* number);
  // Also the one that is on its way.
  void DropAll() {
    for (uint64_t& generation : generations_) ++generation;
    awaited_tag_ = {};
  }
  // The caller has waited so long for one element.
  void NoteWait(Duration time);

  // After a read has missed: whether to fetch its page. One is on its way at a time.
  bool WantsFetch(const ElementAddress& address);
  const ReplyPtr& awaited() const { return awaited_; }
  // The bytes of that page, in a buffer of `buffer_bytes`.
  model::Layout PageOf(const ElementAddress& address, int64_t buffer_bytes) const;
  void Expect(const ElementAddress& address, ReplyPtr reply);
  // Keeps the awaited page if it has come, unless its buffer has been written since.
  void Collect();
  // How long to wait for a page: for the way there and back, and not for any computation.
  Duration patience() const;

 private:
  struct Tag {
    model::Handle buffer = 0;
    int64_t page = 0;
    uint64_t generation = 0;
    bool operator==(const Tag&) const = default;
  };
  struct Slot {
    Tag tag;
    std::string bytes;
  };

  bool Straddles(int64_t offset, model::DType dtype) const;
  Tag TagOf(model::Handle buffer, int64_t offset) const;
  Slot& SlotFor(const Tag& tag);
  // Where a page has the element, or null.
  char* Find(const ElementAddress& address);
  void Earn(int credit);

  const int page_bits_;
  std::vector<Slot> slots_;  // None until the first page comes.
  // Raising one drops the pages of all the buffers that share it.
  std::array<uint64_t, 256> generations_{};
  int credit_ = 0;
  int price_;
  Tag newest_;     // The page last asked for,
  int saved_ = 0;  // and what it has earned, up to the least price.
  std::optional<Duration> quickest_wait_;
  ReplyPtr awaited_;
  Tag awaited_tag_;  // Without a buffer once it is out of date.
};

}  // namespace arrayd::client
