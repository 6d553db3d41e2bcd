#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "client/src/transport/batcher.h"
#include "client/src/transport/link.h"
#include "client/src/transport/replies.h"
#include "client/src/transport/side_socket.h"
#include "client/src/transport/transfer_queue.h"

namespace arrayd::client {

// Chooses how an array's bytes travel, and sets them going: inside an operation or its completion,
// through memory that is shared with the daemon, or in calls of their own.
class Transfers {
 public:
  Transfers(Link& link, Batcher& batcher, Replies& replies,
            const TransferQueue::Interrupts& interrupts)
      : link_(link),
        batcher_(batcher),
        replies_(replies),
        uploads_(link.channel(), interrupts),
        downloads_(link.channel(), interrupts) {}

  // Once, after connecting, and without the lock. Whatever stands in its way, messages still work.
  void ShareMemory();
  // Null unless descriptors can pass between this process and the daemon.
  const SideSocket* side_socket() const { return ring_ ? &*side_socket_ : nullptr; }

  static bool FitsInline(int64_t bytes);
  uint64_t NewId() { return ++last_id_; }

  // The daemon must have been sent the operation.
  void StartUpload(const ReplyPtr& reply, uint64_t transfer, std::span<const std::byte> source);
  // The transfer that a download of that size needs, or 0 if its completion can carry it.
  uint64_t RouteDownload(int64_t bytes);
  void OnDownloadAnswered(const ReplyPtr& reply, const model::Completion& completion);

  // As in TransferQueue.
  void Suspend();
  void Resume();
  bool empty() const { return uploads_.empty() && downloads_.empty(); }
  uint64_t headway() const { return uploads_.headway() + downloads_.headway(); }

 private:
  Transfer TransferFor(const ReplyPtr& reply, uint64_t transfer, Transfer::Host host);

  Link& link_;
  Batcher& batcher_;
  Replies& replies_;
  std::optional<SideSocket> side_socket_;
  std::shared_ptr<const local::Ring> ring_;
  TransferQueue uploads_;
  TransferQueue downloads_;
  uint64_t last_id_ = 0;
  int64_t inline_bytes_owed_ = 0;
};

}  // namespace arrayd::client
