// Arrow's structs. Real peers meet them in tests/python/test_arrow.py.
#include <dlfcn.h>

#include <cerrno>
#include <csignal>
#include <filesystem>
#include <thread>

#include "tests/client/fixture.h"

namespace arrayd::test {
namespace {

using Ints = std::vector<int32_t>;

struct Exported {
  explicit Exported(const Array& source) { export_arrow(source, schema.get(), array.get()); }

  UniqueArrowSchema schema;
  UniqueArrowDeviceArray array;
};

ArrowPlace PlaceOf(const ArrowDeviceArray& array) { return {array.device_type, array.device_id}; }

Ints Read(const void* data, int64_t count, ArrowPlace place) {
  Ints values(count);
  copy_arrow_bytes({data, count * 4, place}, values.data());
  return values;
}

Ints Read(const ArrowDeviceArray& flat) {
  return Read(flat.array.buffers[1], flat.array.length, PlaceOf(flat));
}

// Another library's 0, 1, ..., 19, which counts its releases.
struct Foreign {
  Foreign() = default;
  Foreign(const Foreign&) = delete;

  Ints values = Counting(20);
  const void* buffers[2] = {nullptr, values.data()};
  int releases = 0;
  ArrowSchema schema{.format = "i", .release = [](ArrowSchema* self) { self->release = nullptr; }};
  ArrowArray array{.length = 20,
                   .n_buffers = 2,
                   .buffers = buffers,
                   .release =
                       [](ArrowArray* self) {
                         ++*static_cast<int*>(self->private_data);
                         self->release = nullptr;
                       },
                   .private_data = &releases};
};

class Arrow : public testing::Test {
 protected:
  Ints Import(const ArrowSchema& schema, auto* array) const {
    const Array imported = import_arrow(session_, schema, array);
    return imported.to_vector<int32_t>();
  }

