#include "client/src/transport/fork.h"

#include <dirent.h>
#include <netinet/in.h>
#include <pthread.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <atomic>
#include <charconv>
#include <memory>
#include <mutex>
#include <string_view>

#include "client/src/transport/errors.h"

namespace arrayd::client {
namespace {

std::atomic<bool> forked = false;

struct Registry {
  std::mutex mutex;
  std::vector<const ClosedInChildren*> descriptors;
};

// Never destroyed: sessions may end during exit, in any order.
Registry& TheRegistry() {
  static auto* const registry = new Registry;
  return *registry;
}

void BeforeFork() { TheRegistry().mutex.lock(); }
void InParent() { TheRegistry().mutex.unlock(); }

void InChild() {
  forked = true;
  Registry& registry = TheRegistry();
  for (const ClosedInChildren* descriptor : registry.descriptors) descriptor->Close();
  registry.descriptors.clear();
  registry.mutex.unlock();
}

std::string_view FileName(std::string_view path) { return path.substr(path.rfind('/') + 1); }

bool LeadsTo(int fd, const model::Address& address) {
  sockaddr_storage peer{};
  socklen_t size = sizeof(peer);
  if (getpeername(fd, reinterpret_cast<sockaddr*>(&peer), &size) != 0) return false;
  if (!address.socket_path.empty()) {
    return peer.ss_family == AF_UNIX && FileName(reinterpret_cast<sockaddr_un*>(&peer)->sun_path) ==
                                            FileName(address.socket_path);
  }
  if (peer.ss_family == AF_INET) {
    return ntohs(reinterpret_cast<sockaddr_in*>(&peer)->sin_port) == address.port;
  }
  return peer.ss_family == AF_INET6 &&
         ntohs(reinterpret_cast<sockaddr_in6*>(&peer)->sin6_port) == address.port;
}

}  // namespace

void WatchForForks() {
  static std::once_flag watching;
  std::call_once(watching, [] {
    TheRegistry();
    pthread_atfork(BeforeFork, InParent, InChild);
  });
}

bool IsForkedChild() noexcept { return forked.load(std::memory_order_relaxed); }

void CheckNotForked() {
  if (!IsForkedChild()) return;
  Throw(model::Error(model::ErrorKind::kConnection, absl::StatusCode::kFailedPrecondition,
                     "this process was forked after its parent had connected, so it can neither "
                     "use the parent's sessions nor open its own. Use multiprocessing's \"spawn\" "
                     "start method, exec after fork, or fork before connecting."));
}

ClosedInChildren::ClosedInChildren(int fd) : fd_(fd) {
  struct stat file{};
  if (fstat(fd, &file) != 0) return;
  device_ = file.st_dev;
  inode_ = file.st_ino;
  const std::lock_guard lock(TheRegistry().mutex);
  TheRegistry().descriptors.push_back(this);
}

ClosedInChildren::~ClosedInChildren() {
  const std::lock_guard lock(TheRegistry().mutex);
  std::erase(TheRegistry().descriptors, this);
}

void ClosedInChildren::Close() const {
  struct stat file{};
  if (fstat(fd_, &file) == 0 && file.st_dev == device_ && file.st_ino == inode_) close(fd_);
}

std::vector<Socket> SocketsTo(const model::Address& address) {
  std::vector<Socket> sockets;
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(opendir("/proc/self/fd"), closedir);
  if (!folder) return sockets;
  while (const dirent* entry = readdir(folder.get())) {
    const std::string_view name = entry->d_name;
    int fd = -1;
    std::from_chars(name.data(), name.data() + name.size(), fd);
    struct stat file{};
    if (fd >= 0 && LeadsTo(fd, address) && fstat(fd, &file) == 0)
      sockets.push_back({fd, file.st_ino});
  }
  return sockets;
}

}  // namespace arrayd::client
