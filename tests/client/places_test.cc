// Each claim is made of every pair of places, so a daemon with one place still checks them.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <functional>
#include <numeric>
#include <random>
#include <set>
#include <thread>
#include <type_traits>

#include "arrayd/creation.h"
#include "arrayd/device.h"
#include "arrayd/error.h"
#include "arrayd/manipulation.h"
#include "arrayd/random.h"
#include "arrayd/routines.h"
#include "arrayd/typed_array.h"
#include "tests/harness/daemon.h"

namespace arrayd {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Property;
using testing::Throws;
using testing::ThrowsMessage;
using Numbers = std::vector<int64_t>;

Numbers Read(const Array& array) { return array.to_vector<int64_t>(); }
Array On(const Device& device, const Numbers& numbers) {
  return device.session().from_host(numbers);
}

class Places : public testing::Test {
 protected:
  void ForEachPair(const std::function<void(const Device&, const Device&)>& check) const {
    for (const Device& from : places_) {
      for (const Device& to : places_) {
        SCOPED_TRACE(from.name() + " to " + to.name());
        check(from, to);
      }
    }
  }

  int64_t Counter(const std::string& name) const { return session_.stats().at(name); }
  int64_t Moves() const { return Counter("device_copies"); }

  harness::Daemon daemon_{{"--idle-delay", "60000"}, {{"GPUSIM_DEVICES", "2"}}};
  Session session_ = connect(daemon_.address());
  std::vector<Device> places_ = session_.devices();
};

TEST_F(Places, AreListedWithTheDefaultFirst) {
  std::set<std::string> uuids;
  for (const Device& device : places_) {
    EXPECT_EQ(session_.device(device.name()), device);
    EXPECT_EQ(device.name(), device.is_host() ? "cpu" : "cuda:" + std::to_string(device.ordinal()));
    EXPECT_GT(device.memory_bytes(), 0);
    EXPECT_EQ(device.session(), session_);
    uuids.insert(device.uuid());
  }

  EXPECT_EQ(uuids.size(), places_.size());
  EXPECT_EQ(places_.front().name(), harness::TestDevice());
  EXPECT_EQ(session_.device(), places_.front());
  EXPECT_TRUE(session_.device("cpu").is_host());
  if (std::getenv("ARRAYD_TEST_STAND_IN") != nullptr) {
    EXPECT_EQ(places_.size(), 3);
  }
}

TEST_F(Places, BadOnesAreRefusedByName) {
  const Array a = session_.ones(2);

  EXPECT_THAT([&] { a.clone("tpu"); }, ThrowsMessage<Error>(HasSubstr("no device 'tpu'")));
  EXPECT_THAT([&] { a.clone(Device()); }, ThrowsMessage<Error>(HasSubstr("the Device is")));
  EXPECT_THAT([] { force(Array(), "cpu"); }, ThrowsMessage<Error>(HasSubstr("the Array is")));
  EXPECT_THROW(DeviceGuard{Device()}, Error);
}

TEST_F(Places, AnOperationRunsAtOutOrElseTheGuardOrElseTheFirstGpu) {
  ForEachPair([&](const Device& first, const Device& second) {
    const Array a = On(first, {1, 2});
    const Array b = On(second, {10, 20});
    const Device& leading = first.is_host() ? second : first;

    for (const Array& result : {a + b, matmul(a, b), concat({a, b}), a.take(b / 10 > 1)}) {
      EXPECT_EQ(result.device(), leading);
    }
    EXPECT_THAT(Read(a + b), ElementsAre(11, 22));
    EXPECT_THAT(Read(concat({a, b})), ElementsAre(1, 2, 10, 20));

    const DeviceGuard guard(second);
    for (const Array& result : {-a, a.sum(), zeros_like(a), session_.ones(1)}) {
      EXPECT_EQ(result.device(), second);
    }
    for (const Array& result : {a += b, a.reshape({2, 1}), eye(first.session(), 2)}) {
      EXPECT_EQ(result.device(), first);
    }
    EXPECT_THAT(Read(a), ElementsAre(11, 22));
  });
}

TEST_F(Places, AGuardHoldsOnlyOnItsThreadAndWhileItLives) {
  {
    const DeviceGuard guard(places_.back());
    EXPECT_EQ(session_.device(), places_.back());
    std::thread([&] { EXPECT_EQ(session_.device(), places_.front()); }).join();
  }
  EXPECT_EQ(session_.device(), places_.front());
}

TEST_F(Places, AnOperandMovesOnceUntilItIsWritten) {
  ForEachPair([&](const Device& from, const Device& to) {
    const int64_t crossings = from == to ? 0 : 1;
    const Array operand = On(from, Numbers(1000, 1));
    const Array total = On(to, Numbers(1000, 0));
    const auto add_often = [&] {
      for (int i = 0; i < 100; ++i) (total += operand).wait();
    };
    const int64_t moves = Moves();
    const int64_t bytes = Counter("bytes_copied_between_devices");

    add_often();
    EXPECT_EQ(Moves() - moves, crossings);
    EXPECT_EQ(Counter("bytes_copied_between_devices") - bytes, crossings * operand.nbytes());

    operand.fill(2);
    add_often();
    EXPECT_EQ(Moves() - moves, 2 * crossings);
    EXPECT_THAT(Read(total), Each(300));
  });
}

TEST_F(Places, ForcingTwiceMovesOnceAndSharesOnlyAtHome) {
  ForEachPair([&](const Device& from, const Device& to) {
    const Array a = On(from, {1, 2});
    const int64_t moves = Moves();

    const Array forced = force(a, to);
    force(a, to.name());

    EXPECT_EQ(Moves() - moves, from == to ? 0 : 1);
    EXPECT_EQ(forced.device(), to);
    EXPECT_EQ(forced.is(a), from == to);
    a.fill(7);
    EXPECT_EQ(Read(forced), from == to ? Numbers({7, 7}) : Numbers({1, 2}));
  });
}

TEST_F(Places, AnErrorTravelsWithItsArray) {
  ForEachPair([&](const Device& from, const Device& to) {
    const Array failed = On(from, {1, 2}).take(On(from, {5}));

    EXPECT_THAT([&] { force(failed, to); },
                Throws<Error>(Property(&Error::kind, ErrorKind::index)));
  });
}

TEST_F(Places, ACloneKeepsItsTypeAndSharesNothing) {
  ForEachPair([&](const Device& from, const Device& to) {
    const TypedArray<int64_t> a(On(from, {1, 2}));
    static_assert(std::is_same_v<decltype(clone(to, a)), TypedArray<int64_t>>);
    static_assert(std::is_same_v<decltype(clone(to, a.array())), Array>);

    const std::vector clones = {clone(to, a).array(), a.clone(to.name()).array(),
                                TypedArray<int64_t>(to, a).array(), Array(to, a.array())};
    a.assign({0}, 9);

    for (const Array& copy : clones) {
      EXPECT_EQ(copy.device(), to);
      EXPECT_THAT(Read(copy), ElementsAre(1, 2));
    }
    EXPECT_EQ(a.clone().device(), from);
  });
}

TEST_F(Places, ACloneOfBroadcastVectorsHoldsWholeVectors) {
  ForEachPair([&](const Device& from, const Device& to) {
    const TypedArray<vec::Vector<int64_t, 2>> a(On(from, {1, 2}).broadcast_to({3, 2}));

    EXPECT_THAT(Read(a.clone(to).array()), ElementsAre(1, 2, 1, 2, 1, 2));
  });
}

TEST_F(Places, CopyFromKeepsTheBufferAndConverts) {
  ForEachPair([&](const Device& from, const Device& to) {
    const Array target = to.session().zeros({2, 2}, DType::float32, Order::fortran);
    const uint64_t address = target.address();

    target.copy_from(On(from, {1, 2, 3, 4}).reshape({2, 2}));

    EXPECT_THAT(target.to_vector<float>(Order::fortran), ElementsAre(1, 3, 2, 4));
    EXPECT_EQ(target.address(), address);
  });
}

TEST_F(Places, MoveToNeverCopies) {
  ForEachPair([&](const Device& from, const Device& to) {
    const Array a = On(from, {1});

    EXPECT_EQ(memory_accessible(from, to), from == to);
    EXPECT_EQ(memory_accessible(a, On(to, {1})), from == to);
    if (from == to) {
      EXPECT_TRUE(move_to(a, to).is(a));
    } else {
      EXPECT_THAT([&] { move_to(a, to); },
                  Throws<Error>(Property(&Error::kind, ErrorKind::unsupported)));
    }
  });
  EXPECT_EQ(Moves(), 0);
}

TEST_F(Places, AnotherSessionIsReachedOnlyByACopy) {
  const Device other = connect(daemon_.address()).device();
  const Array a = session_.arange(3);

  EXPECT_FALSE(memory_accessible(a.device(), other));
  EXPECT_THAT([&] { move_to(a, other); }, ThrowsMessage<Error>(HasSubstr("not supported")));
  EXPECT_EQ(a.clone(other).device(), other);
  EXPECT_THAT(Read(a.clone(other)), ElementsAre(0, 1, 2));
}

TEST_F(Places, AGeneratorDrawsTheSameOnEach) {
  const auto draw = [](const Device& device) {
    return random::default_rng(device.session(), 7).integers(0, 1000, 8);
  };
  const Numbers expected = Read(draw(places_.front()));

  const DeviceGuard guard(places_.front());
  for (const Device& device : places_) {
    const Array drawn = draw(device);
    EXPECT_EQ(drawn.device(), device);
    EXPECT_EQ(Read(drawn), expected);
  }
  EXPECT_EQ(Moves(), 0);
}

TEST_F(Places, RandomProgramsGiveThePlainLoopsAnswer) {
  constexpr int kArrays = 4;
  constexpr int64_t kLength = 16;
  constexpr int64_t kSpan = 8;
  std::minstd_rand engine(1);
  const auto below = [&engine](size_t bound) { return static_cast<int64_t>(engine() % bound); };
  const auto anywhere = [&] { return places_[below(places_.size())]; };
  const std::vector streams = {session_.current_stream(), session_.stream(), session_.stream()};
  std::vector expected(kArrays, Numbers(kLength));
  std::vector<Array> arrays;
  for (Numbers& numbers : expected) {
    std::iota(numbers.begin(), numbers.end(), below(100));
    arrays.push_back(On(anywhere(), numbers));
  }

  for (int step = 0; step < 400; ++step) {
    const StreamGuard stream(streams[below(streams.size())]);
    const DeviceGuard device(anywhere());
    const int64_t target = below(kArrays);
    const int64_t source = below(kArrays);
    const int64_t start = below(kSpan);
    const Numbers before = expected[source];
    switch (below(4)) {
      case 0:
        arrays[target] = arrays[source].clone(anywhere());
        expected[target] = before;
        break;
      case 1:
        arrays[target] = arrays[target] ^ arrays[source];
        for (int64_t i = 0; i < kLength; ++i) expected[target][i] ^= before[i];
        break;
      case 2:
        arrays[target].assign({Slice{0, kSpan}},
                              arrays[source].slice(Slice{start, start + kSpan}) + step);
        for (int64_t i = 0; i < kSpan; ++i) expected[target][i] = before[start + i] + step;
        break;
      default:
        ASSERT_EQ(Read(arrays[source]), before) << "at step " << step;
    }
  }

  for (int i = 0; i < kArrays; ++i) EXPECT_EQ(Read(arrays[i]), expected[i]);
}

}  // namespace
}  // namespace arrayd
