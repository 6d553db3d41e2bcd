#include "server/transport/link.h"

#include <fmt/core.h>

#include <utility>

#include "proto/model/error.h"
#include "server/session/completions.h"

namespace arrayd::transport {
namespace {

// Beyond this the oldest go, and a resume that needs them fails. Waiting for room would be a
// deadlock: confirmations come behind the batch that is being answered.
constexpr size_t kMaxKeptBytes = 32 << 20;
// Roughly what a Progress costs in memory beyond its size on the wire.
constexpr size_t kOverheadBytes = 384;
constexpr std::chrono::milliseconds kCancellationPoll{100};

}  // namespace

Link::Call::Call(Link& link, grpc::ServerContext& context, Stream& stream)
    : link_(link), context_(context), stream_(stream) {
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
  if (link_.current_ != nullptr) link_.current_->context_.TryCancel();
  link_.current_ = this;
  link_.Forget(received);

  const std::deque<Kept> missed = link_.kept_;
  writing_ = true;
  Write(lock, welcome);
  for (const Kept& kept : missed) Write(lock, *kept.response);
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

void Link::Call::Write(std::unique_lock<std::mutex>& lock, const v1::SessionResponse& response) {
  lock.unlock();
  const bool written = stream_.Write(response);
  lock.lock();
  if (!written) link_.Drop(this);
}

void Link::Send(v1::SessionResponse response) {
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
  call->writing_ = true;
  if (resumable_) {
    response.mutable_progress()->set_number(++sent_);
    const size_t bytes = response.ByteSizeLong() + kOverheadBytes;
    const auto kept = std::make_shared<const v1::SessionResponse>(std::move(response));
    kept_.push_back({kept, bytes});
    kept_bytes_ += bytes;
    while (kept_bytes_ > kMaxKeptBytes) Forget(forgotten() + 1);
    call->Write(lock, *kept);
  } else {
    call->Write(lock, response);
  }
  call->writing_ = false;
  changed_.notify_all();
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
  if (current_ != nullptr) current_->context_.TryCancel();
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
  if (current_ != nullptr && current_->context_.IsCancelled()) Drop(current_);
}

void Link::Forget(uint64_t received) {
  while (!kept_.empty() && forgotten() < received) {
    kept_bytes_ -= kept_.front().bytes;
    kept_.pop_front();
  }
}

}  // namespace arrayd::transport
