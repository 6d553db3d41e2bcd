#include "server/transport/lookahead.h"

#include <utility>
#include <vector>

#include "proto/codec/codec.h"
#include "proto/codec/envelope.h"
#include "proto/model/error.h"
#include "proto/model/threads.h"
#include "server/transport/batches.h"

namespace arrayd::transport {
namespace {

// A little more than the client library sends before it waits for the daemon.
constexpr int64_t kMaxBytes = 20 << 20;
constexpr int64_t kMaxOperations = 300'000;
// Roughly what a message costs in memory beyond its bytes.
constexpr int64_t kOverheadBytes = 256;

struct Parsed {
  explicit Parsed(const Carrier::Message& message)
      : is_batch(codec::ParseRequest(message.bytes, request, serialized) && request.has_batch()) {}

  int count() const { return CountOperations(request.batch(), serialized); }

  v1::SessionRequest request;
  std::vector<std::string_view> serialized;
  const bool is_batch;
};

void Search(const Carrier::Message& message, session::ForsakenSearch& search) {
  const Parsed parsed(message);
  if (!parsed.is_batch) return;
  model::Operation operation;
  v1::Operation wire;
  for (int i = parsed.count(); i-- > 0;) {
    if (DecodeOperation(parsed.request.batch(), parsed.serialized, i, wire, operation).ok())
      search.Precede(operation);
  }
}

}  // namespace

Lookahead::Lookahead(session::Session& session, Carrier& carrier)
    : session_(session), carrier_(carrier) {
  session_.WhenHeldUp([this] { Look(); });
}

Lookahead::~Lookahead() {
  session_.WhenHeldUp(nullptr);
  std::unique_lock lock(mutex_);
  applying_ = nullptr;
  if (scouting_) carrier_.Cancel();
  lock.unlock();
  if (scout_.joinable()) scout_.join();
  while (!early_.empty()) DropOldest();
}

absl::StatusOr<const Carrier::Message*> Lookahead::Next() {
  State seen = State::kApplying;
  if (!state_.compare_exchange_strong(seen, State::kReading) && seen == State::kAhead) {
    std::unique_lock lock(mutex_);
    if (std::exchange(applying_, nullptr) != &own_) DropOldest();
    if (early_.empty()) {
      lock.unlock();
      session_.CatchUp();
      lock.lock();
    }
    arrived_.wait(lock, [this] { return !early_.empty() || !scouting_; });
    if (!early_.empty()) return applying_ = &early_.front()->message;
    ARRAYD_RETURN_IF_ERROR(failure_);
    if (has_last_) return nullptr;
    state_ = State::kReading;
  }
  ARRAYD_ASSIGN_OR_RETURN(const bool came, carrier_.Read(own_));
  if (!came) return nullptr;
  state_.store(State::kApplying, std::memory_order_release);
  return &own_;
}

void Lookahead::Look() {
  const std::lock_guard lock(mutex_);
  if (State seen = State::kApplying; state_.compare_exchange_strong(seen, State::kAhead))
    applying_ = &own_;
  if (applying_ == nullptr) return;
  if (!scouting_ && HasRoom()) {
    if (scout_.joinable()) scout_.join();
    // Without a thread the work runs on, until the next look finds one.
    scouting_ = model::StartThread(scout_, "reading ahead", [this] { Scout(); }).ok();
    // What it is about to read may need the work after all, as an event recorded behind it does.
    if (scouting_) return;
  }
  session_.LookAhead([this](session::ForsakenSearch& search) {
    for (auto early = early_.rbegin(); early != early_.rend(); ++early)
      Search((*early)->message, search);
    if (applying_ == &own_) Search(own_, search);
  });
}

void Lookahead::Scout() {
  for (bool goes_on = true; goes_on;) {
    auto early = std::make_unique<Early>();
    const absl::StatusOr<bool> came = carrier_.Read(early->message);
    const std::lock_guard lock(mutex_);
    failure_ = came.status();
    has_last_ = !came.value_or(false);
    if (!has_last_) {
      const Parsed parsed(early->message);
      has_last_ = !parsed.is_batch;
      early->operations = parsed.count();
      const int64_t bytes = std::ssize(early->message.bytes) + kOverheadBytes;
      over_quota_ = !session_.tenant().memory().PayOverhead(bytes).ok();
      early->charged_bytes = over_quota_ ? 0 : bytes;
      operations_ += early->operations;
      bytes_ += early->charged_bytes;
      early_.push_back(std::move(early));
    }
    // Once the session's thread has had to wait, it reads for itself again.
    goes_on = scouting_ = applying_ != nullptr && HasRoom();
    arrived_.notify_one();
  }
}

bool Lookahead::HasRoom() const {
  return !has_last_ && !over_quota_ && bytes_ < kMaxBytes && operations_ < kMaxOperations;
}

void Lookahead::DropOldest() {
  const Early& oldest = *early_.front();
  session_.tenant().memory().RefundOverhead(oldest.charged_bytes);
  bytes_ -= oldest.charged_bytes;
  operations_ -= oldest.operations;
  if (oldest.charged_bytes == 0) over_quota_ = false;
  early_.pop_front();
}

}  // namespace arrayd::transport
