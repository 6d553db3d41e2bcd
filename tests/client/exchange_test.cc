// Mappings and DLPack. On a GPU, this process reaches the memory through the driver.
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <thread>

#include "tests/client/fixture.h"

namespace arrayd::test {
namespace {

using Ints = std::vector<int32_t>;

template <class... Arguments>
void Driver(const char* name, Arguments... arguments) {
  static void* const library = dlopen("libcuda.so.1", RTLD_NOW);
  ASSERT_EQ(reinterpret_cast<int (*)(Arguments...)>(dlsym(library, name))(arguments...), 0) << name;
}

// As another library would: with a context of its own choosing, and finished when it returns.
void Copy(const Mapping& mapping, void* target, const void* source, size_t bytes) {
  if (mapping.is_host()) {
    std::memcpy(target, source, bytes);
    return;
  }
  void* context = nullptr;
  Driver("cuCtxGetCurrent", &context);
  EXPECT_EQ(context, nullptr) << "the library left its context current";
  Driver("cuDevicePrimaryCtxRetain", &context, mapping.cuda_ordinal().value_or(0));
  Driver("cuCtxPushCurrent_v2", context);
  Driver("cuMemcpy", target, source, bytes);
  Driver("cuCtxSynchronize");
  Driver("cuCtxPopCurrent_v2", &context);
}

Ints Read(const Mapping& mapping, size_t count) {
  Ints values(count);
  Copy(mapping, values.data(), mapping.data(), count * sizeof(int32_t));
  return values;
}

void Write(const Mapping& mapping, const Ints& values) {
  Copy(mapping, mapping.data(), values.data(), values.size() * sizeof(int32_t));
}

class Exchange : public testing::Test {
 protected:
  harness::Daemon daemon_;
  Session session_ = connect(daemon_.unix_address());
};

TEST_F(Exchange, WritesThroughAMappingAndByTheDaemonAreSeenByEachOther) {
  const Array a = session_.from_host(Counting(4)) + 1;
  const Array before = a + 1;

  const Mapping mapping = a.map();
  EXPECT_EQ(Read(mapping, 4), Counting(4, 1));
  Write(mapping, Counting(4, 10));

  EXPECT_EQ((a + 1).to_vector<int32_t>(), Counting(4, 11));
  EXPECT_EQ(before.to_vector<int32_t>(), Counting(4, 2));
  a += 10;
  EXPECT_EQ(a.map().data(), mapping.data());
  EXPECT_EQ(Read(mapping, 4), Counting(4, 20));
  EXPECT_EQ(mapping.is_host(), session_.device().is_host());
}

TEST_F(Exchange, ASharedArrayIsNotTransferredAndEachFillReachesTheDevice) {
  const Array shared = session_.shared_array({2, 2}, DType::int32);
  const Array zeros = session_.zeros({2, 2}, DType::int32);
  EXPECT_TRUE(shared.device().is_host());
  EXPECT_EQ(Read(shared.map(), 4), Ints(4));

  for (const int32_t value : {7, 8}) {
    std::ranges::fill(shared.map().span<int32_t>(), value);
    EXPECT_EQ((zeros + shared).to_vector<int32_t>(), Ints(4, value));
  }

  EXPECT_EQ(session_.stats().at("bytes_uploaded"), 0);
}

TEST_F(Exchange, AViewMapsWithItsOffsetAndStrides) {
  const Array a = session_.from_host(Counting(6), {2, 3});

  const Mapping column = a.slice(Slice{.step = -1}, 1).map();

  EXPECT_EQ(column.data(), a.map().data() + 16);
  EXPECT_EQ(column.strides(), Strides(-12));
  EXPECT_EQ(Read(column, 1), Ints{4});
  EXPECT_EQ(session_.empty({0, 3}).map().data(), nullptr);
  EXPECT_FALSE(a.slice(0, 0).map().is_writable());
}

TEST_F(Exchange, ASpanNeedsTheDTypeContiguityAndTheRightToWrite) {
  const Array a = session_.shared_array({4}, DType::int32);
  const Mapping snapshot = a.slice(0).map();

  EXPECT_TRUE(Fails(ErrorKind::type, "int32", [&] { a.map().span<float>(); }));
  EXPECT_TRUE(Fails(ErrorKind::value, "contiguous",
                    [&] { a.slice(Slice{.step = 2}).map().span<int32_t>(); }));
  EXPECT_TRUE(Fails(ErrorKind::value, "read-only", [&] { snapshot.span<int32_t>(); }));
  EXPECT_EQ(snapshot.span<const int32_t>().size(), 1);
}

TEST_F(Exchange, AMappingShowsNoNeighbourAndNoOldData) {
  constexpr int kPage = 1024;
  session_.full({kPage}, -1, DType::int32).map();
  session_.full({3}, -1, DType::int32).wait();
  const Array neighbour = session_.from_host(Ints(3, -1));
  neighbour.wait();
  Ints padded(kPage);
  padded[0] = padded[1] = padded[2] = 5;

  EXPECT_EQ(Read(session_.from_host(Ints(3, 5)).map(), kPage), padded);
  EXPECT_EQ(Read(connect(daemon_.unix_address()).empty({3}, DType::int32).map(), kPage),
            Ints(kPage));
}

TEST_F(Exchange, AMappingStaysChargedUntilItIsDropped) {
  const auto in_use = [&] { return session_.stats().at("session_bytes_in_use"); };
  Mapping mapping = session_.from_host(Counting(1000)).map();

  EXPECT_GE(in_use(), 4000);
  mapping = {};
  EXPECT_TRUE(Eventually([&] { return in_use() == 0; }));
}

TEST_F(Exchange, AMappingOutlivesItsArraySessionAndDaemon) {
  const Mapping mapping = session_.from_host(Counting(4)).map();
  session_ = {};

  daemon_.Signal(SIGKILL);
  daemon_.Wait();

  EXPECT_EQ(Read(mapping, 4), Counting(4));
  Write(mapping, Counting(4, 1));
  EXPECT_EQ(Read(mapping, 4), Counting(4, 1));
  EXPECT_TRUE(Fails(ErrorKind::connection, "", [&] { mapping.array().map(); }));
}

TEST_F(Exchange, AForkedChildMayDropAMapping) {
  Mapping mapping = session_.from_host(Counting(4)).map();

  const pid_t child = ForkWhenQuiet();
  if (child == 0) {
    const bool refused = Fails(ErrorKind::connection, "publish()", [&] { mapping.array().map(); });
    mapping = {};
    _exit(refused ? 0 : 1);
  }

  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_EQ(Read(mapping.array().map(), 4), Counting(4));
}

TEST_F(Exchange, TheDaemonSurvivesIndicesMasksAndKeysThatChangeWhileItWorks) {
  const int count = session_.device().is_host() ? 20'000 : 200;
  const Array changing = session_.zeros({count}, DType::int32);
  const Array mask = changing.view(DType::bool_).slice(Slice{.stop = count});
  const Array values = session_.from_host(Counting(count));
  const Mapping mapping = changing.map();
  const std::jthread scribbler([&](const std::stop_token& stop) {
    const std::array patterns{Ints(count),
                              Ints(count, INT32_MAX),
                              Counting(count),
                              Ints(count, 0x01010101),
                              Counting(count, INT32_MIN),
                              Ints(count, 1)};
    for (size_t i = 0; !stop.stop_requested(); ++i) Write(mapping, patterns[i % patterns.size()]);
  });
  const std::vector<std::function<Array()>> uses = {[&] { return values.take(changing); },
                                                    [&] { return values.slice(mask); },
                                                    [&] { return mask.nonzero()[0]; },
                                                    [&] { return sort(changing); },
                                                    [&] { return argsort(changing); },
                                                    [&] { return searchsorted(changing, values); },
                                                    [&] {
                                                      Array target = values.copy();
                                                      target.put(changing, values);
                                                      return target;
                                                    }};

  for (int round = 0; round < (session_.device().is_host() ? 30 : 2); ++round) {
    for (const auto& use : uses) {
      try {
        use().wait();
      } catch (const Error& error) {
        ASSERT_TRUE(error.kind() == ErrorKind::index || error.kind() == ErrorKind::value)
            << error.what();
      }
    }
  }

  EXPECT_EQ(values.to_vector<int32_t>(), Counting(count));
}

TEST_F(Exchange, ARemoteDaemonRefusesToMapAndExportsACopyOnTheHost) {
  const Session remote = connect(daemon_.tcp_address());
  const Array a = remote.from_host(Counting(3));

  const dlpack::Owned tensor = to_dlpack(a);

  EXPECT_EQ(tensor->flags, dlpack::is_copied);
  EXPECT_EQ(tensor->dl_tensor.device, dlpack::Device({dlpack::cpu, 0}));
  EXPECT_EQ(static_cast<int32_t*>(tensor->dl_tensor.data)[2], 2);
  EXPECT_FALSE(a.device().can_map());
  EXPECT_TRUE(Fails(ErrorKind::unsupported, "shares no memory", [&] { a.map(); }));
  EXPECT_TRUE(Fails(ErrorKind::unsupported, "shares no memory", [&] { remote.shared_array({1}); }));
  EXPECT_TRUE(
      Fails(ErrorKind::unsupported, "shares no memory", [&] { to_dlpack(a, {.copy = false}); }));
}

TEST_F(Exchange, ATensorIsTheArraysOwnMemoryWithStridesInElements) {
  const Array a = session_.from_host(Counting(6), {2, 3}).transpose().slice(Slice{1});

  dlpack::Owned managed = to_dlpack(a, {.copy = false});

  const dlpack::Tensor& tensor = managed->dl_tensor;
  EXPECT_EQ(managed->version.major, 1);
  EXPECT_EQ(managed->flags, 0);
  EXPECT_EQ(tensor.data, a.map().data());
  EXPECT_EQ(tensor.byte_offset, 0);
  EXPECT_EQ(tensor.device.type, a.device().is_host() ? dlpack::cpu : dlpack::cuda);
  EXPECT_EQ(tensor.dtype, dlpack::DataType({0, 32, 1}));
  EXPECT_EQ(Shape(std::vector(tensor.shape, tensor.shape + tensor.ndim)), Shape(2, 2));
  EXPECT_EQ(Shape(std::vector(tensor.strides, tensor.strides + tensor.ndim)), Shape(1, 3));
  EXPECT_EQ(from_dlpack(session_, std::move(managed), {.copy = false}).buffer(), a.buffer());
  EXPECT_NE(from_dlpack(session_, to_legacy_dlpack(a), {.copy = true}).buffer(), a.buffer());
  EXPECT_EQ(to_dlpack(session_.empty({0, 2}))->dl_tensor.data, nullptr);
}

TEST_F(Exchange, WhatAConsumerWouldMishandleIsCopiedOrRefused) {
  const Array a = session_.from_host(Counting(3));
  const Array reversed = a.slice(Slice{.step = -1});
  const Array repeated = a.broadcast_to({2, 3});

  EXPECT_EQ(to_dlpack(reversed)->dl_tensor.strides[0], 1);
  EXPECT_EQ(from_dlpack(session_, to_dlpack(reversed)).to_vector<int32_t>(), Ints({2, 1, 0}));
  EXPECT_TRUE(
      Fails(ErrorKind::unsupported, "negative", [&] { to_dlpack(reversed, {.copy = false}); }));
  EXPECT_EQ(to_dlpack(repeated, {.copy = false})->flags, dlpack::read_only);
  EXPECT_EQ(to_dlpack(repeated)->flags,
            a.device().is_host() ? dlpack::read_only : dlpack::is_copied);
  EXPECT_NE(to_legacy_dlpack(repeated)->dl_tensor.data, a.map().data());
  EXPECT_TRUE(Fails(ErrorKind::unsupported, "read-only",
                    [&] { to_legacy_dlpack(repeated, {.copy = false}); }));
  EXPECT_TRUE(Fails(ErrorKind::unsupported, "(10, 0)",
                    [&] { to_dlpack(a, {.device = dlpack::Device{10, 0}}); }));
}

// Another library's tensor, which counts its deletions.
struct Foreign {
  Foreign(void* data, dlpack::Device device) {
    managed.dl_tensor = {data, device, 2, {0, 32, 1}, shape.data(), strides.data(), 20};
  }
  dlpack::Owned Lend() { return dlpack::Owned(&managed); }

