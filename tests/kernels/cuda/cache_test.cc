#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <future>
#include <map>
#include <string>
#include <thread>
#include <vector>

#include "kernels/cuda/compiler/disk_cache.h"
#include "kernels/cuda/compiler/kernel_cache.h"
#include "kernels/cuda/compiler/kernel_library.h"
#include "tests/harness/temp_folder.h"
#include "tests/kernels/cuda/loaded_workload.h"
#include "tests/kernels/cuda/stand_in.h"

namespace arrayd::kernels::cuda {
namespace {

namespace fs = std::filesystem;
using harness::TempFolder;

// Compiling replaces an entry, which gives it another inode.
std::map<fs::path, ino_t> Entries(const TempFolder& folder) {
  std::map<fs::path, ino_t> entries;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder.path())) {
    struct stat status{};
    stat(entry.path().c_str(), &status);
    entries[entry.path()] = status.st_ino;
  }
  return entries;
}

absl::Status LaunchChainOnANewDevice(const TempFolder& folder) {
  const std::unique_ptr<Device> device = Must(Open({.cache_directory = folder.path()}));
  const LoadedWorkload chain(WorkloadNamed("chain", 64), *device);
  return chain.Launch(*Must(device->OpenStream()));
}

TEST(CompiledKernels, AreCubinsForAKnownGpuAndServeTheNextDevice) {
  const TempFolder folder;
  const StandIn stand_in(Settings{{"GPUSIM_ARCH", "90"}});

  // The stand-in loads machine code, but cannot run it.
  EXPECT_THAT(LaunchChainOnANewDevice(folder).ToString(), testing::HasSubstr("launching a kernel"));
  const auto compiled = Entries(folder);
  LaunchChainOnANewDevice(folder).IgnoreError();

  EXPECT_EQ(compiled.size(), 1U);
  EXPECT_EQ(Entries(folder), compiled);
  EXPECT_EQ(stand_in.counters().cubin_loads, 2U);
  EXPECT_EQ(stand_in.counters().ptx_loads, 0U);
}

TEST(CompiledKernels, AreKeptApartByArchitecture) {
  const TempFolder folder;
  {
    const StandIn stand_in(Settings{{"GPUSIM_ARCH", "80"}});
    LaunchChainOnANewDevice(folder).IgnoreError();
  }
  const StandIn stand_in;

  EXPECT_TRUE(LaunchChainOnANewDevice(folder).ok());

  EXPECT_EQ(Entries(folder).size(), 2U);
  EXPECT_EQ(stand_in.counters().ptx_loads, 1U);
}

TEST(CompiledKernels, ReplaceACorruptEntry) {
  const TempFolder folder;
  const StandIn stand_in;
  Must(LaunchChainOnANewDevice(folder));
  const fs::path entry = Entries(folder).begin()->first;
  const uintmax_t size = fs::file_size(entry);
  fs::resize_file(entry, size / 2);

  EXPECT_TRUE(LaunchChainOnANewDevice(folder).ok());

  EXPECT_EQ(fs::file_size(entry), size);
  EXPECT_EQ(stand_in.counters().faults, 0U);
}

TEST(CompiledKernels, AreLoadedAgainOnlyOnceEvicted) {
  for (const auto& [capacity, loads] : {std::pair(1, 4U), std::pair(2, 2U)}) {
    const StandIn stand_in;
    Options options = SharingKernels();
    options.cached_kernels = capacity;
    const std::unique_ptr<Device> device = Must(Open(options));
    const LoadedWorkload chain(WorkloadNamed("chain", 192), *device);
    const LoadedWorkload add(WorkloadNamed("transposed_add", 192), *device);
    const std::unique_ptr<Stream> stream = Must(device->OpenStream());

    for (const LoadedWorkload* next : {&chain, &add, &chain, &add}) Must(next->Launch(*stream));

    EXPECT_EQ(stand_in.counters().ptx_loads, loads);
  }
}

// The stand-in faults if a module is unloaded while one of its launches is queued.
TEST(CompiledKernels, StayLoadedUntilTheirLaunchesEnd) {
  const StandIn stand_in;
  Options options = SharingKernels();
  options.cached_kernels = 0;
  const std::unique_ptr<Device> device = Must(Open(options));
  const LoadedWorkload chain(WorkloadNamed("chain", 64), *device);
  const std::unique_ptr<Stream> stream = Must(device->OpenStream());

  for (int i = 0; i < 150; ++i) Must(chain.Launch(*stream));
  Finish(*stream);

  EXPECT_EQ(stand_in.counters().ptx_loads, 150U);
  EXPECT_EQ(stand_in.counters().faults, 0U);
}

class Library : public testing::Test {
 protected:
  static std::string Source(int number) {
    return "extern \"C\" __global__ void Kernel(int* p) { *p = " + std::to_string(number) + "; }";
  }

  const StandIn stand_in_{Settings{{"GPUSIM_DELAYS", "cuModuleLoad*=600000"}}};
  const std::unique_ptr<Context> context_ = Must(Context::Open(0));
  KernelLibrary library_{
      *context_, Must(Compiler::Load(context_->driver().major_version, 200)), {}};
  Compiling counts_;
};