  harness::Daemon daemon_{{}, {{"GPUSIM_DEVICES", "2"}}};
  Session session_ = connect(daemon_.unix_address());
  Device device_ = session_.device();
  Device host_ = session_.device("cpu");
  ArrowPlace place_ = arrow_place(device_).value_or(ArrowPlace{0, 0});
};

TEST_F(Arrow, AnExportStaysOnItsDeviceShowsNoLaterWriteAndOutlivesTheDaemon) {
  Array a = session_.from_host(Counting(6));

  Exported exported(a.slice(Slice{2}));

  EXPECT_STREQ(exported.schema->format, "i");
  EXPECT_EQ(exported.array->device_type, device_.is_host() ? ARROW_DEVICE_CPU : ARROW_DEVICE_CUDA);
  EXPECT_EQ(exported.array->sync_event == nullptr, device_.is_host());
  (a += 1).wait();
  EXPECT_EQ(resolve_arrow_device(session_, PlaceOf(*exported.array)), device_);
  a = {};
  daemon_.Signal(SIGTERM);
  ASSERT_EQ(daemon_.Wait(), 0);
  EXPECT_EQ(Read(*exported.array), Counting(4, 2));
  std::thread([&] { exported.array.reset(); }).join();
  EXPECT_FALSE(exported.array.valid());
}

TEST_F(Arrow, WhatCannotBeMappedIsExportedOnTheHost) {
  const Session remote = connect(daemon_.tcp_address());
  std::vector<Device> unmappable = session_.devices();
  std::erase_if(unmappable, [](const Device& device) { return arrow_place(device).has_value(); });
  unmappable.push_back(remote.device());

  for (const Device& device : unmappable) {
    const Array a = device.session().from_host(Counting(5));
    const Exported exported(a);
    a += 1;
    a.wait();

    EXPECT_EQ(PlaceOf(*exported.array), ArrowPlace());
    EXPECT_EQ(Read(*exported.array), Counting(5));
    if (device.is_host()) continue;
    EXPECT_TRUE(Fails(ErrorKind::unsupported, "cannot map", [&] { copy_arrow_bytes({}, device); }));
  }
}

TEST_F(Arrow, BooleansArePackedFromTheLowestBit) {
  const std::vector<uint8_t> bytes{1, 0, 0, 7, 0, 0, 0, 0, 0, 1, 1};
  const Array flags = session_.from_host(bytes).view(DType::bool_);

  Exported exported(flags);

  uint8_t bits[2] = {};
  copy_arrow_bytes({exported.array->array.buffers[1], 2, place_}, bits);
  EXPECT_EQ(bits[0], 0b1001);
  EXPECT_EQ(bits[1], 0b110);
  exported.array->array.offset = 3;
  exported.array->array.length = 7;
  UniqueArrowDeviceArray copy;
  copy_arrow(*exported.schema, *exported.array, host_, copy.get());
  const std::vector<bool> sliced{true, false, false, false, false, false, true};
  EXPECT_EQ(import_arrow(session_, *exported.schema, copy.get()).to_vector<bool>(), sliced);
  EXPECT_EQ(import_arrow(session_, *exported.schema, exported.array.get()).to_vector<bool>(),
            sliced);
}

TEST_F(Arrow, ChildrenCanBeMovedOutAndOutliveTheirParents) {
  Exported exported(session_.from_host(Counting(12), {2, 2, 3}));
  EXPECT_STREQ(exported.schema->format, "+w:6");

  const UniqueArrowSchema schema(exported.schema->children[0]);
  const UniqueArrowArray values(exported.array->array.children[0]);
  exported.schema.reset();
  exported.array.reset();

  EXPECT_STREQ(schema->format, "i");
  EXPECT_EQ(Read(values->buffers[1], values->length, place_), Counting(12));
}

TEST(UniqueArrow, ReleasesOnceHoweverItIsMoved) {
  Foreign first;
  Foreign second;
  {
    UniqueArrowArray held(&first.array);
    UniqueArrowArray other(&second.array);
    EXPECT_EQ(first.array.release, nullptr);
    other = std::move(held);
    EXPECT_EQ(second.releases, 1);

    auto event = std::make_shared<void*>();
    UniqueArrowDeviceArray wrapped;
    wrap_arrow(other.get(), wrapped.get(), {ARROW_DEVICE_CUDA, 0}, event);
    EXPECT_EQ(wrapped->sync_event, static_cast<void*>(event.get()));
    EXPECT_EQ(event.use_count(), 2);
    EXPECT_EQ(first.releases, 0);
    wrapped.reset();
    EXPECT_EQ(event.use_count(), 1);
  }
  EXPECT_EQ(first.releases, 1);
  EXPECT_EQ(second.releases, 1);
}

TEST_F(Arrow, AnUnknownCountOfNullsIsLookedUpWithinTheSlice) {
  const uint8_t bitmap[] = {0b11111011, 0xFF, 0b1101};
  const std::shared_ptr<void> valid = copy_arrow_bytes({bitmap, 3}, device_);
  const auto import = [&](int64_t offset, int64_t length) {
    Exported exported(session_.from_host(Counting(20)));
    ArrowArray& array = exported.array->array;
    array.buffers[0] = valid.get();
    array.null_count = -1;
    array.offset = offset;
    array.length = length;
    return Import(*exported.schema, exported.array.get());
  };

  EXPECT_EQ(import(3, 14), Counting(14, 3));
  EXPECT_EQ(import(0, 2), Counting(2));
  EXPECT_TRUE(Fails(ErrorKind::value, "nulls, and this one has 1", [&] { import(3, 15); }));
  EXPECT_TRUE(Fails(ErrorKind::value, "nulls, and this one has 2", [&] { import(0, 20); }));
}

TEST_F(Arrow, AFailedImportSaysWhyAndStillReleases) {
  const auto refused = [&](const std::string& text, void (*spoil)(Foreign&),
                           ErrorKind kind = ErrorKind::value) {
    Foreign foreign;
    spoil(foreign);
    EXPECT_TRUE(Fails(kind, text, [&] { Import(foreign.schema, &foreign.array); }));
    EXPECT_EQ(foreign.releases, 1) << text;
  };

  refused("schema has been released", [](Foreign& f) { f.schema.release = nullptr; });
  refused("no format", [](Foreign& f) { f.schema.format = nullptr; });
  refused("has no size", [](Foreign& f) { f.schema.format = "+w:x"; });
  refused("one child", [](Foreign& f) { f.schema.format = "+w:2"; });
  refused("negative length", [](Foreign& f) { f.schema.metadata = "\xff\xff\xff\xff"; });
  refused("negative length or offset", [](Foreign& f) { f.array.offset = -1; });
  refused("too large", [](Foreign& f) { f.array.length = INT64_MAX; });
  refused("lacks the buffers", [](Foreign& f) { f.array.n_buffers = 3; });
  refused("no buffer of values", [](Foreign& f) { f.buffers[1] = nullptr; });
  refused("no validity bitmap", [](Foreign& f) { f.array.null_count = 1; });
  refused("unknown type", [](Foreign& f) { f.schema.format = "?"; }, ErrorKind::type);

  Exported tensors(session_.from_host(Counting(6), {2, 3}));
  tensors.array->array.offset = 1;
  EXPECT_TRUE(Fails(ErrorKind::value, "child of length 6, where its lists need 9",
                    [&] { Import(*tensors.schema, tensors.array.get()); }));
  Foreign foreign;
  ArrowDeviceArray elsewhere{};
  wrap_arrow(&foreign.array, &elsewhere, {ARROW_DEVICE_METAL, 0});
  EXPECT_TRUE(
      Fails(ErrorKind::unsupported, "device type 8", [&] { Import(foreign.schema, &elsewhere); }));
  EXPECT_EQ(foreign.releases, 1);
}

template <class... Arguments>
void CallDriver(const char* name, Arguments... arguments) {
  static void* const library = dlopen("libcuda.so.1", RTLD_NOW);
  ASSERT_EQ(reinterpret_cast<int (*)(Arguments...)>(dlsym(library, name))(arguments...), 0) << name;
}

TEST_F(Arrow, ImportWaitsForTheSyncEvent) {
  if (device_.is_host()) GTEST_SKIP() << "the host has no events";
  Foreign foreign;
  void* context = nullptr;
  void* memory = nullptr;
  void* stream = nullptr;
  const auto event = std::make_shared<void*>();
  CallDriver("cuDevicePrimaryCtxRetain", &context, static_cast<int>(place_.id));
  CallDriver("cuCtxPushCurrent_v2", context);
  CallDriver("cuMemAlloc_v2", &memory, size_t{80});
  CallDriver("cuStreamCreate", &stream, /*non-blocking*/ 1U);
  CallDriver("cuEventCreate", event.get(), 0U);
  CallDriver("cuMemcpyHtoDAsync_v2", memory, foreign.values.data(), size_t{80}, stream);
  CallDriver("cuEventRecord", *event, stream);
  foreign.buffers[1] = memory;
  ArrowDeviceArray array{};
  wrap_arrow(&foreign.array, &array, place_, event);

  EXPECT_EQ(Import(foreign.schema, &array), Counting(20));

  CallDriver("cuEventDestroy_v2", *event);
  CallDriver("cuStreamDestroy_v2", stream);
  CallDriver("cuMemFree_v2", memory);
  CallDriver("cuCtxPopCurrent_v2", &context);
}

TEST_F(Arrow, CopiesReachEveryVisibleDeviceFromEveryOther) {
  std::vector<Device> visible = session_.devices();
  std::erase_if(visible, [](const Device& device) { return !arrow_place(device); });

  for (const Device& from : visible) {
    Exported source(from.session().from_host(Counting(12), {4, 3}));
    source.array->array.offset = 1;
    source.array->array.length = 2;
    for (const Device& to : visible) {
      UniqueArrowDeviceArray copy = copy_arrow_async(*source.schema, *source.array, to).get();

      EXPECT_EQ(PlaceOf(*copy), arrow_place(to));
      EXPECT_EQ(Import(*source.schema, copy.get()), Counting(6, 3));
    }
  }
}

// This process has its driver already, which sees one GPU of the stand-in's.
TEST(ArrowOnTwoGpus, CopiesReachEachFromTheOther) {
  if (harness::TestDevice() == "cpu") GTEST_SKIP() << "there is no GPU";

  harness::ChildProcess test(
      {std::filesystem::read_symlink("/proc/self/exe"), "--gtest_filter=Arrow.CopiesReach*"},
      {{"GPUSIM_DEVICES", "2"}, {"GTEST_TOTAL_SHARDS", "1"}, {"GTEST_SHARD_INDEX", "0"}});

  EXPECT_EQ(test.Wait(), 0) << test.output();
  EXPECT_NE(test.output().find("[  PASSED  ] 1 test"), std::string::npos);
}

TEST_F(Arrow, ByteRangesAreCopiedToNewAndToExistingMemory) {
  const Ints values = Counting(6);

  const auto first = copy_arrow_bytes_async({values.data(), 24}, device_).get();
  const auto second = copy_arrow_bytes({first.get(), 24, place_}, device_);
  copy_arrow_bytes_async({&values[4], 8}, second.get(), place_).get();

  EXPECT_EQ(Read(first.get(), 6, place_), values);
  EXPECT_EQ(Read(second.get(), 6, place_), (Ints{4, 5, 2, 3, 4, 5}));
  auto failed = copy_arrow_bytes_async({nullptr, 4}, device_);
  EXPECT_TRUE(Fails(ErrorKind::value, "no range of memory", [&] { failed.get(); }));
}

TEST_F(Arrow, AMoveNeverCopies) {
  Exported exported(session_.from_host(Counting(3)));
  const void* data = exported.array->array.buffers[1];
  UniqueArrowDeviceArray moved;

  for (const Device& other : session_.devices()) {
    if (other == device_) continue;
    EXPECT_TRUE(Fails(ErrorKind::unsupported, "not supported",
                      [&] { move_arrow(exported.array.get(), other, moved.get()); }));
  }
  move_arrow(exported.array.get(), device_, moved.get());

  EXPECT_FALSE(exported.array.valid());
  EXPECT_EQ(moved->array.buffers[1], data);
  Foreign pinned;
  moved.reset();
  wrap_arrow(&pinned.array, moved.get(), {ARROW_DEVICE_CUDA_HOST, 0});
  move_arrow(moved.get(), host_, moved.get());
  EXPECT_EQ(PlaceOf(*moved), ArrowPlace());
  moved.reset();
}

TEST_F(Arrow, AStreamKeepsOneDeviceTypeAndItsChunksOutliveIt) {
  const Array a = session_.from_host(Counting(6));
  UniqueArrowDeviceArrayStream stream;
  UniqueArrowDeviceArray chunk;

  export_arrow_stream({a, a.clone(host_)}, stream.get());
  EXPECT_EQ(stream->device_type, ARROW_DEVICE_CPU);
  stream.reset();
  export_arrow_stream({a, a}, stream.get());
  EXPECT_EQ(stream->device_type, place_.type);
  ASSERT_EQ(stream->get_next(stream.get(), chunk.get()), 0);
  ArrowStreamReader rest(session_, stream.get());

  EXPECT_EQ(rest.next().value_or(Array()).to_vector<int32_t>(), Counting(6));
  EXPECT_FALSE(rest.next());
  EXPECT_FALSE(rest.next());
  EXPECT_EQ(Read(*chunk), Counting(6));
  UniqueArrowArrayStream plain;
  export_arrow_stream({a.slice(Slice{0, 2}), a.slice(Slice{2})}, plain.get());
  EXPECT_EQ(import_arrow(session_, plain.get()).to_vector<int32_t>(), Counting(6));
}

TEST_F(Arrow, AStreamShowsNoWriteThatCameAfterItsExport) {
  const Array a = session_.from_host(Counting(12));
  const Array b = session_.from_host(Counting(2));
  UniqueArrowDeviceArrayStream stream;
  export_arrow_stream({a.slice(Slice{9}), b, a.slice(Slice{7, 4, -1})}, stream.get());

  a += 100;
  b += 100;

  EXPECT_EQ(import_arrow(session_, stream.get()).to_vector<int32_t>(),
            (Ints{9, 10, 11, 0, 1, 7, 6, 5}));
}

TEST_F(Arrow, AStreamThatFailsSaysWhyAndNeverSeemsToEnd) {
  const Array a = session_.from_host(Counting(3));
  UniqueArrowArrayStream stream;
  export_arrow_stream({a.take(session_.from_host(Ints{7})), a}, stream.get());
  ArrowArray chunk{};
  EXPECT_EQ(stream->get_next(stream.get(), &chunk), EINVAL);

  ArrowStreamReader reader(session_, stream.get());

  EXPECT_TRUE(Fails(ErrorKind::value, "stream failed: ", [&] { reader.next(); }));
  EXPECT_TRUE(Fails(ErrorKind::value, "has been released", [&] { reader.next(); }));
}

TEST_F(Arrow, HeadersOfAnotherReleaseAreReported) {
  EXPECT_EQ(header_version, session_.daemon_version());
  EXPECT_NO_THROW(check_runtime());
  EXPECT_TRUE(Fails(ErrorKind::unsupported, "arrayd 0.0.1", [] { check_runtime("0.0.1"); }));
}

}  // namespace
}  // namespace arrayd::test
