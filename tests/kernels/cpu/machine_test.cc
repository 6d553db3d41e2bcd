#include "kernels/cpu/runtime/machine.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <string>

#include "kernels/cpu/cpu_device.h"
#include "proto/model/error.h"

namespace arrayd::kernels::cpu {
namespace {

class Machine : public testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove_all(root_); }

  void Write(const std::string& path, const std::string& text) const {
    std::filesystem::create_directories((root_ / path).parent_path());
    std::ofstream(root_ / path) << text << '\n';
  }

  std::filesystem::path root_ = testing::TempDir() + "arrayd_machine_" + std::to_string(getpid());
};

TEST_F(Machine, TheTightestAncestorInAUnifiedHierarchySetsEachLimit) {
  Write("proc/self/cgroup", "0::/pods/daemon");
  Write("sys/fs/cgroup/pods/memory.max", "1000000");
  Write("sys/fs/cgroup/pods/daemon/memory.max", "max");
  Write("sys/fs/cgroup/pods/cpu.max", "max 100000");
  Write("sys/fs/cgroup/pods/daemon/cpu.max", "50000 100000");

  EXPECT_EQ(UsableMemoryBytes(root_), 1'000'000);
  EXPECT_EQ(UsableCores(root_), 1);
}

TEST_F(Machine, AnAncestorsThrottlingPointCountsAsALimit) {
  Write("proc/self/cgroup", "0::/system.slice/arrayd.service");
  Write("sys/fs/cgroup/system.slice/memory.high", "3000000");
  Write("sys/fs/cgroup/system.slice/arrayd.service/memory.high", "max");
  Write("sys/fs/cgroup/system.slice/arrayd.service/memory.max", "4000000");

  EXPECT_EQ(UsableMemoryBytes(root_), 3'000'000);
}

TEST_F(Machine, AContainerFindsItsVersion1LimitsAtTheTop) {
  Write("proc/self/cgroup", "5:cpu,cpuacct:/docker/1f\n4:memory:/docker/1f\n3:cpuset:/");
  Write("sys/fs/cgroup/memory/memory.limit_in_bytes", "2000000");
  Write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "100000");
  Write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000");

  EXPECT_EQ(UsableMemoryBytes(root_), 2'000'000);
  EXPECT_EQ(UsableCores(root_), 1);
}

TEST_F(Machine, WithoutALimitAllPhysicalMemoryIsUsable) {
  Write("proc/self/cgroup", "0::/");
  Write("sys/fs/cgroup/memory.max", "max");

  EXPECT_EQ(UsableMemoryBytes(root_), sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
}

TEST(Open, RefusesANegativeNumberOfThreads) {
  const auto device = Open({.threads = -1});

  ASSERT_FALSE(device.ok());
  EXPECT_EQ(model::KindOf(device.status()), model::ErrorKind::kValue);
}

}  // namespace
}  // namespace arrayd::kernels::cpu
