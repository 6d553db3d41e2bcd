#include "server/transport/listener.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <spdlog/spdlog.h>
#include <sys/eventfd.h>
#include <sys/un.h>

#include <cerrno>
#include <filesystem>
#include <set>
#include <utility>

#include "proto/model/error.h"

namespace arrayd::transport {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int kSocketType = SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK;
// SO_PASSRIGHTS, which Linux has from 6.16.
constexpr int kPassRights = 83;
constexpr std::chrono::milliseconds kPauseWithoutDescriptors{20};
constexpr std::chrono::seconds kWarningInterval{10};

void Set(int socket, int level, int option, int value) {
  setsockopt(socket, level, option, &value, sizeof(value));
}

// 0 for a descriptor that is closed.
ino_t InodeOf(int descriptor) {
  struct stat file{};
  const bool open = fstatat(descriptor, "", &file, AT_EMPTY_PATH) == 0;
  return open && S_ISSOCK(file.st_mode) ? file.st_ino : 0;
}

in_port_t& PortOf(sockaddr* number) {
  return number->sa_family == AF_INET6 ? reinterpret_cast<sockaddr_in6*>(number)->sin6_port
                                       : reinterpret_cast<sockaddr_in*>(number)->sin_port;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Listener>> Listener::Open(model::Address address,
                                                         Settings settings) {
  const std::string context = "cannot listen on " + model::ToString(address);
  std::unique_ptr<Listener> made(new Listener(std::move(address), settings));
  made->stop_ = model::Descriptor(eventfd(0, EFD_CLOEXEC));
  if (!made->stop_.valid()) return absl::ErrnoToStatus(errno, context);
  ARRAYD_RETURN_IF_ERROR(model::InContext(
      context, made->address_.is_unix() ? made->ListenOnPath() : made->ListenOnHost()));
  return made;
}

Listener::~Listener() {
  if (address_.is_unix() && !sockets_.empty()) unlink(address_.socket_path.c_str());
  if (!thread_.joinable()) return;
  eventfd_write(stop_.get(), 1);
  thread_.join();
}

absl::Status Listener::ListenOnPath() {
  const std::string& path = address_.socket_path;
  sockaddr_un name{.sun_family = AF_UNIX};
  path.copy(name.sun_path, sizeof(name.sun_path) - 1);
  if (std::error_code ignored; std::filesystem::is_socket(path, ignored)) unlink(path.c_str());
  model::Descriptor made(socket(AF_UNIX, kSocketType, 0));
  if (!made.valid() || bind(made.get(), reinterpret_cast<sockaddr*>(&name), sizeof(name)) != 0) {
    return absl::ErrnoToStatus(errno, "bind");
  }
  const int listener = sockets_.emplace_back(std::move(made)).get();
  // gRPC's threads would close any descriptor that came. See Closer.
  Set(listener, SOL_SOCKET, kPassRights, 0);
  ARRAYD_RETURN_IF_ERROR(settings_.access.Apply(path));
  return listen(listener, SOMAXCONN) == 0 ? absl::OkStatus() : absl::ErrnoToStatus(errno, "listen");
}

absl::Status Listener::ListenOnHost() {
  if (address_.host != "0.0.0.0" && address_.host != "::") {
    return ListenOnNumbers(address_.host.c_str());
  }
  // Either means every address of both families, as it does to gRPC.
  return ListenOnNumbers("::").ok() ? absl::OkStatus() : ListenOnNumbers("0.0.0.0");
}

absl::Status Listener::ListenOnNumbers(const char* host) {
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (const int error = getaddrinfo(host, nullptr, &hints, &first)) {
    return absl::UnavailableError(gai_strerror(error));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(first, freeaddrinfo);
  std::set<std::string> seen;
  int error = 0;
  for (addrinfo* each = first; each != nullptr && error != EADDRINUSE; each = each->ai_next) {
    if (!seen.emplace(reinterpret_cast<char*>(each->ai_addr), each->ai_addrlen).second) continue;
    error = ListenOnNumber(each->ai_addr, each->ai_addrlen);
  }
  // A name may have numbers of a family that is turned off.
  if (!sockets_.empty() && error != EADDRINUSE) return absl::OkStatus();
  return absl::ErrnoToStatus(error, error == EADDRINUSE ? "is another daemon running there?"
                                                        : "is the address this machine's?");
}

int Listener::ListenOnNumber(sockaddr* number, socklen_t size) {
  model::Descriptor made(socket(number->sa_family, kSocketType, 0));
  if (!made.valid()) return errno;
  Set(made.get(), SOL_SOCKET, SO_REUSEADDR, 1);
  if (number->sa_family == AF_INET6) Set(made.get(), IPPROTO_IPV6, IPV6_V6ONLY, 0);
  PortOf(number) = htons(address_.port);
  if (bind(made.get(), number, size) != 0 || listen(made.get(), SOMAXCONN) != 0 ||
      getsockname(made.get(), number, &size) != 0) {
    return errno;
  }
  address_.port = ntohs(PortOf(number));
  sockets_.push_back(std::move(made));
  return 0;
}

void Listener::Start(Handler handler) {
  thread_ = std::thread([this, handler = std::move(handler)] { Serve(handler); });
}

void Listener::Serve(const Handler& handler) {
  std::vector<pollfd> watched = {{stop_.get(), POLLIN, 0}};
  for (const model::Descriptor& socket : sockets_) watched.push_back({socket.get(), POLLIN, 0});
  while (true) {
    if (poll(watched.data(), watched.size(), -1) <= 0) continue;
    if (watched.front().revents != 0) return;
    for (const pollfd& each : watched) {
      if (each.revents != 0) Accept(each.fd, handler);
    }
  }
}

void Listener::Accept(int listener, const Handler& handler) {
  const int connection =
      closer_.full() ? -1 : accept4(listener, nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK);
  if (connection < 0) {
    std::this_thread::sleep_for(kPauseWithoutDescriptors);
    return;
  }
  if (!HasRoom()) {
    if (Clock::now() >= next_warning_) {
      next_warning_ = Clock::now() + kWarningInterval;
      spdlog::warn("refusing connections to {}, which has the {} of --max-connections",
                   model::ToString(address_), settings_.max_connections);
    }
    closer_.Close(model::Descriptor(connection));
    return;
  }
  if (!address_.is_unix()) {
    Set(connection, IPPROTO_TCP, TCP_NODELAY, 1);
    Set(connection, IPPROTO_TCP, TCP_USER_TIMEOUT, static_cast<int>(settings_.patience.count()));
  }
  connections_[connection] = InodeOf(connection);
  handler(listener, connection);
}

bool Listener::HasRoom() {
  if (std::ssize(connections_) < settings_.max_connections) return true;
  std::erase_if(connections_, [](const auto& each) { return InodeOf(each.first) != each.second; });
  return std::ssize(connections_) < settings_.max_connections;
}

}  // namespace arrayd::transport
