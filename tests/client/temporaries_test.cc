// Writes through temporaries, and snapshots. CMakeLists.txt has the writes that must not compile.
#include <arrayd/typed_array.h>

#include "tests/client/fixture.h"

namespace arrayd::test {
namespace {

using Ints = std::vector<int32_t>;

class Temporaries : public testing::Test {
 protected:
  Ints Elements() const { return grid_.to_vector<int32_t>(); }

  harness::Daemon daemon_;
  Session session_ = connect(daemon_.address());
  Array grid_ = session_.from_host(Counting(6), {2, 3});
};

TEST_F(Temporaries, CompoundAssignmentThroughAMaskOrAListWritesTheArray) {
  grid_.slice(grid_ > 3) += 10;
  EXPECT_EQ(Elements(), (Ints{0, 1, 2, 3, 14, 15}));

  // As in NumPy, a repeated index counts once.
  grid_.slice(Slice{}, session_.from_host(Ints{0, 0, 1})) *= 2;
  EXPECT_EQ(Elements(), (Ints{0, 2, 2, 6, 28, 15}));
}

TEST_F(Temporaries, CompoundAssignmentToOneElementWritesTheArray) {
  grid_.slice(0, 1) += 10;
  grid_.slice(1).slice(grid_.slice(0, 2)) -= 1;

  EXPECT_EQ(Elements(), (Ints{0, 11, 2, 3, 4, 4}));
}

TEST_F(Temporaries, CopyFromAndFillWriteTheArray) {
  grid_.slice(grid_ < 2).fill(7);
  grid_.slice(1, 2).copy_from(grid_.slice(0, 2));

  EXPECT_EQ(Elements(), (Ints{7, 7, 2, 3, 4, 2}));
}

TEST_F(Temporaries, AReshapeThatHadToCopyPassesTheWriteOn) {
  grid_.transpose().reshape(6) += session_.from_host(Ints{10, 20, 30, 40, 50, 60});

  EXPECT_EQ(Elements(), (Ints{10, 31, 52, 23, 44, 65}));
}

TEST_F(Temporaries, OfATypedArrayWriteToo) {
  const TypedArray<int32_t> typed(grid_);

  typed.slice(grid_ > 4).array() += 1;
  typed.slice(0, 0).copy_from(typed.slice(1, 0));

  EXPECT_EQ(Elements(), (Ints{3, 1, 2, 3, 4, 6}));
}

TEST_F(Temporaries, ACopyThatAVariableHoldsIsAnArrayOfItsOwn) {
  const Array mask = grid_ > 3;
  Array picked = grid_.slice(mask);

  picked += 10;
  Array(picked).copy_from(picked + 1);

  EXPECT_EQ(picked.to_vector<int32_t>(), (Ints{15, 16}));
  EXPECT_EQ(Elements(), Counting(6));
}

TEST_F(Temporaries, ACopyKeepsNeitherItsSourceNorItsIndicesAlive) {
  const auto pick = [&] { return grid_.slice(grid_ > 3); };
  const auto first_row = [&] { return grid_.slice(session_.arange(1)); };
  EXPECT_TRUE(Fails(ErrorKind::value, "would be lost", [&] { first_row().fill(0); }));

  const Array picked = pick();
  grid_ = {};
  picked.wait();
  EXPECT_EQ(session_.stats().at("handles"), 1);
}

TEST_F(Temporaries, AnIntegerResultSelectsAView) {
  const Array last = grid_.slice(Slice{}, 0).argmax();

  const Array row = grid_.slice(last);
  grid_.slice(last).slice(last) += 10;
  grid_.slice(ellipsis, (-last).astype(DType::int8)).slice(Slice{0, 1}) += 20;

  EXPECT_EQ(row.buffer(), grid_.buffer());
  EXPECT_EQ(Elements(), (Ints{0, 1, 22, 3, 14, 5}));
  EXPECT_NE(grid_.slice(session_.full({}, 1)).buffer(), grid_.buffer());
  EXPECT_TRUE(Fails(ErrorKind::index, "out of bounds",
                    [&] { grid_.slice((-last).astype(DType::uint64)); }));
}

TEST_F(Temporaries, ASnapshotStaysOneThroughCopiesAndCasts) {
  const Array total = grid_.sum();
  for (Array again : {total.copy(), total.astype(DType::int8), total.clone(), total.clone("cpu"),
                      +total, total.squeeze(), total.transpose()}) {
    const Array before = again;

    again += 1;

    EXPECT_EQ(before.astype(DType::int32).item<int32_t>(), 15);
    EXPECT_EQ(again.astype(DType::int32).item<int32_t>(), 16);
  }
}

}  // namespace
}  // namespace arrayd::test
