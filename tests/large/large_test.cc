// Arrays of more than 2^32 elements. Needs 6 GiB on the device, and 4 GiB of host memory and disk.
#include <arrayd/arrayd.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <optional>
#include <utility>
#include <vector>

#include "tests/harness/daemon.h"

namespace arrayd {
namespace {

using testing::ElementsAre;

constexpr int64_t kLimit = int64_t{1} << 32;
constexpr int64_t kColumns = 1 << 20;
constexpr int64_t kRows = kLimit / kColumns + 1;
constexpr int64_t kSize = kRows * kColumns;

// Every element is kFill but these two. An index cut to 32 bits finds kFill in their place.
constexpr uint8_t kFill = 2;
constexpr uint8_t kHigh = 200;
constexpr uint8_t kLow = 1;
constexpr int64_t kHighAt = kLimit + 5;
constexpr int64_t kLowAt = kSize - 1;
constexpr uint64_t kSum = kFill * (kSize - 2) + kHigh + kLow;

class LargeArray : public testing::Test {
 protected:
  void SetUp() override {
    if (harness::TestDevice() != "cpu" && std::getenv("ARRAYD_TEST_STAND_IN") != nullptr) {
      GTEST_SKIP() << "2^32 elements need a real GPU: the driver stand-in interprets every thread";
    }
    // Too little for a second copy.
    daemon_.emplace(std::vector<std::string>{"--device-memory", "6GiB"});
    session_ = connect(daemon_->address());
  }

  Array Marked() const {
    Array a = session_.full({kSize}, kFill, DType::uint8);
    a.slice(kHighAt, ellipsis).fill(kHigh);
    a.slice(kLowAt, ellipsis).fill(kLow);
    return a;
  }

  static void ExpectMarked(const Array& a) {
    EXPECT_EQ(a.size(), kSize);
    EXPECT_EQ(a.sum().item<uint64_t>(), kSum);
    EXPECT_EQ(a.argmax().item<int64_t>(), kHighAt);
    EXPECT_EQ(a.argmin().item<int64_t>(), kLowAt);
  }

  std::optional<harness::Daemon> daemon_;
  Session session_;
};

TEST_F(LargeArray, IsSlicedAtAnyOffsetAndStride) {
  const Array a = Marked();

  EXPECT_THAT(a.slice(Slice{kHighAt - 1, kHighAt + 2}).to_vector<uint8_t>(),
              ElementsAre(kFill, kHigh, kFill));
  EXPECT_THAT(a.slice(Slice{.start = 5, .step = kLimit}).to_vector<uint8_t>(),
              ElementsAre(kFill, kHigh));
  EXPECT_THAT(a.slice(Slice{.step = -kLimit}).to_vector<uint8_t>(), ElementsAre(kLow, kFill));
  EXPECT_EQ(a.reshape({kRows, kColumns}).slice(-1, 5).item<uint8_t>(), kHigh);
}

TEST_F(LargeArray, IsReducedWholeAndAlongEachAxis) {
  const Array a = Marked();
  const Array matrix = a.reshape({kRows, kColumns});

  ExpectMarked(a);
  EXPECT_EQ((a == kFill).sum().item<int64_t>(), kSize - 2);
  EXPECT_EQ(matrix.max(1).argmax().item<int64_t>(), kRows - 1);
  EXPECT_EQ(matrix.argmax(0).slice(5).item<int64_t>(), kRows - 1);
}

TEST_F(LargeArray, IsUpdatedInPlaceToItsEnd) {
  Array a = Marked();

  a += 1;

  EXPECT_EQ(a.sum().item<uint64_t>(), kSum + kSize);
  EXPECT_EQ(a.slice(kHighAt).item<uint8_t>(), kHigh + 1);
}

TEST_F(LargeArray, IsTransferredBothWaysAsATypedArray) {
  std::vector<uint8_t> host(kSize);
  std::memset(host.data(), kFill, kSize);
  host[kHighAt] = kHigh;
  host[kLowAt] = kLow;

  const auto typed = TypedArray<uint8_t>::from_host(session_, {kSize}, host);
  std::memset(host.data(), 0, kSize);
  typed.to_host(host);

  EXPECT_EQ(typed.size(), kSize);
  EXPECT_EQ(typed.slice(Slice{kHighAt}).offset(), kHighAt);
  ExpectMarked(typed.array());
  EXPECT_EQ(std::exchange(host[kHighAt], kFill), kHigh);
  EXPECT_EQ(std::exchange(host[kLowAt], kFill), kLow);
  // Each element equals the next. A loop would take minutes in an unoptimised test.
  EXPECT_EQ(std::memcmp(host.data(), host.data() + 1, kSize - 1), 0);
}

TEST_F(LargeArray, IsSavedAndLoaded) {
  constexpr int64_t kHeaderBytes = 128;
  const harness::TempFolder folder;
  const std::string path = folder.path() + "/large.npy";

  save(path, Marked());

  EXPECT_EQ(std::filesystem::file_size(path), kHeaderBytes + kSize);
  EXPECT_EQ(std::ifstream(path, std::ios::binary).seekg(kHeaderBytes + kHighAt).get(), kHigh);
  ExpectMarked(load(session_, path));
}

}  // namespace
}  // namespace arrayd
