#include "server/memory/pool.h"

#include <gtest/gtest.h>

#include <climits>
#include <iterator>
#include <map>
#include <random>
#include <vector>

#include "proto/model/error.h"
#include "server/memory/account.h"
#include "server/memory/block.h"

namespace arrayd::memory {
namespace {

constexpr int64_t kKiB = 1024;

// Happens when the test says so.
class ManualEvent : public kernels::Event {
 public:
  bool Ready() const override { return happened || ++polls > happens_after_polls; }
  absl::Status Wait() const override {
    happened = true;
    return absl::OkStatus();
  }
  absl::StatusOr<std::chrono::nanoseconds> Since(const Event& /*start*/) const override {
    return absl::UnimplementedError("untimed");
  }

  mutable bool happened = false;
  mutable int polls = 0;
  int happens_after_polls = INT_MAX;
};

class SmallDevice : public kernels::Device {
 public:
  explicit SmallDevice(int64_t capacity, int64_t page_bytes = 0)
      : info_{.name = "small", .memory_bytes = capacity, .page_bytes = page_bytes} {}
  ~SmallDevice() override { EXPECT_EQ(held(), 0); }

  const kernels::DeviceInfo& info() const override { return info_; }
  absl::StatusOr<std::byte*> Allocate(int64_t bytes) override {
    if (held() + bytes > info_.memory_bytes) return model::Error(model::ErrorKind::kMemory, "full");
    std::vector<std::byte> memory(bytes);
    std::byte* data = memory.data();
    blocks_[data] = std::move(memory);
    return data;
  }
  void Free(std::byte* data, int64_t bytes) override {
    EXPECT_EQ(std::ssize(blocks_.at(data)), bytes);
    blocks_.erase(data);
  }
  absl::StatusOr<std::unique_ptr<kernels::SharedMemory>> AllocateShared(
      int64_t /*bytes*/) override {
    return absl::UnimplementedError("no sharing");
  }
  absl::StatusOr<std::unique_ptr<kernels::Stream>> OpenStreamFor(
      std::shared_ptr<kernels::Share> /*share*/) override {
    return absl::UnimplementedError("no streams");
  }
  absl::Status Health() const override { return absl::OkStatus(); }

  int64_t held() const {
    int64_t bytes = 0;
    for (const auto& [data, memory] : blocks_) bytes += std::ssize(memory);
    return bytes;
  }

 private:
  kernels::DeviceInfo info_;
  std::map<std::byte*, std::vector<std::byte>> blocks_;
};

class PoolTest : public testing::Test {
 protected:
  // Allocates on stream 1, and frees while work there still uses the memory.
  std::byte* FreeWhileBusy(Allocator& allocator, int64_t bytes) {
    Block block(allocator, *allocator.Allocate(bytes, {1}));
    block.NoteWrite({1, work_});
    return block.data();
  }

  static std::unique_ptr<Block> Hold(Allocator& allocator, int64_t bytes, StreamId stream) {
    return std::make_unique<Block>(allocator, allocator.Allocate(bytes, {stream}).value());
  }