TEST_F(Library, MakesAPlansKernelsSideBySideAndGivesThemInOrder) {
  const std::vector sources = {Source(1), Source(2), Source(3)};
  auto made = std::async(std::launch::async, [&] { return library_.GetAll(sources, counts_); });

  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(60);
  while (stand_in_.counters().delayed_calls < 3 && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  EXPECT_EQ(stand_in_.counters().delayed_calls, 3U);
  stand_in_.EndDelays();

  const Kernels first = Must(made.get());
  const Kernels second =
      Must(library_.GetAll(std::vector{Source(3), Source(4), Source(1), Source(4)}, counts_));
  EXPECT_THAT(second, testing::ElementsAre(first[2], second[3], first[0], testing::NotNull()));
  EXPECT_EQ(counts_.compiles, 4);
  EXPECT_EQ(counts_.memory_hits, 3);
}

TEST_F(Library, FailsIfAnyKernelDoesNotCompile) {
  stand_in_.EndDelays();
  const std::string broken = "no kernel at all";

  for (const auto& sources : {std::vector{broken, Source(1)}, std::vector{Source(2), broken}}) {
    EXPECT_THAT(library_.GetAll(sources, counts_).status().ToString(), testing::HasSubstr(broken));
  }
}

TEST(CompiledKernels, AreNamedAfterTheirSkeleton) {
  const TempFolder folder;
  const StandIn stand_in;

  Must(LaunchChainOnANewDevice(folder));

  EXPECT_EQ(stand_in.launches().at(0).details.at("kernel"), "arrayd_map");
}

TEST(KernelCache, DropsTheKernelUsedLeastRecently) {
  KernelCache cache(2);
  const auto get = [&](const char* key) {
    return std::weak_ptr(Must(cache.Get(key, [] { return std::make_shared<const Kernel>(); })));
  };
  const std::weak_ptr<const Kernel> first = get("first");
  const std::weak_ptr<const Kernel> second = get("second");

  get("first");
  get("third");

  EXPECT_FALSE(first.expired());
  EXPECT_TRUE(second.expired());
}

TEST(KernelCache, TriesAgainAfterAFailure) {
  KernelCache cache(2);

  EXPECT_FALSE(cache.Get("key", [] { return absl::InternalError("no"); }).ok());
  EXPECT_TRUE(cache.Get("key", [] { return std::make_shared<const Kernel>(); }).ok());
}

TEST(DiskCache, IgnoresAnEntryThatIsDamagedOrAnothers) {
  const TempFolder folder;
  DiskCache cache(folder.path(), 1 << 20);
  cache.Store("key", "image");
  const fs::path entry = Entries(folder).begin()->first;
  std::string intact;
  std::ifstream(entry) >> intact;
  ASSERT_EQ(cache.Find("key"), "image");

  for (size_t at = 0; at < intact.size(); ++at) {
    std::ofstream(entry) << intact.substr(0, at);
    EXPECT_EQ(cache.Find("key"), std::nullopt) << "cut at " << at;
    std::ofstream(entry) << std::string(intact).replace(at, 1, "?");
    EXPECT_EQ(cache.Find("key"), std::nullopt) << "changed at " << at;
  }
  fs::remove(entry);
  cache.Store("other key", "other image");
  fs::rename(Entries(folder).begin()->first, entry);
  EXPECT_EQ(cache.Find("key"), std::nullopt);
}

TEST(DiskCache, IsPrivateAndIgnoresWhatAnotherUserCouldHaveWritten) {
  const TempFolder home;
  const fs::path folder = home.path() + "/cache/kernels";
  DiskCache cache(folder, 1 << 20);
  cache.Store("key", "image");
  const fs::path entry = fs::directory_iterator(folder)->path();
  ASSERT_EQ(cache.Find("key"), "image");

  EXPECT_EQ(fs::status(folder).permissions(), fs::perms::owner_all);
  EXPECT_EQ(fs::status(folder.parent_path()).permissions(), fs::perms::owner_all);
  for (const fs::perms writer : {fs::perms::group_write, fs::perms::others_write}) {
    fs::permissions(entry, fs::perms::owner_all | writer);
    EXPECT_EQ(cache.Find("key"), std::nullopt);
  }
  cache.Store("key", "image");
  EXPECT_EQ(cache.Find("key"), "image");
  // Only root can give a file away.
  if (chown(entry.c_str(), geteuid() + 1, -1) == 0) {
    EXPECT_EQ(cache.Find("key"), std::nullopt);
  }
}

TEST(DiskCache, StaysWithinItsLimitAndKeepsWhatIsUsed) {
  constexpr uintmax_t kLimit = 10'000;
  const TempFolder folder;
  const std::string image(1000, 'x');
  std::ofstream(folder.path() + "/notes.txt") << "not an entry";
  DiskCache cache(folder.path(), kLimit);
  cache.Store("favourite", image);

  for (int i = 0; i < 40; ++i) {
    // A file system's clock may be too coarse to tell these entries apart.
    for (const auto& [path, inode] : Entries(folder)) {
      fs::last_write_time(path, fs::last_write_time(path) - std::chrono::hours(1));
    }
    ASSERT_EQ(cache.Find("favourite"), image);
    cache.Store(std::to_string(i), image);

    uintmax_t bytes = 0;
    for (const auto& [path, inode] : Entries(folder)) bytes += fs::file_size(path);
    ASSERT_LE(bytes, kLimit);
  }
  EXPECT_EQ(cache.Find("0"), std::nullopt);
  EXPECT_EQ(cache.Find("39"), image);
  EXPECT_TRUE(fs::exists(folder.path() + "/notes.txt"));
}

TEST(DiskCache, KeepsNothingWhereItCannotWrite) {
  const TempFolder folder;
  std::ofstream(folder.path() + "/file") << "in the way";
  DiskCache cache(folder.path() + "/file/kernels", 1 << 20);

  cache.Store("key", "image");

  EXPECT_EQ(cache.Find("key"), std::nullopt);
}

}  // namespace
}  // namespace arrayd::kernels::cuda
