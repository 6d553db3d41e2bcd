#include "server/memory/named_buffer.h"

#include <algorithm>
#include <chrono>
#include <random>
#include <utility>

namespace arrayd::memory {
namespace {

// Only for noticing a cancellation.
constexpr std::chrono::milliseconds kPollInterval{10};

uint64_t NewId() {
  thread_local std::random_device random;
  return std::uniform_int_distribution<uint64_t>(1)(random);
}

}  // namespace

NamedBuffer::Turn::Turn(NamedBuffer& buffer, bool writing) : buffer_(buffer) {
  const std::lock_guard lock(buffer_.mutex_);
  entry_ = buffer_.line_.insert(buffer_.line_.end(), writing);
}

NamedBuffer::Turn::~Turn() {
  const std::lock_guard lock(buffer_.mutex_);
  buffer_.line_.erase(entry_);
  buffer_.shortened_.notify_all();
}

absl::Status NamedBuffer::Turn::Await(const Requester& requester) const {
  std::unique_lock lock(buffer_.mutex_);
  while (
      std::any_of(buffer_.line_.begin(), entry_, [&](bool writes) { return writes || *entry_; })) {
    ARRAYD_RETURN_IF_ERROR(requester.CheckWanted());
    buffer_.shortened_.wait_for(lock, kPollInterval);
  }
  return absl::OkStatus();
}

NamedBuffer::NamedBuffer(std::shared_ptr<Block> block)
    : owner_(*block->owner()),
      id_(NewId()),
      current_(std::move(block)),
      mapped_(current_->shared() != nullptr) {
  current_->Publish();
}

NamedBuffer::~NamedBuffer() { current_->Supersede(/*writing_session=*/0); }

void NamedBuffer::AddKeeper(Owner& tenant, std::weak_ptr<const void> holder) {
  const auto is_same = [&](const Keeper& other) {
    return !other.holder.owner_before(holder) && !holder.owner_before(other.holder);
  };
  const std::lock_guard lock(charge_mutex_);
  if (std::ranges::any_of(keepers_, is_same)) return;
  keepers_.push_back({&tenant, std::move(holder)});
  ChoosePayer();
}

std::shared_ptr<void> NamedBuffer::Parting() {
  // A deleter lasts as long as any weak pointer, so it lets go of the buffer itself.
  return {nullptr, [kept = shared_from_this()](void*) mutable {
            const std::shared_ptr<NamedBuffer> buffer = std::move(kept);
            const std::lock_guard lock(buffer->charge_mutex_);
            buffer->ChoosePayer();
          }};
}

void NamedBuffer::ChoosePayer() {
  std::erase_if(keepers_, [](const Keeper& keeper) { return keeper.holder.expired(); });
  if (keepers_.empty()) return;
  const bool owner_keeps = std::ranges::find(keepers_, &owner_, &Keeper::tenant) != keepers_.end();
  Owner* const payer = owner_keeps ? &owner_ : keepers_.front().tenant;
  if (payer_.exchange(payer) != payer) ChargePayer();
}

void NamedBuffer::ChargePayer() { current_->ChargeAsCurrent(*payer_, /*kept=*/payer_ != &owner_); }

void NamedBuffer::NoteWrite(std::shared_ptr<Block> version) {
  if (version != current_) {
    const std::lock_guard lock(charge_mutex_);
    current_.swap(version);
    // The payer may have changed since the version was allocated.
    ChargePayer();
  }
  mapped_ = current_->shared() != nullptr;
  CountWrite();
}

void NamedBuffer::Reinstate() {
  const std::lock_guard lock(charge_mutex_);
  current_->Reinstate();
  ChargePayer();
}

int64_t NamedBuffer::CountWrite() {
  const std::lock_guard lock(mutex_);
  const int64_t writes = ++writes_;
  for (const auto& watcher : watchers_) {
    if (const auto notify = watcher.lock()) (*notify)();
  }
  return writes;
}

std::shared_ptr<void> NamedBuffer::Watch(std::function<void()> notify) {
  auto watcher = std::make_shared<std::function<void()>>(std::move(notify));
  const std::lock_guard lock(mutex_);
  watchers_.remove_if([](const auto& other) { return other.expired(); });
  watchers_.push_back(watcher);
  return watcher;
}

}  // namespace arrayd::memory
