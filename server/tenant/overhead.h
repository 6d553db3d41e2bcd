#pragma once

#include <cstdint>
#include <string_view>

#include "server/tenant/launches.h"
#include "server/tenant/quota.h"

namespace arrayd::tenant {

// What a tenant makes the daemon hold in the host's memory beside the elements of its arrays. Each
// kind is free up to a point, so that a small quota is about arrays alone, and beyond that is
// charged as an array on the CPU would be. docs/tenants.md has the same figures. Thread-safe.
struct Overhead {
  static constexpr int64_t kKiB = 1 << 10;
  static constexpr int64_t kMiB = 1 << 20;

  // A handle and a block take about 1.6 KiB together. They cost a page, which is what a small array
  // keeps from the system once its neighbours in the heap have gone.
  static constexpr Price kHandle{.bytes = 2 * kKiB, .free = 4096};
  static constexpr Price kBlock{.bytes = 2 * kKiB, .free = 4096};
  static constexpr Price kQueued{.bytes = 2 * kKiB, .free = 4096};
  static constexpr Price kName{.bytes = 8 * kKiB, .free = 256};
  static constexpr Price kGrantByte{.bytes = 1, .free = kMiB};
  static constexpr Price kPool{.bytes = kKiB, .free = 1024};
  // Their threads' stacks and working memory, and their queues.
  static constexpr Price kSession{.bytes = 512 * kKiB, .free = 32};
  static constexpr Price kStream{.bytes = 256 * kKiB, .free = 64};
  static constexpr Price kRingByte{.bytes = 1, .free = 40 * kMiB};
  static constexpr Price kAnswerByte{.bytes = 1, .free = 16 * kMiB};
  static constexpr int64_t kMostQueuedUploadBytes = 16 * kMiB;

  // Both arguments outlive it.
  Overhead(std::string_view tenant, Payer& payer)
      : blocks(tenant, "arrays in memory", payer, kBlock),
        grants(tenant, "bytes of lists of readers and writers", payer, kGrantByte),
        pools(tenant, "pools", payer, kPool),
        streams(tenant, "streams", payer, kStream),
        rings(tenant, "bytes of rings", payer, kRingByte),
        unread(tenant, "bytes of unread answers", payer, kAnswerByte),
        kept(tenant, "bytes of answers kept for a resume", payer, kAnswerByte),
        upload_bytes(tenant, "bytes of queued uploads", kMostQueuedUploadBytes) {}

  // A session can do without rings, so they get only a small part of what the tenant may have.
  void FitRingsTo(int64_t host_limit) { rings.set_limit(kRingByte.free + host_limit / 8); }

  Quota blocks;
  Quota grants;
  Quota pools;
  Quota streams;
  Quota rings;
  Quota unread;
  Quota kept;
  // Inline uploads that wait in streams' queues.
  Quota upload_bytes;
  Launches uploads{upload_bytes};
};

}  // namespace arrayd::tenant
