#include "server/transport/link.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "proto/codec/codec.h"
#include "proto/codec/envelope.h"
#include "proto/model/error.h"
#include "server/session/completions.h"

namespace arrayd::transport {
namespace {

// Beyond this, or the tenant's memory, the oldest go, and a resume that needs them fails. Waiting
// for room would be a deadlock: confirmations come behind the batch that is being answered.
constexpr size_t kMaxKeptBytes = 32 << 20;
// Roughly what a Progress costs in memory beyond its size on the wire.
constexpr size_t kOverheadBytes = 96;
// They are charged in whole steps. Less is part of what a session costs.
constexpr size_t kChargingStep = 64 << 10;
constexpr std::chrono::milliseconds kCancellationPoll{100};

uint8_t* BytesOf(grpc::Slice& fresh) { return const_cast<uint8_t*>(fresh.begin()); }

grpc::Slice Serialized(const v1::SessionResponse& response) {
  grpc::Slice slice(response.ByteSizeLong());
  response.SerializeWithCachedSizesToArray(BytesOf(slice));
  return slice;
}

}  // namespace

Link::Call::Call(Link& link, Carrier& carrier) : link_(link), carrier_(carrier) {
  const std::lock_guard lock(link_.mutex_);
  ++link_.calls_;
}

Link::Call::~Call() {
  StopReading();
  std::unique_lock lock(link_.mutex_);
  link_.Drop(this);
  link_.changed_.wait(lock, [this] { return !writing_; });
  --link_.calls_;
}

absl::Status Link::Call::TakeOver(const v1::SessionResponse& welcome, uint64_t received) {
  std::unique_lock lock(link_.mutex_);
  if (link_.closed_) return session::SessionEnded();
  if (received < link_.forgotten() || received > link_.sent_) {
    return model::Error(
        model::ErrorKind::kConnection, absl::StatusCode::kOutOfRange,
        fmt::format("the session can resume after a Progress from {} to {}, but not after {}",
                    link_.forgotten(), link_.sent_, received));
  }
  if (link_.current_ != nullptr) link_.current_->carrier_.Cancel();
  link_.current_ = this;
  link_.Forget(received);

  const std::deque<grpc::Slice> missed = link_.kept_;
  writing_ = true;
  Write(lock, Serialized(welcome));
  for (const grpc::Slice& kept : missed) Write(lock, kept);
  writing_ = false;
  link_.changed_.notify_all();
  return absl::OkStatus();
}

bool Link::Call::StartReading() {
  std::unique_lock lock(link_.mutex_);
  while (link_.current_ == this && link_.reader_ != nullptr) {
    link_.changed_.wait_for(lock, kCancellationPoll);
    link_.DropIfBroken();
  }
  if (link_.current_ == this) link_.reader_ = this;
  return link_.reader_ == this;
}

void Link::Call::StopReading() {
  const std::lock_guard lock(link_.mutex_);
  if (link_.reader_ == this) link_.reader_ = nullptr;
  link_.changed_.notify_all();
}

void Link::Call::Write(std::unique_lock<std::mutex>& lock, const grpc::Slice& response) {
  lock.unlock();
  const bool written = carrier_.Write(response);
  lock.lock();
  if (!written) link_.Drop(this);
}

template <class Serialize>
void Link::SendNumbered(Serialize serialize) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] {
    return current_ != nullptr ? !current_->writing_ : closed_ || grace_.count() == 0;
  });
  Call* const call = current_;
  if (call == nullptr) {
    // With a Progress lost, nobody may resume.
    closed_ = true;
    return;
  }
  const grpc::Slice response = serialize(resumable_ ? sent_ + 1 : 0);
  if (resumable_) {
    kept_.push_back(response);
    ++sent_;
    kept_bytes_ += response.size() + kOverheadBytes;
    while (kept_bytes_ > kMaxKeptBytes || !charged_.Reach(BytesToCharge()).ok()) {
      Forget(forgotten() + 1);
    }
  }
  call->writing_ = true;
  call->Write(lock, response);
  call->writing_ = false;
  changed_.notify_all();
}

void Link::Send(v1::Progress progress) {
  v1::SessionResponse response;
  *response.mutable_progress() = std::move(progress);
  SendNumbered([&](uint64_t number) {
    response.mutable_progress()->set_number(number);
    return Serialized(response);
  });
}

void Link::Send(model::Completion&& completion) {
  if (!codec::IsPlain(completion)) {
    v1::Progress progress;
    progress.set_acknowledged(acknowledged);
    codec::Encode(std::move(completion), *progress.add_completions());
    return Send(std::move(progress));
  }
  SendNumbered([&](uint64_t number) {
    const codec::Head head = codec::PlainAnswerHead({acknowledged, number}, completion);
    grpc::Slice slice(head.bytes().size() + completion.data.size());
    char* const start = reinterpret_cast<char*>(BytesOf(slice));
    std::ranges::copy(completion.data, std::ranges::copy(head.bytes(), start).out);
    return slice;
  });
}

absl::Status Link::Attach(std::shared_ptr<local::MessageRings> rings) {
  const std::lock_guard lock(mutex_);
  if (current_ != nullptr) return current_->carrier_.Attach(std::move(rings));
  return model::Error(model::ErrorKind::kValue, "the session's call has ended");
}

void Link::Confirm(uint64_t received) {
  const std::lock_guard lock(mutex_);
  Forget(received);
}

bool Link::Connected() {
  const std::lock_guard lock(mutex_);
  DropIfBroken();
  return current_ != nullptr;
}

bool Link::Expired() {
  const std::lock_guard lock(mutex_);
  DropIfBroken();
  const Clock::time_point now = Clock::now();
  return closed_ || (current_ == nullptr && now >= broken_at_ && now - broken_at_ >= grace_);
}

void Link::ForfeitGrace() {
  const std::lock_guard lock(mutex_);
  grace_ = {};
  changed_.notify_all();
}

bool Link::attended() {
  const std::lock_guard lock(mutex_);
  return calls_ > 0;
}

void Link::Close() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  if (current_ != nullptr) current_->carrier_.Cancel();
  current_ = nullptr;
  Forget(sent_);
  changed_.notify_all();
}

void Link::Drop(const Call* call) {
  if (call != current_) return;
  current_ = nullptr;
  broken_at_ = Clock::now();
  changed_.notify_all();
}

// The call's own thread may be stuck behind a long kernel, and not have noticed.
void Link::DropIfBroken() {
  if (current_ != nullptr && current_->carrier_.IsCancelled()) Drop(current_);
}

void Link::Forget(uint64_t received) {
  while (!kept_.empty() && forgotten() < received) {
    kept_bytes_ -= kept_.front().size() + kOverheadBytes;
    kept_.pop_front();
  }
  charged_.Force(std::min(charged_.amount(), BytesToCharge()));
}

int64_t Link::BytesToCharge() const {
  return static_cast<int64_t>(kept_bytes_ / kChargingStep * kChargingStep);
}

}  // namespace arrayd::transport
