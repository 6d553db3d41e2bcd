#include "client/src/transport/fork.h"

#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <utility>
#include <vector>

namespace arrayd::client {
namespace {

std::atomic<uint64_t> forks = 0;

// In the order in which a fork takes their locks.
struct Registry {
  std::mutex hooks_mutex;
  std::vector<const AtFork::Hooks*> hooks;
  std::vector<std::mutex*> mutexes;
  std::mutex descriptors_mutex;
  std::vector<const ClosedInChildren*> descriptors;
};

Registry& TheRegistry();

void BeforeFork() {
  Registry& registry = TheRegistry();
  registry.hooks_mutex.lock();
  for (const AtFork::Hooks* hooks : registry.hooks) hooks->before();
  for (std::mutex* mutex : registry.mutexes) mutex->lock();
  registry.descriptors_mutex.lock();
}

void AfterFork(const std::function<void()> AtFork::Hooks::* hook) {
  Registry& registry = TheRegistry();
  registry.descriptors_mutex.unlock();
  for (std::mutex* mutex : registry.mutexes) mutex->unlock();
  for (const AtFork::Hooks* hooks : registry.hooks) (hooks->*hook)();
  registry.hooks_mutex.unlock();
}

void InParent() { AfterFork(&AtFork::Hooks::in_parent); }

void InChild() {
  ++forks;
  for (const ClosedInChildren* descriptor : TheRegistry().descriptors) descriptor->Close();
  TheRegistry().descriptors.clear();
  AfterFork(&AtFork::Hooks::in_child);
}

// Never destroyed: sessions may end during exit, in any order.
Registry& TheRegistry() {
  static auto* const registry = new Registry;
  return *registry;
}

// At load, since a fork by another thread could come in the middle of a later first use.
// NOLINTNEXTLINE(cert-err58-cpp)
[[maybe_unused]] const int kWatching =
    (TheRegistry(), pthread_atfork(BeforeFork, InParent, InChild));

}  // namespace

uint64_t Forks() noexcept { return forks.load(std::memory_order_relaxed); }

std::mutex& HooksMutex() { return TheRegistry().hooks_mutex; }

AtFork::AtFork(Hooks hooks) : hooks_(std::move(hooks)) {
  const std::lock_guard lock(HooksMutex());
  TheRegistry().hooks.push_back(&hooks_);
}

AtFork::~AtFork() {
  const std::lock_guard lock(HooksMutex());
  std::erase(TheRegistry().hooks, &hooks_);
}

ForkSafeMutex::ForkSafeMutex() noexcept {
  const std::lock_guard lock(HooksMutex());
  TheRegistry().mutexes.push_back(this);
}

ClosedInChildren::ClosedInChildren(int fd) : fd_(fd) {
  struct stat file{};
  if (fstat(fd, &file) != 0) return;
  device_ = file.st_dev;
  inode_ = file.st_ino;
  const std::lock_guard lock(TheRegistry().descriptors_mutex);
  TheRegistry().descriptors.push_back(this);
}

ClosedInChildren::~ClosedInChildren() {
  const std::lock_guard lock(TheRegistry().descriptors_mutex);
  std::erase(TheRegistry().descriptors, this);
}

void ClosedInChildren::Close() const {
  struct stat file{};
  if (fstat(fd_, &file) == 0 && file.st_dev == device_ && file.st_ino == inode_) close(fd_);
}

}  // namespace arrayd::client
