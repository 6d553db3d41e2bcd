#include "client/src/transport/channel.h"

#include <poll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "client/src/transport/errors.h"
#include "client/src/transport/http2.h"
#include "proto/model/error.h"

namespace arrayd::client {

void Call::Send(const Message& message, bool last) {
  if (muted_) return;
  awaits_sending_ = true;
  http2_->Send(*stream_, message, last);
  channel_->Flush();
}

void Call::Cancel() {
  stream_->inbox().clear();
  stream_->End(model::Error(model::ErrorKind::kConnection, absl::StatusCode::kCancelled,
                            "the client cancelled the call"));
  http2_->Drop(*stream_);
  channel_->Flush();
}

// A failed send needs no handler: the call is over, and its status says why.
bool Call::is_sent() const {
  return awaits_sending_ && !stream_->end() && http2_->has_sent(*stream_);
}

bool Call::has_news() const {
  if (muted_ || is_sent()) return true;
  return stream_->inbox().empty() ? stream_->end().has_value() : HasRoom();
}

void Call::Advance() {
  if (!muted_ && is_sent()) {
    awaits_sending_ = false;
    OnSent();
  }
  while (!muted_ && !stream_->inbox().empty() && HasRoom()) OnReceived(http2_->Take(*stream_));
  if (muted_ || !stream_->inbox().empty() || !stream_->end()) return;
  Mute();
  OnFinished(*stream_->end());
}

void Call::Mute() {
  muted_ = true;
  http2_->Drop(*stream_);
}

Channel::Channel(Credentials credentials)
    : credentials_(std::move(credentials)), wake_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (wake_.get() < 0)
    Throw("connect", model::ErrorKind::kConnection, std::generic_category().message(errno));
}

void Channel::Renew(std::unique_ptr<StreamSocket> socket) {
  Abort();
  http2_ = std::make_shared<Http2>(std::move(socket));
  Wake();
}

bool Channel::is_connected() const { return http2_ != nullptr && http2_->takes_streams(); }

void Channel::Start(std::unique_ptr<Call> call, const Credentials::Metadata& metadata) {
  call->channel_ = this;
  call->http2_ = http2_;
  call->stream_ = http2_->Open(call->method_, metadata);
  {
    // So that the headers and the first message leave together.
    const absl::Cleanup leave = [this, was = std::exchange(in_handler_, true)] {
      in_handler_ = was;
    };
    calls_.emplace_back(std::move(call))->OnStarted();
  }
  Flush();
}

void Channel::Abort() {
  for (const auto& call : calls_) call->Mute();
  Flush();
}

bool Channel::Pump() {
  bool pumped = false;
  for (const auto& call : calls_) pumped |= !call->muted_ && call->Pump();
  return pumped;
}

absl::InlinedVector<Awaited, 4> Channel::awaited(bool all) const {
  absl::InlinedVector<Awaited, 4> list;
  for (const auto& call : calls_) {
    if (call->muted_ || (!all && call->awaits_sending_)) continue;
    if (const std::optional<Awaited> awaited = call->awaited()) list.push_back(*awaited);
  }
  return list;
}

void Channel::ResumeReading() {
  for (const auto& call : calls_) {
    if (!call->muted_) call->OfferRoom();
  }
  Flush();
}

std::optional<Channel::Event> Channel::Poll(std::chrono::nanoseconds timeout) {
  // Wake does these two steps the other way round, so that one of us sees the other.
  is_polling_ = true;
  const absl::Cleanup leave = [this] { is_polling_ = false; };
  if (is_woken_.exchange(false)) return Event{};

  std::unique_lock lock(watched_mutex_);
  const Watched watched = watched_;
  lock.unlock();
  const auto events = static_cast<int16_t>(watched.writes ? POLLIN | POLLOUT : POLLIN);
  std::array<pollfd, 2> polled = {{{watched.fd, events, 0}, {wake_.get(), POLLIN, 0}}};
  const auto seconds = std::chrono::floor<std::chrono::seconds>(timeout);
  const timespec patience{seconds.count(), (timeout - seconds).count()};
  if (ppoll(polled.data(), polled.size(), &patience, nullptr) <= 0) return std::nullopt;
  if (eventfd_t count = 0; polled[1].revents != 0) eventfd_read(wake_.get(), &count);
  return Event{.is_readable = (polled[0].revents & ~POLLOUT) != 0};
}

void Channel::Dispatch(const Event& event) {
  is_woken_ = false;
  if (http2_ == nullptr) return;
  if (event.is_readable || http2_->may_have_more()) http2_->Read();
  http2_->Write();
  {
    in_handler_ = true;
    const absl::Cleanup leave = [this] { in_handler_ = false; };
    for (const auto& call : calls_) call->Advance();
  }
  calls_.remove_if([](const auto& call) { return call->muted_; });
  Flush();
}

bool Channel::has_news() const {
  return http2_->may_have_more() ||
         std::ranges::any_of(calls_, [](const auto& call) { return call->has_news(); });
}

void Channel::Flush() {
  if (in_handler_ || http2_ == nullptr) return;
  // Otherwise the socket is full, or it is another stream's turn after the next Poll.
  if (!http2_->wants_to_write()) http2_->Write();
  const int fd = http2_->failed() ? -1 : http2_->fd();
  const bool writes = http2_->wants_to_write();
  const bool has_changed =
      watched_.http2 != http2_ || watched_.fd != fd || watched_.writes != writes;
  if (has_changed) {
    const std::lock_guard lock(watched_mutex_);
    watched_ = {http2_, fd, writes};
  }
  if (has_news() || (has_changed && is_polling_)) Wake();
}

void Channel::Wake() {
  if (!is_woken_.exchange(true) && is_polling_) eventfd_write(wake_.get(), 1);
}

}  // namespace arrayd::client
