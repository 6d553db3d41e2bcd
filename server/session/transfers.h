#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "kernels/device.h"
#include "proto/model/descriptor.h"
#include "server/memory/block.h"
#include "server/schedule/queue.h"
#include "server/session/packer.h"

namespace arrayd::local {
class Ring;
}

namespace arrayd::session {

// Where a session's operations meet the calls that carry their bytes. Each call copies on a stream
// of its own, so the session goes on meanwhile. Thread-safe.
class Transfers {
 public:
  using Bytes = std::span<const std::byte>;
  struct Chunk {
    int64_t offset = 0;
    std::span<const Bytes> parts;
  };
  // Nothing when the client has sent its last. A chunk is valid until the next call.
  using ChunkSource = std::function<absl::StatusOr<std::optional<Chunk>>()>;
  using ChunkSink = std::function<absl::Status(int64_t offset, Bytes data)>;
  // Tells the client that one more piece of the ring has been copied. Any thread may call it.
  using PieceDone = std::function<void()>;
  // Where in the ring the client wants a download's next bytes.
  using PieceSource = std::function<absl::StatusOr<std::span<std::byte>>()>;
  using BlockPtr = std::shared_ptr<memory::Block>;

  // An upload fails once no transfer of the session has moved for `patience`. If `resumable`, a
  // transfer outlives its calls until it is forgotten, and each may carry on where another broke.
  Transfers(std::chrono::seconds patience, bool resumable)
      : patience_(patience), resumable_(resumable) {}

  // For the session's thread. An id is claimed before it is used.
  absl::Status Claim(uint64_t id);
  // Returns a function that waits for the bytes. An error in place of a block goes to the call.
  std::function<absl::Status()> ExpectUpload(uint64_t id, absl::StatusOr<BlockPtr> block,
                                             int64_t bytes);
  // The lease is null if there are no bytes.
  void OfferDownload(uint64_t id, const Elements& elements, int64_t bytes);
  // The work behind an offered download has ended well. Until then none of its bytes leave.
  void Approve(uint64_t id);
  // For the side socket to hand over. Only the latest few are kept, and none outlasts its shared
  // block: a descriptor would keep memory for which nobody is charged.
  void OfferDescriptor(uint64_t id, const BlockPtr& block);
  // The client is done with it.
  void Forget(uint64_t id);
  bool uploading();
  // Whether any bytes are still to come or to go.
  bool Owes();
  void NoteSharedBatch() { shared_batches_.fetch_add(1, std::memory_order_relaxed); }
  // Adds what each route has carried.
  void AddStats(std::map<std::string, int64_t>& stats) const;

  // For the side socket.
  absl::StatusOr<model::Descriptor> TakeDescriptor(uint64_t id);
  // `bytes` is all of the ring, which counts against `rings`.
  absl::Status AttachRing(std::shared_ptr<const local::Ring> ring, std::span<std::byte> bytes,
                          tenant::Quota& rings);
  // It lasts as long as this does.
  absl::StatusOr<const local::Ring*> ring();

  // For the calls. `give_up` is polled until the session has reached the upload's operation.
  // With `done`, each chunk is a piece of the ring, and stays valid until that has been called for
  // it.
  absl::Status Upload(uint64_t id, const ChunkSource& next, const std::function<bool()>& give_up,
                      const PieceDone& done = nullptr);
  // How many of an upload's bytes are in.
  absl::StatusOr<int64_t> Received(uint64_t id);
  absl::Status Download(uint64_t id, int64_t start, const ChunkSink& send);
  absl::Status DownloadShared(uint64_t id, const PieceSource& next, const PieceDone& done);

  // Fails every transfer, present and future.
  void Cancel();

 private:
  enum class Route : uint8_t { kStreamed, kShared };
  using Clock = std::chrono::steady_clock;

  // Where an upload's bytes go. The queue's destructor waits for its copies, so the block is idle
  // on every way out.
  struct Landing {
    std::mutex writing;  // For one chunk, so that a call which hangs holds up no other.
    BlockPtr block;
    memory::Fences earlier_uses;
    std::optional<schedule::Queue> queue;
    std::vector<std::byte> joined;
  };

  struct Incoming {
    std::shared_ptr<Landing> landing;  // Until there is an outcome.
    int64_t bytes = 0;
    std::atomic<int64_t> received = 0;  // Changes under Landing::writing.
    bool started = false;
    std::optional<absl::Status> outcome;

    // The first outcome stands.
    void Settle(const absl::Status& status);
  };

  struct Outgoing {
    std::shared_ptr<const memory::Lease> lease;
    int64_t offset = 0;  // In the block, or among the packed bytes of what is scattered.
    int64_t bytes = 0;
    std::optional<Scattered> scattered;
    bool approved = false;
  };

  struct Carried {
    std::atomic<int64_t> up = 0;
    std::atomic<int64_t> down = 0;
  };

  Carried& carried(Route route) { return route == Route::kShared ? shared_ : streamed_; }
  // False if the chunks ended before the array did.
  absl::StatusOr<bool> Receive(Incoming& upload, const ChunkSource& next, const PieceDone& done);
  // Gives the events until which the chunk is still read.
  absl::StatusOr<schedule::Events> Land(Incoming& upload, Landing& landing, Route route,
                                        const Chunk& chunk);
  absl::Status AwaitEarlierUses(Landing& landing);
  // Calls `carry` with the download's bytes from `start` on, if there are any.
  absl::Status Fetch(uint64_t id, int64_t start,
                     absl::FunctionRef<absl::Status(const Outgoing&)> carry);
  absl::Status SendChunks(const Outgoing& download, Route route, const ChunkSink& send);
  absl::Status FillRing(const Outgoing& download, const PieceSource& next, const PieceDone& done);
  absl::Status FillPinnedRing(const Outgoing& download, const PieceSource& next,
                              const PieceDone& done);
  bool PinRing(const memory::Block& block);
  static absl::Status Send(const Outgoing& download, const ChunkSink& send);
  absl::Status NoteProgress();
  // These need the lock.
  void FailUploads(const absl::Status& error);
  void FailStalledUploads();

  const std::chrono::seconds patience_;
  const bool resumable_;
  Carried streamed_;
  Carried shared_;
  std::atomic<int64_t> shared_batches_ = 0;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<uint64_t, std::shared_ptr<Incoming>> uploads_;
  std::map<uint64_t, Outgoing> downloads_;
  int sending_ = 0;
  std::map<uint64_t, std::weak_ptr<memory::Block>> descriptors_;
  std::shared_ptr<const local::Ring> ring_;
  std::span<std::byte> ring_bytes_;
  std::optional<tenant::Holding> ring_charged_;
  uint64_t greatest_claimed_ = 0;
  uint64_t greatest_expected_ = 0;
  Clock::time_point last_progress_;
  // Calls that wait for the device, which is no fault of the client's.
  int waiting_for_device_ = 0;
  bool cancelled_ = false;
};

}  // namespace arrayd::session
