#include "server/service_manager.h"

#include <spdlog/spdlog.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <mutex>
#include <optional>
#include <system_error>
#include <utility>

#include "absl/strings/numbers.h"

namespace arrayd::server {
namespace {

// So that a busy machine may miss a few.
constexpr int kHeartbeatsInTimeout = 4;
// For room in the manager's queue, which may be full while a machine boots.
constexpr timeval kSendPatience{.tv_sec = 5};

std::string Variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

std::optional<std::chrono::microseconds> HeartbeatInterval() {
  const std::string watched = Variable("WATCHDOG_PID");
  if (!watched.empty() && watched != std::to_string(getpid())) return std::nullopt;
  int64_t timeout = 0;
  if (!absl::SimpleAtoi(Variable("WATCHDOG_USEC"), &timeout) || timeout <= 0) return std::nullopt;
  return std::chrono::microseconds(timeout / kHeartbeatsInTimeout);
}

}  // namespace

ServiceManager::ServiceManager() {
  std::string name = Variable("NOTIFY_SOCKET");
  if (name.empty()) return;
  if ((name[0] != '/' && name[0] != '@') || name.size() > sizeof(address_.sun_path)) {
    spdlog::warn("ignoring NOTIFY_SOCKET={}, which is not the name of a Unix socket", name);
    return;
  }
  if (name[0] == '@') name[0] = '\0';
  address_size_ =
      offsetof(sockaddr_un, sun_path) + name.copy(address_.sun_path, sizeof(address_.sun_path));
  socket_ = model::Descriptor(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  setsockopt(socket_.get(), SOL_SOCKET, SO_SNDTIMEO, &kSendPatience, sizeof(kSendPatience));
}

void ServiceManager::Ready(const std::string& status) { Send("READY=1\nSTATUS=" + status); }

void ServiceManager::Reloading() {
  // Type=notify-reload wants CLOCK_MONOTONIC, which is the steady clock.
  const auto now =
      std::chrono::steady_clock::now().time_since_epoch() / std::chrono::microseconds(1);
  Send(fmt::format("RELOADING=1\nMONOTONIC_USEC={}", now));
}

void ServiceManager::Reloaded() { Send("READY=1"); }

void ServiceManager::Stopping() { Send("STOPPING=1"); }

std::jthread ServiceManager::FeedWatchdog(std::function<bool()> is_alive) {
  const std::optional<std::chrono::microseconds> interval = HeartbeatInterval();
  if (address_size_ == 0 || !interval) return {};
  return std::jthread(
      [this, pause = *interval, is_alive = std::move(is_alive)](const std::stop_token& stop) {
        std::mutex mutex;
        std::unique_lock lock(mutex);
        std::condition_variable_any stopped;
        while (!stop.stop_requested()) {
          if (is_alive()) Send("WATCHDOG=1");
          stopped.wait_for(lock, stop, pause, [] { return false; });
        }
      });
}

void ServiceManager::Send(const std::string& message) {
  if (address_size_ == 0) return;
  const bool failed = sendto(socket_.get(), message.data(), message.size(), MSG_NOSIGNAL,
                             reinterpret_cast<const sockaddr*>(&address_), address_size_) < 0;
  if (!failing_.exchange(failed) && failed) {
    spdlog::warn("cannot reach the service manager at NOTIFY_SOCKET: {}",
                 std::generic_category().message(errno));
  }
}

}  // namespace arrayd::server
