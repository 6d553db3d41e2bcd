#include "proto/local/message_ring.h"

#include <gtest/gtest.h>

#include <cstring>
#include <random>
#include <string>
#include <thread>

#include "proto/local/spinner.h"

namespace arrayd::local {
namespace {

using Next = RingReader::Next;

class MessageRing : public testing::Test {
 protected:
  // The client's ring, as docs/protocol.md lays it out.
  static constexpr size_t kTakenAt = 128;
  static constexpr size_t kFirstRecordAt = 4096;

  void Scribble(size_t address, uint64_t value) {
    std::memcpy(&client_->memory->bytes()[address], &value, sizeof(value));
  }

  const model::Descriptor memory_ = *Ring::Create(MessageRings::kBytes);
  const std::shared_ptr<MessageRings> client_ =
      *MessageRings::Map(memory_, MessageRings::End::kClient);
  // Over the same mapping, so that ThreadSanitizer sees both ends use the same words.
  RingReader reader_{*reinterpret_cast<RingControl*>(client_->memory->bytes().data()),
                     &client_->memory->bytes()[kFirstRecordAt]};
  RingWriter& writer_ = client_->writer;
  std::string message_;
};

TEST_F(MessageRing, MessagesOfAllSizesCrossBetweenThreadsWholeAndInOrder) {
  constexpr int kCount = 3000;
  const auto next = [](std::mt19937& random) {
    const size_t size = 1 + random() % (size_t{1} << random() % 18);
    std::string message(size, static_cast<char>(random()));
    message.back() = static_cast<char>(size);
    return message;
  };
  const std::jthread sender([&] {
    std::mt19937 random(1);
    for (int i = 0; i < kCount; ++i) {
      for (const std::string message = next(random); !writer_.Write(message, 0);) {
        std::this_thread::yield();
      }
    }
  });

  std::mt19937 random(1);
  Spinner spinner;
  int right = 0;
  for (int i = 0; i < kCount; ++i) {
    while (!spinner.SpinYielding(reader_.bell(), [&] { return reader_.HasNews(0); }))
      std::this_thread::yield();
    right += reader_.Take(message_) && message_ == next(random) ? 1 : 0;
  }

  EXPECT_EQ(right, kCount);
  EXPECT_EQ(reader_.Peek(0), Next::kNowhere);
}

TEST_F(MessageRing, AFullRingTakesMoreOnlyOnceItIsRead) {
  const std::string quarter(kMessageRingBytes / 4, 'x');
  for (int i = 0; i < 3; ++i) ASSERT_TRUE(writer_.Write(quarter, 0));

  EXPECT_FALSE(writer_.Write(quarter, 0));
  ASSERT_TRUE(reader_.Take(message_));
  EXPECT_TRUE(writer_.Write(quarter, 0));
}

TEST_F(MessageRing, AMessageWaitsForThoseThatWentByTheCallBeforeIt) {
  writer_.NoteSentByCall(UINT32_MAX);
  EXPECT_EQ(reader_.Peek(UINT32_MAX - 1), Next::kOnCall);
  EXPECT_EQ(reader_.Peek(UINT32_MAX), Next::kNowhere);

  ASSERT_TRUE(writer_.Write("older", UINT32_MAX));
  writer_.NoteSentByCall(0);
  ASSERT_TRUE(writer_.Write("newer", 0));

  EXPECT_EQ(reader_.Peek(UINT32_MAX), Next::kInRing);
  ASSERT_TRUE(reader_.Take(message_));
  EXPECT_EQ(reader_.Peek(UINT32_MAX), Next::kOnCall);
  EXPECT_EQ(reader_.Peek(0), Next::kInRing);
}

TEST_F(MessageRing, OnlyASleeperIsWokenAndOnlyOnce) {
  reader_.bell().Wake();
  ASSERT_TRUE(writer_.Write("first", 0));
  EXPECT_FALSE(writer_.TakeWakeRequest());
  EXPECT_FALSE(reader_.Sleep(0));
  ASSERT_TRUE(reader_.Take(message_));

  ASSERT_TRUE(reader_.Sleep(0));
  ASSERT_TRUE(writer_.Write("second", 0));
  EXPECT_TRUE(writer_.TakeWakeRequest());
  EXPECT_FALSE(writer_.TakeWakeRequest());
}

TEST_F(MessageRing, AnImpossibleSizeOrPositionIsRefused) {
  for (const uint64_t header : {uint64_t{1} << 32, uint64_t{kMessageRingBytes}, ~uint64_t{0}}) {
    Scribble(kFirstRecordAt, header);
    EXPECT_FALSE(reader_.Take(message_)) << header;
  }

  const std::string most(kMessageRingBytes * 3 / 4, 'x');
  ASSERT_TRUE(writer_.Write(most, 0));
  Scribble(kTakenAt, 5 * kMessageRingBytes);
  EXPECT_FALSE(writer_.Write(most, 0));
}

TEST_F(MessageRing, SpinningStopsOnceItHasFailedAFewTimes) {
  Spinner spinner;
  EXPECT_FALSE(spinner.Rests(Spinner::Clock::now()));

  for (int i = 0; i < 4; ++i)
    EXPECT_FALSE(spinner.SpinYielding(reader_.bell(), [] { return false; }));

  EXPECT_TRUE(spinner.Rests(Spinner::Clock::now()));
}

}  // namespace
}  // namespace arrayd::local
