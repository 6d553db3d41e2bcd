#include "server/session/transfers.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "proto/model/error.h"
#include "proto/model/protocol.h"
#include "server/session/completions.h"

namespace arrayd::session {
namespace {

using model::ErrorKind;

constexpr std::chrono::milliseconds kPollInterval{100};
constexpr size_t kMaxOfferedDescriptors = 64;

absl::Status Unknown(std::string_view direction, uint64_t id) {
  return model::Error(ErrorKind::kValue, absl::StatusCode::kNotFound,
                      fmt::format("unknown transfer {}: no {} operation has that id, or its bytes "
                                  "have been carried already",
                                  id, direction));
}

// Such memory is read and written in place, with no stream and no staging.
bool OnHost(const memory::Block& block) { return block.device().info().name == "cpu"; }

void Join(std::span<const Transfers::Bytes> parts, std::byte* target) {
  for (const Transfers::Bytes part : parts) target = std::copy_n(part.data(), part.size(), target);
}

absl::Status Drain(kernels::Stream& stream) {
  ARRAYD_ASSIGN_OR_RETURN(const auto event, stream.Record(kernels::Timing::kUntimed));
  return event->Wait();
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
  return absl::OkStatus();
}

std::function<absl::Status()> Transfers::ExpectUpload(uint64_t id, absl::StatusOr<BlockPtr> block,
                                                      int64_t bytes) {
  auto upload = std::make_shared<Incoming>();
  upload->bytes = bytes;
  if (!block.ok()) {
    upload->outcome = block.status();
  } else if (*block != nullptr) {
    upload->earlier_uses = (*block)->uses();
    upload->block = *std::move(block);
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

void Transfers::OfferDownload(uint64_t id, BlockPtr block, int64_t offset, int64_t bytes) {
  Sender sender = SenderFor(std::move(block), offset, bytes);
  const std::lock_guard lock(mutex_);
  if (!cancelled_) downloads_[id] = std::move(sender);
}

Transfers::Sender Transfers::SenderFor(BlockPtr block, int64_t offset, int64_t bytes) {
  if (block == nullptr) return [](const ChunkSink& /*send*/) { return absl::OkStatus(); };
  Outgoing source{.offset = offset, .bytes = bytes, .written = block->last_write()};
  source.block = std::move(block);
  if (source.block->shared() == nullptr) {
    source.block->BeginDownload();
    return [source = std::move(source)](const ChunkSink& send) {
      absl::Status status = Send(source, send);
      source.block->EndDownload();
      return status;
    };
  }
  const auto download = std::make_shared<MappedOutgoing>();
  download->source = std::move(source);
  std::erase_if(mapped_downloads_, [](const auto& earlier) { return earlier.expired(); });
  mapped_downloads_.push_back(download);
  return [download, bytes](const ChunkSink& send) { return SendMapped(*download, bytes, send); };
}

void Transfers::DetachDownloads(const memory::Block& mapped, const Snapshot& snapshot) {
  for (std::weak_ptr<MappedOutgoing>& entry : mapped_downloads_) {
    const std::shared_ptr<MappedOutgoing> download = entry.lock();
    if (download == nullptr || download->source->block.get() != &mapped) continue;
    entry.reset();
    const int64_t bytes = download->source->bytes;
    const absl::StatusOr<BlockPtr> copy = snapshot(download->source->offset, bytes);
    const std::lock_guard lock(download->reading);
    if (copy.ok()) {
      download->source = Outgoing{.block = *copy, .bytes = bytes, .written = (*copy)->last_write()};
    } else {
      download->source = copy.status();
    }
  }
}

void Transfers::OfferDescriptor(uint64_t id, const BlockPtr& block) {
  const std::lock_guard lock(mutex_);
  if (cancelled_) return;
  descriptors_[id] = block;
  if (descriptors_.size() > kMaxOfferedDescriptors) descriptors_.erase(descriptors_.begin());
}

void Transfers::AddStats(std::map<std::string, int64_t>& stats) const {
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

absl::Status Transfers::AttachRing(std::shared_ptr<const local::Ring> ring) {
  const std::lock_guard lock(mutex_);
  if (ring_ != nullptr) return model::Error(ErrorKind::kValue, "the session has a ring already");
  ring_ = std::move(ring);
  return absl::OkStatus();
}

absl::StatusOr<const local::Ring*> Transfers::ring() {
  const std::lock_guard lock(mutex_);
  if (ring_ != nullptr) return ring_.get();
  return model::Error(ErrorKind::kValue, "the session has attached no ring over the side socket");
}

bool Transfers::uploading() {
  const std::lock_guard lock(mutex_);
  FailStalledUploads();
  return std::ranges::any_of(uploads_, [](const auto& entry) { return !entry.second->outcome; });
}

absl::Status Transfers::Upload(uint64_t id, Route route, const ChunkSource& next,
                               const std::function<bool()>& give_up) {
  std::unique_lock lock(mutex_);
  while (id > greatest_expected_ && !cancelled_ && !give_up()) {
    changed_.wait_for(lock, kPollInterval);
  }
  if (cancelled_) return SessionEnded();
  const auto found = uploads_.find(id);
  if (found == uploads_.end() || found->second->started) return Unknown("upload", id);
  const std::shared_ptr<Incoming> upload = found->second;
  upload->started = true;

  if (!upload->outcome) {
    BlockPtr block = std::move(upload->block);
    lock.unlock();
    const absl::Status status =
        model::InContext("upload", Receive(*upload, block.get(), route, next));
    block.reset();
    lock.lock();
    if (!upload->outcome) upload->outcome = status;
  }
  uploads_.erase(id);
  changed_.notify_all();
  return *upload->outcome;
}

absl::Status Transfers::Download(uint64_t id, Route route, const ChunkSink& send) {
  std::unique_lock lock(mutex_);
  if (cancelled_) return SessionEnded();
  const auto entry = downloads_.extract(id);
  lock.unlock();
  if (entry.empty()) return Unknown("download", id);
  const absl::Status status = entry.mapped()([&](int64_t offset, Bytes data) {
    ARRAYD_RETURN_IF_ERROR(NoteProgress());
    ARRAYD_RETURN_IF_ERROR(send(offset, data));
    carried(route).down += std::ssize(data);
    return absl::OkStatus();
  });
  return model::InContext("download", status);
}

void Transfers::Cancel() {
  const std::lock_guard lock(mutex_);
  cancelled_ = true;
  FailUploads(SessionEnded());
  downloads_.clear();
  descriptors_.clear();
  changed_.notify_all();
}

// The stream's destructor waits for its copies, so the block is idle on every way out.
absl::Status Transfers::Receive(const Incoming& upload, memory::Block* block, Route route,
                                const ChunkSource& next) {
  const auto count_waiting = [&](int change) {
    const std::lock_guard lock(mutex_);
    waiting_for_device_ += change;
    last_progress_ = Clock::now();
  };
  count_waiting(1);
  absl::Status idle;
  for (const memory::Fence& fence : upload.earlier_uses) idle.Update(fence.event->Wait());
  count_waiting(-1);
  ARRAYD_RETURN_IF_ERROR(idle);

  std::unique_ptr<kernels::Stream> stream;
  if (block != nullptr && !OnHost(*block)) {
    ARRAYD_ASSIGN_OR_RETURN(stream, block->device().OpenStream());
  }
  std::vector<std::byte> joined;
  int64_t received = 0;
  while (true) {
    ARRAYD_ASSIGN_OR_RETURN(const std::optional<Chunk> chunk, next());
    if (!chunk) break;
    ARRAYD_RETURN_IF_ERROR(NoteProgress());
    int64_t size = 0;
    for (const Bytes part : chunk->parts) size += std::ssize(part);
    if (chunk->offset != received || size > upload.bytes - received) {
      return model::Error(ErrorKind::kValue,
                          fmt::format("a chunk of {} bytes at offset {} does not continue the {} "
                                      "bytes received, of {}",
                                      size, chunk->offset, received, upload.bytes));
    }
    if (size == 0 || block == nullptr) continue;
    std::byte* const target = block->data() + received;
    if (stream == nullptr) {
      Join(chunk->parts, target);
    } else if (chunk->parts.size() == 1) {
      ARRAYD_RETURN_IF_ERROR(stream->CopyToDevice(target, chunk->parts.front()));
    } else {
      // A device's copy costs too much to spend on each of gRPC's small slices.
      joined.resize(size);
      Join(chunk->parts, joined.data());
      ARRAYD_RETURN_IF_ERROR(stream->CopyToDevice(target, joined));
    }
    received += size;
    carried(route).up += size;
  }
  if (received < upload.bytes) {
    return model::Error(ErrorKind::kConnection, absl::StatusCode::kDataLoss,
                        fmt::format("cut off after {} of {} bytes", received, upload.bytes));
  }
  return stream == nullptr ? absl::OkStatus() : Drain(*stream);
}

absl::Status Transfers::Send(const Outgoing& download, const ChunkSink& send) {
  const std::byte* source = download.block->data() + download.offset;
  const auto size_at = [&](int64_t offset) {
    return std::min(model::kChunkBytes, download.bytes - offset);
  };
  if (OnHost(*download.block)) {
    if (download.written.event != nullptr) ARRAYD_RETURN_IF_ERROR(download.written.event->Wait());
    for (int64_t offset = 0; offset < download.bytes; offset += model::kChunkBytes) {
      ARRAYD_RETURN_IF_ERROR(send(offset, {source + offset, static_cast<size_t>(size_at(offset))}));
    }
    return absl::OkStatus();
  }

  // Each chunk leaves the device while the one before it is being sent.
  ARRAYD_ASSIGN_OR_RETURN(const auto stream, download.block->device().OpenStream());
  if (download.written.event != nullptr) {
    ARRAYD_RETURN_IF_ERROR(stream->Await(download.written.event));
  }
  ARRAYD_ASSIGN_OR_RETURN(auto coming, stream->CopyToHost(source, size_at(0)));
  for (int64_t offset = 0; offset < download.bytes; offset += model::kChunkBytes) {
    ARRAYD_RETURN_IF_ERROR(Drain(*stream));
    const std::shared_ptr<const std::byte> ready = std::exchange(coming, nullptr);
    if (const int64_t next = offset + model::kChunkBytes; next < download.bytes) {
      ARRAYD_ASSIGN_OR_RETURN(coming, stream->CopyToHost(source + next, size_at(next)));
    }
    ARRAYD_RETURN_IF_ERROR(send(offset, {ready.get(), static_cast<size_t>(size_at(offset))}));
  }
  return absl::OkStatus();
}

// Each chunk is set aside first, so that a write never waits for the client to take it.
absl::Status Transfers::SendMapped(MappedOutgoing& download, int64_t bytes, const ChunkSink& send) {
  std::vector<std::byte> chunk;
  const auto set_aside = [&](int64_t /*offset*/, Bytes data) {
    chunk.assign(data.begin(), data.end());
    return absl::OkStatus();
  };
  for (int64_t offset = 0; offset < bytes; offset += model::kChunkBytes) {
    {
      const std::lock_guard lock(download.reading);
      ARRAYD_ASSIGN_OR_RETURN(Outgoing part, download.source);
      part.offset += offset;
      part.bytes = std::min(model::kChunkBytes, bytes - offset);
      ARRAYD_RETURN_IF_ERROR(Send(part, set_aside));
    }
    ARRAYD_RETURN_IF_ERROR(send(offset, chunk));
  }
  return absl::OkStatus();
}

absl::Status Transfers::NoteProgress() {
  const std::lock_guard lock(mutex_);
  last_progress_ = Clock::now();
  return cancelled_ ? SessionEnded() : absl::OkStatus();
}

void Transfers::FailUploads(const absl::Status& error) {
  for (auto& [id, upload] : uploads_) {
    if (upload->outcome) continue;
    upload->outcome = error;
    upload->block.reset();
  }
}

void Transfers::FailStalledUploads() {
  if (waiting_for_device_ > 0 || Clock::now() - last_progress_ < patience_) return;
  FailUploads(model::Error(ErrorKind::kTimeout,
                           fmt::format("upload: no bytes came for {} s", patience_.count())));
}

}  // namespace arrayd::session
