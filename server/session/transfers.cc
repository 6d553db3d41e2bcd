#include "server/session/transfers.h"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "proto/model/error.h"
#include "proto/model/protocol.h"
#include "server/memory/room.h"
#include "server/session/completions.h"

namespace arrayd::session {
namespace {

using model::ErrorKind;

constexpr std::chrono::milliseconds kPollInterval{100};
constexpr size_t kMaxOfferedDescriptors = 64;
constexpr size_t kMaxOutstanding = 65536;
// A staged download keeps so many pieces on their way from the device.
constexpr int64_t kStagedPieceBytes = 2 * model::kChunkBytes;
constexpr size_t kStagedPiecesInFlight = 4;
// What a piece of the ring counts as with a Notifier, which so has only a few waiting.
constexpr int64_t kRingPieceCharge = 8 << 20;

absl::Status Unknown(std::string_view direction, uint64_t id) {
  return model::Error(ErrorKind::kValue, absl::StatusCode::kNotFound,
                      fmt::format("unknown transfer {}: no {} operation has that id, or its bytes "
                                  "have been carried already",
                                  id, direction));
}

// Such memory is read and written in place, with no stream and no staging.
bool OnHost(const memory::Block& block) { return block.device().info().name == "cpu"; }

// All but the first `skip` bytes.
void Join(std::span<const Transfers::Bytes> parts, size_t skip, std::byte* target) {
  for (Transfers::Bytes part : parts) {
    const size_t skipped = std::min(skip, part.size());
    skip -= skipped;
    target = std::copy_n(part.data() + skipped, part.size() - skipped, target);
  }
}

absl::Status Drain(kernels::Stream& stream) {
  ARRAYD_ASSIGN_OR_RETURN(const auto event, stream.Record(kernels::Timing::kUntimed));
  return event->Wait();
}

absl::Status Overshoot() {
  return absl::InvalidArgumentError("the last piece reaches beyond the array's end");
}

// The copies of a call end in order, so it does not matter which answer goes for which piece.
void AnswerAfter(schedule::Notifier& answers, schedule::Events copied,
                 const Transfers::PieceDone& done) {
  answers.After(
      std::move(copied),
      [&done](const absl::Status& status) {
        if (status.ok()) done();
      },
      kRingPieceCharge);
}

}  // namespace

absl::Status Transfers::Claim(uint64_t id) {
  const std::lock_guard lock(mutex_);
  if (id <= greatest_claimed_) {
    return model::Error(ErrorKind::kValue, absl::StatusCode::kAlreadyExists,
                        fmt::format("transfer id {} must be greater than {}, the greatest used so "
                                    "far",
                                    id, greatest_claimed_));
  }
  greatest_claimed_ = id;
  if (uploads_.size() + downloads_.size() < kMaxOutstanding) return absl::OkStatus();
  // So that its call does not wait for it.
  greatest_expected_ = id;
  changed_.notify_all();
  return absl::ResourceExhaustedError(
      fmt::format("a session may have {} unfinished transfers", kMaxOutstanding));
}

std::function<absl::Status()> Transfers::ExpectUpload(uint64_t id, absl::StatusOr<BlockPtr> block,
                                                      int64_t bytes) {
  auto upload = std::make_shared<Incoming>();
  upload->bytes = bytes;
  if (!block.ok()) {
    upload->outcome = block.status();
  } else {
    upload->landing = std::make_shared<Landing>();
    if (*block != nullptr) upload->landing->earlier_uses = (*block)->uses();
    upload->landing->block = *std::move(block);
  }
  const std::lock_guard lock(mutex_);
  uploads_[id] = upload;
  greatest_expected_ = id;
  last_progress_ = Clock::now();
  if (cancelled_) FailUploads(SessionEnded());
  changed_.notify_all();
  return [this, upload] {
    std::unique_lock waiting(mutex_);
    while (!upload->outcome) {
      changed_.wait_for(waiting, kPollInterval);
      FailStalledUploads();
    }
    return *upload->outcome;
  };
}

void Transfers::OfferDownload(uint64_t id, const Elements& elements, int64_t bytes) {
  Outgoing download{elements.reading.lease, elements.reading.offset, bytes, elements.scattered};
  const std::lock_guard lock(mutex_);
  if (!cancelled_) downloads_[id] = std::move(download);
}

void Transfers::Approve(uint64_t id) {
  const std::lock_guard lock(mutex_);
  if (const auto found = downloads_.find(id); found != downloads_.end())
    found->second.approved = true;
  changed_.notify_all();
}

void Transfers::OfferDescriptor(uint64_t id, const BlockPtr& block) {
  const std::lock_guard lock(mutex_);
  if (cancelled_) return;
  descriptors_[id] = block;
  if (descriptors_.size() > kMaxOfferedDescriptors) descriptors_.erase(descriptors_.begin());
}

void Transfers::AddStats(std::map<std::string, int64_t>& stats) const {
  stats["batches_shared"] = shared_batches_;
  stats["bytes_uploaded_shared"] = shared_.up;
  stats["bytes_downloaded_shared"] = shared_.down;
  stats["bytes_uploaded_streamed"] = streamed_.up;
  stats["bytes_downloaded_streamed"] = streamed_.down;
}

absl::StatusOr<model::Descriptor> Transfers::TakeDescriptor(uint64_t id) {
  std::unique_lock lock(mutex_);
  const auto entry = descriptors_.extract(id);
  lock.unlock();
  const BlockPtr block = entry.empty() ? nullptr : entry.mapped().lock();
  if (block == nullptr) return Unknown("map", id);
  return block->shared()->Export();
}

absl::Status Transfers::AttachRing(std::shared_ptr<const local::Ring> ring,
                                   std::span<std::byte> bytes, tenant::Quota& rings) {
  const std::lock_guard lock(mutex_);
  if (ring_ != nullptr) return model::Error(ErrorKind::kValue, "the session has a ring already");
  ARRAYD_RETURN_IF_ERROR(ring_charged_.emplace(rings).Reach(std::ssize(bytes)));
  ring_ = std::move(ring);
  ring_bytes_ = bytes;
  return absl::OkStatus();
}

absl::StatusOr<const local::Ring*> Transfers::ring() {
  const std::lock_guard lock(mutex_);
  if (ring_ != nullptr) return ring_.get();
  return model::Error(ErrorKind::kValue, "the session has attached no ring over the side socket");
}

void Transfers::Forget(uint64_t id) {
  const std::lock_guard lock(mutex_);
  downloads_.erase(id);
  if (const auto upload = uploads_.extract(id); !upload.empty()) {
    upload.mapped()->Settle(model::Error(ErrorKind::kCancelled, "upload: the client gave it up"));
  }
  changed_.notify_all();
}

bool Transfers::Owes() {
  if (uploading()) return true;
  const std::lock_guard lock(mutex_);
  return !downloads_.empty() || sending_ > 0;
}

bool Transfers::uploading() {
  const std::lock_guard lock(mutex_);
  FailStalledUploads();
  return std::ranges::any_of(uploads_, [](const auto& entry) { return !entry.second->outcome; });
}

absl::Status Transfers::Upload(uint64_t id, const ChunkSource& next,
                               const std::function<bool()>& give_up, const PieceDone& done) {
  std::unique_lock lock(mutex_);
  while (id > greatest_expected_ && !cancelled_ && !give_up()) {
    changed_.wait_for(lock, kPollInterval);
  }
  if (cancelled_) return SessionEnded();
  const auto found = uploads_.find(id);
  if (found == uploads_.end()) return Unknown("upload", id);
  const std::shared_ptr<Incoming> upload = found->second;
  if (std::exchange(upload->started, true) && !resumable_) return Unknown("upload", id);

  if (!upload->outcome) {
    lock.unlock();
    const absl::StatusOr<bool> whole = Receive(*upload, next, done);
    lock.lock();
    absl::Status status = whole.status();
    if (whole.ok() && !*whole) {
      status = model::Error(
          ErrorKind::kConnection, absl::StatusCode::kDataLoss,
          fmt::format("cut off after {} of {} bytes", upload->received.load(), upload->bytes));
    }
    status = model::InContext("upload", status);
    if (resumable_ && whole.ok() && !*whole) return upload->outcome.value_or(status);
    upload->Settle(status);
  }
  if (!resumable_) uploads_.erase(id);
  changed_.notify_all();
  return *upload->outcome;
}

absl::StatusOr<int64_t> Transfers::Received(uint64_t id) {
  const std::lock_guard lock(mutex_);
  if (cancelled_) return SessionEnded();
  if (id > greatest_expected_) return 0;
  const auto found = uploads_.find(id);
  if (found == uploads_.end()) return Unknown("upload", id);
  ARRAYD_RETURN_IF_ERROR(found->second->outcome.value_or(absl::OkStatus()));
  return found->second->received.load();
}

absl::Status Transfers::Download(uint64_t id, int64_t start, const ChunkSink& send) {
  return Fetch(id, start, [&](const Outgoing& rest) {
    return SendChunks(rest, Route::kStreamed,
                      [&](int64_t offset, Bytes data) { return send(start + offset, data); });
  });
}

absl::Status Transfers::DownloadShared(uint64_t id, const PieceSource& next,
                                       const PieceDone& done) {
  return Fetch(id, 0, [&](const Outgoing& download) {
    const memory::Block& block = download.lease->block();
    // The last bytes of a mapped block are held back, so they cannot go straight to the client.
    const bool is_direct = block.shared() == nullptr && !download.scattered;
    return is_direct && PinRing(block) ? FillPinnedRing(download, next, done)
                                       : FillRing(download, next, done);
  });
}

absl::Status Transfers::Fetch(uint64_t id, int64_t start,
                              absl::FunctionRef<absl::Status(const Outgoing&)> carry) {
  std::unique_lock lock(mutex_);
  auto found = downloads_.end();
  changed_.wait(lock, [&] {
    found = downloads_.find(id);
    return found == downloads_.end() || found->second.approved;
  });
  if (cancelled_) return SessionEnded();
  if (found == downloads_.end()) return Unknown("download", id);
  Outgoing offer = found->second;
  if (start < 0 || start > offer.bytes) {
    return model::Error(
        ErrorKind::kValue,
        fmt::format("download: offset {} is outside its {} bytes", start, offer.bytes));
  }
  if (!resumable_) downloads_.erase(found);
  if (start == offer.bytes) return absl::OkStatus();
  ++sending_;
  lock.unlock();
  const absl::Cleanup sent = [this] {
    const std::lock_guard done(mutex_);
    --sending_;
  };
  offer.offset += start;
  offer.bytes -= start;
  return model::InContext("download", carry(offer));
}

absl::Status Transfers::SendChunks(const Outgoing& download, Route route, const ChunkSink& send) {
  std::vector<std::byte> last;
  return Send(download, [&](int64_t offset, Bytes data) {
    ARRAYD_RETURN_IF_ERROR(NoteProgress());
    if (offset + std::ssize(data) == download.bytes &&
        download.lease->block().shared() != nullptr) {
      // A client that gets every byte has got one version.
      last.assign(data.begin(), data.end());
      data = last;
      ARRAYD_RETURN_IF_ERROR(download.lease->CheckUnchanged());
    }
    ARRAYD_RETURN_IF_ERROR(send(offset, data));
    carried(route).down += std::ssize(data);
    return absl::OkStatus();
  });
}

absl::Status Transfers::FillRing(const Outgoing& download, const PieceSource& next,
                                 const PieceDone& done) {
  std::span<std::byte> room;
  ARRAYD_RETURN_IF_ERROR(SendChunks(download, Route::kShared, [&](int64_t /*offset*/, Bytes data) {
    while (!data.empty()) {
      if (room.empty()) {
        ARRAYD_ASSIGN_OR_RETURN(room, next());
      }
      const size_t size = std::min(room.size(), data.size());
      std::copy_n(data.data(), size, room.data());
      data = data.subspan(size);
      room = room.subspan(size);
      if (room.empty()) done();
    }
    return absl::OkStatus();
  }));
  return room.empty() ? absl::OkStatus() : Overshoot();
}

absl::Status Transfers::FillPinnedRing(const Outgoing& download, const PieceSource& next,
                                       const PieceDone& done) {
  memory::Block& block = download.lease->block();
  ARRAYD_ASSIGN_OR_RETURN(auto stream, block.room().OpenStream());
  schedule::Queue queue(std::move(stream));
  for (int64_t offset = 0; offset < download.bytes;) {
    ARRAYD_ASSIGN_OR_RETURN(const std::span<std::byte> piece, next());
    if (std::ssize(piece) > download.bytes - offset) return Overshoot();
    ARRAYD_RETURN_IF_ERROR(NoteProgress());
    ARRAYD_ASSIGN_OR_RETURN(auto copied,
                            queue.CopyToPinned(piece, block, download.offset + offset));
    offset += std::ssize(piece);
    shared_.down += std::ssize(piece);
    AnswerAfter(queue.notifier(), {std::move(copied)}, done);
  }
  return Drain(queue.stream());
}

bool Transfers::PinRing(const memory::Block& block) {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<const local::Ring> ring = ring_;
  const std::span<std::byte> bytes = ring_bytes_;
  lock.unlock();
  return ring != nullptr && block.device().Pin(bytes, ring);
}

void Transfers::Cancel() {
  const std::lock_guard lock(mutex_);
  cancelled_ = true;
  FailUploads(SessionEnded());
  downloads_.clear();
  descriptors_.clear();
  changed_.notify_all();
}

void Transfers::Incoming::Settle(const absl::Status& status) {
  landing.reset();
  if (!outcome) outcome = status;
}

absl::StatusOr<bool> Transfers::Receive(Incoming& upload, const ChunkSource& next,
                                        const PieceDone& done) {
  const Route route = done ? Route::kShared : Route::kStreamed;
  schedule::Notifier answers;  // It waits for the copies, so the call ends with the ring unused.
  while (true) {
    ARRAYD_ASSIGN_OR_RETURN(const std::optional<Chunk> chunk, next());
    ARRAYD_RETURN_IF_ERROR(NoteProgress());
    std::unique_lock lock(mutex_);
    const std::shared_ptr<Landing> landing = upload.landing;
    lock.unlock();
    if (landing == nullptr) return true;  // Its outcome is settled.

    std::unique_lock writing(landing->writing);
    if (!chunk) {
      if (upload.received < upload.bytes) return false;
      if (landing->queue) ARRAYD_RETURN_IF_ERROR(Drain(landing->queue->stream()));
      return true;
    }
    ARRAYD_ASSIGN_OR_RETURN(schedule::Events copied, Land(upload, *landing, route, *chunk));
    writing.unlock();
    if (done) AnswerAfter(answers, std::move(copied), done);
  }
}

absl::StatusOr<schedule::Events> Transfers::Land(Incoming& upload, Landing& landing, Route route,
                                                 const Chunk& chunk) {
  const int64_t received = upload.received;
  int64_t size = 0;
  for (const Bytes part : chunk.parts) size += std::ssize(part);
  // A broken call's last chunks may come in after the next call has asked where to begin.
  const int64_t earliest = resumable_ ? 0 : received;
  if (chunk.offset < earliest || chunk.offset > received || size > upload.bytes - chunk.offset) {
    return model::Error(ErrorKind::kValue,
                        fmt::format("a chunk of {} bytes at offset {} does not continue the {} "
                                    "bytes received, of {}",
                                    size, chunk.offset, received, upload.bytes));
  }
  const int64_t known = received - chunk.offset;
  const int64_t fresh = size - known;
  schedule::Events copied;
  if (fresh <= 0) return copied;

  ARRAYD_RETURN_IF_ERROR(AwaitEarlierUses(landing));
  memory::Block& block = *landing.block;
  if (OnHost(block)) {
    Join(chunk.parts, known, block.data() + received);
  } else {
    if (!landing.queue) {
      ARRAYD_ASSIGN_OR_RETURN(auto stream, block.room().OpenStream());
      landing.queue.emplace(std::move(stream));
    }
    Bytes data = chunk.parts.front().last(std::min<size_t>(fresh, chunk.parts.front().size()));
    if (chunk.parts.size() > 1) {
      // A device's copy costs too much to spend on each of gRPC's small slices.
      landing.joined.resize(fresh);
      Join(chunk.parts, known, landing.joined.data());
      data = landing.joined;
    }
    if (route == Route::kShared && PinRing(block)) {
      ARRAYD_ASSIGN_OR_RETURN(copied.emplace_back(),
                              landing.queue->CopyFromPinned(block, received, data));
    } else {
      ARRAYD_RETURN_IF_ERROR(landing.queue->CopyToDevice(block, received, data));
    }
  }
  upload.received += fresh;
  carried(route).up += fresh;
  return copied;
}

absl::Status Transfers::AwaitEarlierUses(Landing& landing) {
  if (landing.earlier_uses.empty()) return absl::OkStatus();
  const auto count_waiting = [&](int change) {
    const std::lock_guard lock(mutex_);
    waiting_for_device_ += change;
    last_progress_ = Clock::now();
  };
  count_waiting(1);
  absl::Status idle;
  for (const memory::Fence& fence : landing.earlier_uses) idle.Update(fence.event->Wait());
  count_waiting(-1);
  if (idle.ok()) landing.earlier_uses.clear();
  return idle;
}

absl::Status Transfers::Send(const Outgoing& download, const ChunkSink& send) {
  memory::Block& block = download.lease->block();
  const auto send_in_chunks = [&](int64_t start, const std::byte* data, int64_t bytes) {
    for (int64_t offset = 0; offset < bytes; offset += model::kChunkBytes) {
      const auto size = static_cast<size_t>(std::min(model::kChunkBytes, bytes - offset));
      ARRAYD_RETURN_IF_ERROR(send(start + offset, {data + offset, size}));
    }
    return absl::OkStatus();
  };
  if (download.scattered) {
    ARRAYD_ASSIGN_OR_RETURN(const auto packer, Packer::Open(block, *download.scattered));
    return packer->ForEachPiece(download.offset, [&](int64_t offset, Bytes piece) {
      return send_in_chunks(offset - download.offset, piece.data(), std::ssize(piece));
    });
  }
  if (OnHost(block)) return send_in_chunks(0, block.data() + download.offset, download.bytes);

  // Later pieces leave the device while one is being sent. Between pieces the block may spill, so a
  // slow client keeps nobody's work off the device.
  ARRAYD_ASSIGN_OR_RETURN(auto stream, block.room().OpenStream());
  schedule::Queue queue(std::move(stream));
  const auto size_at = [&](int64_t offset) {
    return std::min(kStagedPieceBytes, download.bytes - offset);
  };
  std::deque<schedule::Queue::Readback> coming;
  for (int64_t offset = 0, asked = 0; offset < download.bytes; offset += kStagedPieceBytes) {
    for (; asked < download.bytes && coming.size() < kStagedPiecesInFlight;
         asked += kStagedPieceBytes) {
      ARRAYD_ASSIGN_OR_RETURN(coming.emplace_back(),
                              queue.CopyToHost(block, download.offset + asked, size_at(asked)));
    }
    ARRAYD_RETURN_IF_ERROR(coming.front().filled->Wait());
    ARRAYD_RETURN_IF_ERROR(send_in_chunks(offset, coming.front().bytes.get(), size_at(offset)));
    coming.pop_front();
  }
  return absl::OkStatus();
}

absl::Status Transfers::NoteProgress() {
  const std::lock_guard lock(mutex_);
  last_progress_ = Clock::now();
  return cancelled_ ? SessionEnded() : absl::OkStatus();
}

void Transfers::FailUploads(const absl::Status& error) {
  for (auto& [id, upload] : uploads_) upload->Settle(error);
}

void Transfers::FailStalledUploads() {
  if (waiting_for_device_ > 0 || Clock::now() - last_progress_ < patience_) return;
  FailUploads(model::Error(ErrorKind::kTimeout,
                           fmt::format("upload: no bytes came for {} s", patience_.count())));
}

}  // namespace arrayd::session