  SmallDevice device_{1024 * kKiB};
  std::shared_ptr<ManualEvent> work_ = std::make_shared<ManualEvent>();
};

TEST_F(PoolTest, TheSameStreamReusesABusyBlockAndInheritsItsFence) {
  Pool pool(device_, 64 * kKiB);
  std::byte* freed = FreeWhileBusy(pool, 4 * kKiB);

  const auto block = Hold(pool, 4 * kKiB, 1);

  EXPECT_EQ(block->data(), freed);
  ASSERT_EQ(block->uses().size(), 1);
  EXPECT_EQ(block->uses()[0].event, work_);
  EXPECT_FALSE(work_->happened);
}

TEST_F(PoolTest, AnotherStreamReusesABlockOnlyOnceItsWorkHasEnded) {
  Pool pool(device_, 64 * kKiB);
  std::byte* freed = FreeWhileBusy(pool, 4 * kKiB);

  const auto early = Hold(pool, 4 * kKiB, 2);
  work_->happened = true;
  const auto late = Hold(pool, 4 * kKiB, 2);

  EXPECT_NE(early->data(), freed);
  EXPECT_EQ(late->data(), freed);
}

TEST_F(PoolTest, ALargeBlockIsNotWastedOnASmallRequest) {
  Pool pool(device_, 64 * kKiB);
  std::byte* freed = FreeWhileBusy(pool, 8 * kKiB);

  EXPECT_NE(Hold(pool, 4 * kKiB, 1)->data(), freed);
}

TEST_F(PoolTest, AtItsLimitItWaitsForCachedBlocksDropsThemAndRetries) {
  Pool pool(device_, 64 * kKiB);
  FreeWhileBusy(pool, 40 * kKiB);
  work_->happens_after_polls = 10;

  const auto block = Hold(pool, 60 * kKiB, 1);

  EXPECT_GT(work_->polls, 10);
  EXPECT_EQ(pool.usage().cached, 0);
  EXPECT_EQ(device_.held(), 60 * kKiB);
}

TEST_F(PoolTest, WhenTheDeviceIsFullItDropsCachedBlocksAndRetries) {
  Pool pool(device_, 8192 * kKiB);
  FreeWhileBusy(pool, 600 * kKiB);
  work_->happened = true;

  const auto block = Hold(pool, 700 * kKiB, 1);

  EXPECT_EQ(device_.held(), 700 * kKiB);
}

TEST_F(PoolTest, ItDoesNotWaitForABusyBlockThatItCanDoWithout) {
  Pool pool(device_, 256 * kKiB);
  FreeWhileBusy(pool, kKiB);
  const auto kept = Hold(pool, 180 * kKiB, 2);
  Hold(pool, 50 * kKiB, 2);

  const auto block = Hold(pool, 70 * kKiB, 2);

  EXPECT_EQ(pool.usage().cached, kKiB);
}

TEST_F(PoolTest, ACancelledRequesterStopsWaiting) {
  Pool pool(device_, 64 * kKiB);
  FreeWhileBusy(pool, 40 * kKiB);
  const std::atomic<bool> cancelled = true;

  EXPECT_FALSE(pool.Allocate(60 * kKiB, {2, &cancelled}).ok());
}

TEST_F(PoolTest, AFailedAllocationNamesTheSizesAndLeavesUsageUnchanged) {
  Pool pool(device_, 64 * kKiB);
  Account account(pool);
  const auto block = Hold(account, 32 * kKiB, 1);

  const absl::Status status = account.Allocate(48 * kKiB, {1}).status();

  EXPECT_EQ(model::KindOf(status), model::ErrorKind::kMemory);
  EXPECT_EQ(status.message(),
            "out of memory on small: 49152 bytes asked for, with 32768 in use of 65536");
  EXPECT_FALSE(account.Allocate(INT64_MAX, {1}).ok());
  EXPECT_EQ(pool.usage().in_use, 32 * kKiB);
  EXPECT_EQ(account.usage().in_use, 32 * kKiB);
}

TEST_F(PoolTest, DroppingOneUsersCacheSparesAnothers) {
  Pool pool(device_, 1024 * kKiB);
  Account leaving(pool);
  Account staying(pool);
  FreeWhileBusy(leaving, 4 * kKiB);
  FreeWhileBusy(staying, 16 * kKiB);
  work_->happened = true;

  pool.DropCachedOf(&leaving);

  EXPECT_EQ(pool.usage().cached, 16 * kKiB);
  EXPECT_EQ(device_.held(), 16 * kKiB);
}

TEST_F(PoolTest, AnAccountRemembersItsPeak) {
  Pool pool(device_, 64 * kKiB);
  Account account(pool);

  const auto kept = Hold(account, 4 * kKiB, 1);
  Hold(account, 8 * kKiB, 1);

  EXPECT_EQ(account.usage().in_use, 4 * kKiB);
  EXPECT_EQ(account.usage().peak, 12 * kKiB);
  EXPECT_EQ(account.usage().allocations, 2);
}

constexpr int64_t kPage = 4 * kKiB;

TEST(Slabs, NeverOverlapTwoBlocksAndEndUpWhole) {
  SmallDevice device(65536 * kKiB, kPage);
  Slabs slabs(device, device.info().memory_bytes);
  std::mt19937 random(1);
  std::map<std::byte*, int64_t> live;

  for (int step = 0; step < 20000; ++step) {
    if (random() % 400 < live.size()) {
      const auto freed = std::next(live.begin(), random() % live.size());
      slabs.Free(freed->first, freed->second);
      live.erase(freed);
      if (step % 100 == 0) slabs.Trim();
      continue;
    }
    const int most = 1 << random() % 9;
    const int64_t bytes = 256 * (1 + random() % most);
    const auto [block, is_new] = live.emplace(slabs.Allocate(bytes).value(), bytes);
    ASSERT_TRUE(is_new);
    const auto next = std::next(block);
    ASSERT_TRUE(next == live.end() || block->first + bytes <= next->first);
    ASSERT_TRUE(block == live.begin() ||
                std::prev(block)->first + std::prev(block)->second <= block->first);
  }
  for (const auto& [data, bytes] : live) slabs.Free(data, bytes);

  EXPECT_TRUE(slabs.Trim());
  EXPECT_EQ(device.held(), 0);
}

TEST(Slabs, AreSharedBySmallBlocksAndOutlastThem) {
  SmallDevice device(1024 * kKiB, kPage);
  Slabs slabs(device, 1024 * kKiB);
  std::vector<std::byte*> blocks(32);

  for (std::byte*& block : blocks) block = slabs.Allocate(256).value();
  for (std::byte* block : blocks) slabs.Free(block, 256);

  EXPECT_EQ(device.held(), 2 * kPage);
}

TEST(Slabs, ThatAreEmptyMakeWayAtTheLimitAndWhenTheDeviceIsFull) {
  for (const auto& [capacity, limit] : {std::pair(1024, 128), std::pair(128, 1024)}) {
    SmallDevice device(capacity * kKiB, kPage);
    Slabs slabs(device, limit * kKiB);
    slabs.Free(slabs.Allocate(80 * kKiB).value(), 80 * kKiB);
    std::byte* const small = slabs.Allocate(256).value();

    std::byte* const large = slabs.Allocate(100 * kKiB).value();

    EXPECT_EQ(device.held(), 100 * kKiB + kPage);
    slabs.Free(small, 256);
    slabs.Free(large, 100 * kKiB);
  }
}

}  // namespace
}  // namespace arrayd::memory
