#include "client/src/transport/route.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <future>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/cord.h"
#include "client/src/transport/errors.h"

namespace arrayd::client {
namespace {

using model::ErrorKind;

constexpr char kNothingListensPayload[] = "arrayd/nothing-listens";
// A number that is silent for so long gets the next as a rival, as RFC 8305 advises.
constexpr std::chrono::milliseconds kHeadStart{250};
constexpr std::chrono::milliseconds kPauseWhenBusy{2};

// What `connect` takes.
struct Number {
  Number(const void* bytes, socklen_t length) : size(length) { std::memcpy(&storage, bytes, size); }
  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&storage); }

  sockaddr_storage storage{};
  socklen_t size;
};
using Numbers = std::vector<Number>;

absl::Status Unresolved(absl::StatusCode code, std::string_view reason) {
  return WithAdvice(model::Error(ErrorKind::kConnection, code,
                                 fmt::format("cannot look its name up: {}", reason)),
                    "Check the name, which `getent hosts` must be able to find.");
}

absl::StatusOr<Numbers> LookUp(const model::Address& address, int flags) {
  const addrinfo hints{.ai_flags = flags | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  const std::string port = std::to_string(address.port);
  if (const int error = getaddrinfo(address.host.c_str(), port.c_str(), &hints, &first)) {
    return Unresolved(absl::StatusCode::kUnavailable, gai_strerror(error));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(first, freeaddrinfo);
  Numbers numbers;
  for (const addrinfo* each = first; each != nullptr; each = each->ai_next) {
    numbers.emplace_back(each->ai_addr, each->ai_addrlen);
  }
  return numbers;
}

// Nothing interrupts getaddrinfo, so a name gets a thread that can be left behind.
absl::StatusOr<Numbers> LookUpWithin(const Patience& patience, const model::Address& address,
                                     const std::function<absl::StatusOr<Numbers>()>& look_up) {
  if (absl::StatusOr<Numbers> literal = LookUp(address, AI_NUMERICHOST); literal.ok()) {
    return literal;
  }
  std::packaged_task<absl::StatusOr<Numbers>()> task(look_up);
  std::future<absl::StatusOr<Numbers>> answer = task.get_future();
  try {
    std::thread(std::move(task)).detach();
  } catch (const std::system_error&) {
    return look_up();
  }
  while (answer.wait_for(Patience::kInterruptPeriod) != std::future_status::ready) {
    if (const absl::Status late = patience.GoOn(); !late.ok()) {
      return Unresolved(late.code(), std::string(late.message()));
    }
  }
  return answer.get();
}

// Gives an errno value, or 0.
int BeginToConnect(const Number& number, OwnSocket& made) {
  const int family = number.storage.ss_family;
  made.descriptor =
      model::Descriptor(socket(family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!made.descriptor.valid()) return errno;
  const int fd = made.descriptor.get();
  made.guard = std::make_unique<ClosedInChildren>(fd);
  const int on = 1;
  if (family != AF_UNIX) setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
  return connect(fd, number.get(), number.size) == 0 || errno == EINPROGRESS ? 0 : errno;
}

// Of a socket that poll has reported.
int ErrorOf(int socket) {
  int error = 0;
  socklen_t size = sizeof(error);
  return getsockopt(socket, SOL_SOCKET, SO_ERROR, &error, &size) == 0 ? error : errno;
}

absl::Status Unreachable(int error, const model::Address& address) {
  const std::string reason = std::generic_category().message(error);
  if (error == ECONNREFUSED || error == ENOENT) {
    absl::Status failure =
        model::Error(ErrorKind::kConnection, fmt::format("nothing listens there ({})", reason));
    failure.SetPayload(kNothingListensPayload, absl::Cord());
    return failure;
  }
  if (!address.is_unix()) {
    return Obstacle(reason, "Check the address, and the network and firewalls on the way to it.");
  }
  if (error != EACCES) return model::Error(ErrorKind::kConnection, reason);
  return WithAdvice(model::Error(ErrorKind::kPermission, reason),
                    "Ask for write access to the socket.");
}

absl::StatusOr<OwnSocket> ConnectToPath(const model::Address& address, const Patience& patience) {
  sockaddr_un name{.sun_family = AF_UNIX};
  address.socket_path.copy(name.sun_path, sizeof(name.sun_path) - 1);
  while (true) {
    OwnSocket made;
    const int error = BeginToConnect({&name, sizeof(name)}, made);
    if (error == 0) return made;
    if (error != EAGAIN) return Unreachable(error, address);
    ARRAYD_RETURN_IF_ERROR(patience.GoOn());
    std::this_thread::sleep_for(kPauseWhenBusy);
  }
}

absl::StatusOr<OwnSocket> ConnectToAny(const Numbers& numbers, const model::Address& address,
                                       const Patience& patience) {
  using Clock = std::chrono::steady_clock;
  std::vector<OwnSocket> sockets;
  std::vector<pollfd> watched;
  size_t failures = 0;
  int cause = 0;
  Clock::time_point next_start;
  const auto note_failure = [&](pollfd& attempt, int error) {
    attempt.fd = -1;
    ++failures;
    next_start = {};
    // A name may have numbers of a family that is turned off, whose errors say little.
    if (cause != ECONNREFUSED) cause = error;
  };
  while (failures < numbers.size()) {
    if (sockets.size() < numbers.size() && Clock::now() >= next_start) {
      next_start = Clock::now() + kHeadStart;
      OwnSocket& made = sockets.emplace_back();
      const int error = BeginToConnect(numbers[watched.size()], made);
      watched.push_back({made.descriptor.get(), POLLOUT, 0});
      if (error != 0) note_failure(watched.back(), error);
      continue;
    }
    if (poll(watched.data(), watched.size(), Patience::kInterruptPeriod.count()) <= 0) {
      ARRAYD_RETURN_IF_ERROR(patience.GoOn());
      continue;
    }
    for (size_t i = 0; i < watched.size(); ++i) {
      if (watched[i].revents == 0) continue;
      const int error = ErrorOf(watched[i].fd);
      // A peer that has hung up already was reached all the same, and the first read will tell.
      if (error == 0 || error == ECONNRESET || error == EPIPE) return std::move(sockets[i]);
      note_failure(watched[i], error);
    }
  }
  return Unreachable(cause, address);
}

}  // namespace

struct Route::Known {
  static inline ForkSafeMutex mutex;
  Numbers numbers;
};

Route::Route(model::Address address)
    : address_(std::move(address)), known_(std::make_shared<Known>()) {
  if (!address_.is_unix()) return;
  std::error_code error;
  const std::string absolute = std::filesystem::absolute(address_.socket_path, error).string();
  if (!error && absolute.size() < sizeof(sockaddr_un::sun_path)) address_.socket_path = absolute;
}

absl::StatusOr<OwnSocket> Route::Connect(const Patience& patience) const {
  if (address_.is_unix()) return ConnectToPath(address_, patience);
  std::unique_lock lock(Known::mutex);
  const Numbers earlier = known_->numbers;
  lock.unlock();
  // One that ends too late for this attempt serves the next.
  const auto look_up = [address = address_, known = known_] {
    absl::StatusOr<Numbers> found = LookUp(address, 0);
    const std::lock_guard keeping(Known::mutex);
    if (found.ok()) known->numbers = *found;
    return found;
  };
  // With numbers to fall back on, a slow lookup must leave time to connect.
  const auto numbers =
      LookUpWithin(earlier.empty() ? patience : Patience(kHeadStart), address_, look_up);
  if (!numbers.ok() && earlier.empty()) return numbers.status();
  return ConnectToAny(numbers.value_or(earlier), address_, patience);
}

bool NothingListens(const absl::Status& failure) {
  return failure.GetPayload(kNothingListensPayload).has_value();
}

}  // namespace arrayd::client
