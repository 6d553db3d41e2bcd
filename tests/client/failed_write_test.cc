// A failed write is thrown once, by a read of its own array or by synchronize.
#include <chrono>
#include <csignal>

#include "tests/client/fixture.h"

namespace arrayd::test {
namespace {

using Ints = std::vector<int32_t>;

class FailedWrite : public SessionTest {
 protected:
  void WriteOutOfRange(const Array& target) const { target.put(session_.full(1, 9), 1); }
  static testing::AssertionResult Throws(const std::function<void()>& read) {
    return Fails(ErrorKind::index, "index 9", read);
  }
  // An array that holds an error for good.
  Array Spoiled() const { return target_.take(session_.full(1, 9)); }

  // The daemon makes its one report to a wait that has timed out.
  void AbandonWait(const Array& array) {
    daemon_.Signal(SIGSTOP);
    EXPECT_FALSE(array.wait_for(std::chrono::milliseconds(1)));
    daemon_.Signal(SIGCONT);
  }

  const Array target_ = session_.zeros(2, DType::int32);
  Ints host_ = Ints(2);
};
ARRAYD_OVER_BOTH_TRANSPORTS(FailedWrite);

TEST_P(FailedWrite, PassesByEventsAndUnrelatedReads) {
  WriteOutOfRange(target_);

  session_.current_stream().record().wait();
  session_.ones(1).wait();

  EXPECT_TRUE(Throws([&] { target_.wait(); }));
  EXPECT_EQ(target_.to_vector<int32_t>(), (Ints{0, 0}));
}

TEST_P(FailedWrite, WhoseReportNobodyTookIsThrownByTheNextReadOfItsArray) {
  const harness::TempFolder folder;
  const std::vector<std::function<void()>> reads = {
      [&] { target_.wait(); },
      [&] { target_.slice(Slice{1}).to_vector<int32_t>(); },
      [&] { target_.get_async(Bytes(host_), nullptr).wait(); },
      [&] { save(folder.path() + "/a.npy", target_); },
      [&] { target_.publish("a"); },
      [&] { session_.synchronize(); }};
  for (const auto& read : reads) {
    for (const bool by_timeout : {false, true}) {
      WriteOutOfRange(target_);
      by_timeout ? AbandonWait(target_) : void(target_.get_async(Bytes(host_), nullptr));

      session_.ones(1).wait();

      EXPECT_TRUE(Throws(read));
      EXPECT_NO_THROW(session_.synchronize());
    }
  }
  EXPECT_TRUE(session_.published().empty());
}

TEST_P(FailedWrite, IsFoundThroughAnotherHandleOfTheArray) {
  target_.publish("a");
  const Array attached = session_.attach("a");
  WriteOutOfRange(target_);

  AbandonWait(target_);

  EXPECT_TRUE(Throws([&] { attached.wait(); }));
}

TEST_P(FailedWrite, NoneOfManyAlikeIsDropped) {
  constexpr int kArrays = 40;
  for (int i = 0; i < kArrays; ++i) {
    const Array array = session_.zeros(2, DType::int32);
    WriteOutOfRange(array);
    if (i % 2 == 0) array.get_async(Bytes(host_), nullptr);
  }

  for (int i = 0; i < kArrays; ++i) ASSERT_TRUE(Throws([&] { session_.synchronize(); })) << i;
  EXPECT_NO_THROW(session_.synchronize());
}

TEST_P(FailedWrite, OnAStreamThatIsGoneIsThrownBySynchronize) {
  {
    const StreamGuard guard(session_.stream());
    WriteOutOfRange(target_);
  }

  EXPECT_TRUE(Throws([&] { session_.synchronize(); }));
}

TEST_P(FailedWrite, IsThrownByTheEventOfSetAsyncAndNotAgain) {
  const Array homeless = session_.zeros(4, DType::int32, Order::c, session_.pool("none\xff", 0));

  const Event written = homeless.slice(Slice{2}).set_async(Bytes(host_), nullptr);

  EXPECT_TRUE(Fails(ErrorKind::memory, "none?", [&] { written.wait(); }));
  EXPECT_NO_THROW(session_.synchronize());
}

TEST_P(FailedWrite, OfAJoinLeavesAllOfOutAsItWas) {
  concat({session_.ones(1, DType::int32), Spoiled()}, 0, {}, target_);

  EXPECT_TRUE(Throws([&] { target_.wait(); }));
  EXPECT_EQ(target_.to_vector<int32_t>(), (Ints{0, 0}));
}

TEST_P(FailedWrite, ThatFillsAResultSpoilsItForGood) {
  const Array result = full_like(target_, Spoiled());

  for (int read = 0; read < 2; ++read) EXPECT_TRUE(Throws([&] { result.wait(); }));
}

TEST_P(FailedWrite, IsThrownByFunctionsThatWaitForACountOrAFlag) {
  const std::vector<std::function<void()>> functions = {
      [&] { target_.nonzero(); },
      [&] { target_.slice(target_ > 0).size(); },
      [&] { unique(target_); },
      [&] { bincount(target_); },
      [&] { session_.ones(2).repeat(target_); },
      [&] { array_equal(target_, target_); },
      [&] { session_.ones({2, 2}).slice(target_.max()); }};
  for (const auto& function : functions) {
    WriteOutOfRange(target_);

    EXPECT_TRUE(Throws(function));
    EXPECT_NO_THROW(session_.synchronize());
  }
}

}  // namespace
}  // namespace arrayd::test
