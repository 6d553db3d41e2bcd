#include "kernels/cpu/program/series.h"

#include <gtest/gtest.h>

#include <numeric>
#include <vector>

#include "kernels/cpu/cpu_device.h"
#include "tests/kernels/device_fixture.h"
#include "tests/reference/samples.h"

namespace arrayd::kernels::cpu {
namespace {

using model::Dims;
using model::DType;

constexpr int64_t kRows = 48;
constexpr int64_t kColumns = 40;
constexpr int64_t kDepth = 12;
constexpr int64_t kRow = kColumns * kDepth;
constexpr int64_t kArray = (kRows + 2) * kRow;

// a * a - b, which wraps around, and so loses nothing of what came before.
const Program& Mix() {
  static const Program program = {
      {{.dtype = DType::kUInt64, .args = {0}},
       {.dtype = DType::kUInt64, .args = {1}},
       {Step::Kind::kApply, DType::kUInt64, model::Op::kMultiply, {0, 0}},
       {Step::Kind::kApply, DType::kUInt64, model::Op::kSubtract, {2, 1}}},
      {{3, 2}}};
  return program;
}

// Three arrays, each with a spare row at either end.
class Arrays {
 public:
  Arrays() : elements_(3 * kArray) { std::iota(elements_.begin(), elements_.end(), 1); }

  // array[1 + shift:, :, depth], or all depths if that is not given.
  Operand At(int64_t array, int64_t shift, std::optional<int64_t> depth) {
    uint64_t* first = &elements_[array * kArray + (1 + shift) * kRow + depth.value_or(0)];
    return {reinterpret_cast<std::byte*>(first), {8 * kRow, depth ? 8 * kDepth : 8}};
  }

  // Mostly within rows, and sometimes from a neighbour, one row, or the rows in reverse.
  Arguments Random(reference::Random& random) {
    const bool columns = random.Below(3) > 0;
    const auto depth = [&] { return columns ? std::optional(random.Below(kDepth)) : std::nullopt; };
    const int64_t target = random.Below(3);
    Operand other = At((target + 1 + random.Below(2)) % 3,
                       random.Below(6) == 0 ? random.Below(3) - 1 : 0, depth());
    if (const int64_t kind = random.Below(16); kind < 2) {
      other.data += (kRows - 1) * other.strides[0];
      other.strides[0] *= -kind;
    }
    return {{kRows, columns ? kColumns : kRow},
            {other, At(target, 0, depth()), At(target, 0, depth())}};
  }

  const std::vector<uint64_t>& elements() const { return elements_; }

 private:
  std::vector<uint64_t> elements_;
};

// Holds up the streams that await it, until it is destroyed.
class Hurdle {
 public:
  explicit Hurdle(Device& device) : stream_(Must(device.OpenStream())) {
    const Operand word = {reinterpret_cast<std::byte*>(words_.data()), {0}};
    Must(stream_->Launch({{{.dtype = DType::kInt64}}, {{0, 1}}, Fold::kSum},
                         {.shape = {int64_t{1} << 60},
                          .operands = {word, {word.data + 8, {0}}},
                          .reduced_rank = 1}));
  }
  ~Hurdle() { stream_->Cancel(); }

  std::shared_ptr<const Event> end() { return Must(stream_->Record(Timing::kUntimed)); }

 private:
  std::array<int64_t, 2> words_{};
  std::unique_ptr<Stream> stream_;
};

TEST(Series, QueuedKernelsGiveWhatTheyWouldOneAtATime) {
  const auto device = Must(Open({.threads = 3}));
  const auto stream = Must(device->OpenStream());
  for (int seed = 0; seed < 20; ++seed) {
    Arrays queued;
    Arrays single;
    reference::Random first(seed);
    reference::Random second(seed);

    {
      Hurdle hurdle(*device);
      Must(stream->Await(hurdle.end()));
      for (int i = 0; i < 100; ++i) Must(stream->Launch(Mix(), queued.Random(first)));
    }
    Finish(*stream);
    for (int i = 0; i < 100; ++i) {
      Must(stream->Launch(Mix(), single.Random(second)));
      Finish(*stream);
    }

    ASSERT_TRUE(queued.elements() == single.elements()) << seed;
  }
}

class SeriesOfColumns : public testing::Test {
 protected:
  bool Add(const Operand& a, const Operand& b, const Operand& out, int64_t rows = kRows) {
    Launched kernel = {Must(schedules_.Get(Mix())), {{rows, kColumns}, {a, b, out}}};
    return series_.Add(kernel);
  }

  // A recurrence along the depth of array 0, which reads neighbouring rows of array 1.
  void SetUp() override {
    for (int64_t depth = 1; depth < kDepth; ++depth) {
      ASSERT_TRUE(Add(x_.At(0, 0, depth - 1), x_.At(1, depth % 2, depth), x_.At(0, 0, depth)));
    }
  }

  ScheduleCache schedules_;
  Arrays x_;
  Series series_;
};

TEST_F(SeriesOfColumns, RefusesToReadAnotherRowOfWhatItWrites) {
  EXPECT_FALSE(Add(x_.At(0, 1, 3), x_.At(1, 0, 3), x_.At(2, 0, 3)));
}

TEST_F(SeriesOfColumns, RefusesToWriteWhatAnotherRowReads) {
  EXPECT_FALSE(Add(x_.At(0, 0, 3), x_.At(2, 0, 3), x_.At(1, 0, 3)));
}

TEST_F(SeriesOfColumns, RefusesAnotherNumberOfRows) {
  EXPECT_FALSE(Add(x_.At(0, 0, 3), x_.At(1, 0, 3), x_.At(2, 0, 3), kRows - 1));
}

}  // namespace
}  // namespace arrayd::kernels::cpu
