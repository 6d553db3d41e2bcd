#pragma once

#include <sys/types.h>

#include <vector>

#include "proto/model/address.h"

// gRPC does not survive fork, so a child may use none of it, and must not keep its parent's daemon
// or connections alive by holding their descriptors.
namespace arrayd::client {

// From the first call on, children of this process are recognised as such.
void WatchForForks();

bool IsForkedChild() noexcept;
// Throws in such a child.
void CheckNotForked();

// While it lives, fork closes `fd` in the child, unless that number has come to mean another file.
class ClosedInChildren {
 public:
  explicit ClosedInChildren(int fd);
  ~ClosedInChildren();
  ClosedInChildren(const ClosedInChildren&) = delete;
  ClosedInChildren& operator=(const ClosedInChildren&) = delete;

  // Async-signal-safe.
  void Close() const;

 private:
  int fd_;
  dev_t device_ = 0;
  ino_t inode_ = 0;
};

struct Socket {
  int fd;
  ino_t inode;

  bool operator==(const Socket&) const = default;
};

// This process's sockets whose peer has the file name or the port of `address`. gRPC does not tell
// which one it opened, but it is among those that are new after connecting.
std::vector<Socket> SocketsTo(const model::Address& address);

}  // namespace arrayd::client