  std::array<int64_t, 2> shape{2, 2};
  std::array<int64_t, 2> strides{-3, -2};
  int deletions = 0;
  dlpack::ManagedTensorVersioned managed{
      {1, 2},
      &deletions,
      [](dlpack::ManagedTensorVersioned* self) { ++*static_cast<int*>(self->manager_ctx); },
      0,
      {}};
};

TEST_F(Exchange, AForeignTensorIsCopiedToItsOwnDeviceOrAnyOtherAndDeletedOnce) {
  const Session other = connect(daemon_.unix_address());
  const Mapping memory = other.from_host(Counting(6)).map();
  Foreign foreign(memory.data(), dlpack_device(memory.array()));

  const Array here = from_dlpack(session_, foreign.Lend());
  const int64_t uploaded = session_.stats().at("bytes_uploaded");
  const Array home = from_dlpack(session_, foreign.Lend(), {.device = session_.device("cpu")});
  const Array remote = from_dlpack(connect(daemon_.tcp_address()), foreign.Lend());
  Write(memory, Ints(6));

  EXPECT_EQ(foreign.deletions, 3);
  EXPECT_EQ(here.device(), session_.device());
  EXPECT_EQ(uploaded, memory.is_host() ? 16 : 0);
  EXPECT_TRUE(home.device().is_host());
  for (const Array& a : {here, home, remote}) EXPECT_EQ(a.to_vector<int32_t>(), Ints({5, 3, 2, 0}));
}

TEST_F(Exchange, ABadTensorIsRefusedByItsFaultAndStillDeleted) {
  Ints data = Counting(6);
  const auto refused = [&](ErrorKind kind, const std::string& text, void (*spoil)(Foreign&),
                           std::optional<bool> copy = {}) {
    Foreign foreign(data.data(), {dlpack::cpu, 0});
    spoil(foreign);
    EXPECT_TRUE(Fails(kind, text, [&] { from_dlpack(session_, foreign.Lend(), {.copy = copy}); }));
    EXPECT_EQ(foreign.deletions, 1);
  };

  refused(ErrorKind::unsupported, "adopt", [](Foreign&) {}, false);
  refused(ErrorKind::unsupported, "2.2", [](Foreign& f) { f.managed.version.major = 2; });
  refused(ErrorKind::unsupported, "code 4", [](Foreign& f) { f.managed.dl_tensor.dtype.code = 4; });
  refused(ErrorKind::unsupported, "type 8",
          [](Foreign& f) { f.managed.dl_tensor.device.type = 8; });
  refused(ErrorKind::value, "axes", [](Foreign& f) { f.managed.dl_tensor.ndim = 33; });
  refused(ErrorKind::value, "null", [](Foreign& f) { f.managed.dl_tensor.data = nullptr; });
  refused(ErrorKind::value, "beyond", [](Foreign& f) { f.strides[0] = INT64_MAX; });
  refused(ErrorKind::value, "negative", [](Foreign& f) { f.shape[0] = -1; });
}

}  // namespace
}  // namespace arrayd::test
