#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <mutex>

// A forked child gets this library's memory but none of its threads. So at a fork no lock may be
// held, and the child must not keep its parent's connections or daemon alive by their descriptors.
namespace arrayd::client {

// How many forks lie between this process and the one that loaded the library.
uint64_t Forks() noexcept;

// Holds off forks, and guards the lists of hooks. It comes before any other lock.
std::mutex& HooksMutex();

// While it lives, the thread that forks calls these. They must not throw.
class AtFork {
 public:
  struct Hooks {
    std::function<void()> before;
    std::function<void()> in_parent;
    std::function<void()> in_child;
  };

  explicit AtFork(Hooks hooks);
  ~AtFork();
  AtFork(const AtFork&) = delete;
  AtFork& operator=(const AtFork&) = delete;

 private:
  const Hooks hooks_;
};

// For a static variable: no fork happens while it is held. Its holder takes no other lock of ours.
class ForkSafeMutex : public std::mutex {
 public:
  ForkSafeMutex() noexcept;
};

// For parsing keys and shaking hands, in which OpenSSL takes locks that the whole process shares.
inline ForkSafeMutex openssl_mutex;

// While it lives, fork closes `fd` in the child.
class ClosedInChildren {
 public:
  explicit ClosedInChildren(int fd);
  ~ClosedInChildren();
  ClosedInChildren(const ClosedInChildren&) = delete;
  ClosedInChildren& operator=(const ClosedInChildren&) = delete;

  // Unless that number has come to mean another file. Async-signal-safe.
  void Close() const;

 private:
  int fd_;
  dev_t device_ = 0;
  ino_t inode_ = 0;
};

}  // namespace arrayd::client
