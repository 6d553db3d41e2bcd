#include "proto/codec/profile.h"

#include <gtest/gtest.h>

#include <random>

namespace arrayd::model {
namespace {

constexpr Timeline::Track kKernels;
constexpr Timeline::Track kSteps{Timeline::Activity::kSmallSteps};

TEST(Timeline, StaysBoundedOrderedAndExact) {
  std::mt19937 random(1);
  Timeline timeline;
  constexpr int64_t kCount = 300'000;
  int64_t busy = 0;
  for (int64_t i = 0; i < kCount; ++i) {
    const auto length = static_cast<int64_t>(random() % 3000);
    timeline.Add(i % 3 == 0 ? kSteps : kKernels, {.begin = i * 2000, .length = length});
    busy += length;
    ASSERT_LE(timeline.size(), Timeline::kMostSpans);
  }

  int64_t count = 0;
  for (const auto& [track, spans] : timeline.tracks()) {
    int64_t end = 0;
    for (const Timeline::Span& span : spans) {
      ASSERT_GE(span.begin, std::exchange(end, span.end()));
      count += span.count;
      busy -= span.busy;
    }
  }
  EXPECT_EQ(count, kCount);
  EXPECT_EQ(busy, 0);
}

TEST(Timeline, AJoinedSpanShowsWhatTookMostOfIt) {
  Timeline timeline;
  timeline.Add(kKernels, {1, 0, 30});
  for (int i = 1; i <= 4; ++i) timeline.Add(kKernels, {2, 100 * i, 10});
  timeline.Add(kKernels, {3, 500, 5000});

  timeline.Coarsen(1000);

  const std::vector<Timeline::Span>& spans = timeline.tracks().at(kKernels);
  ASSERT_EQ(spans.size(), 2);
  EXPECT_EQ(spans[0].subject, 2);
  EXPECT_EQ(spans[1].subject, 3);
}

TEST(ProfilePages, RefuseWhatRefersToNothing) {
  ProfileReport sent{.began = 1, .work = {{.device = 1}}};
  sent.timeline.Add(kKernels, {0, 0, 10});
  const auto decodes = [&](size_t devices) {
    ProfileReport got;
    return codec::DecodePage(codec::EncodePages(sent).at(0), devices, got).ok();
  };

  EXPECT_TRUE(decodes(2));
  EXPECT_FALSE(decodes(1));
  sent.timeline.Add(kKernels, {1, 20, 10});
  EXPECT_FALSE(decodes(2));
}

}  // namespace
}  // namespace arrayd::model
