#include "server/memory/pool.h"

#include <gtest/gtest.h>

#include <climits>
#include <map>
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
  explicit SmallDevice(int64_t capacity) : info_{"small", "", capacity, ""} {}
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

}  // namespace
}  // namespace arrayd::memory
