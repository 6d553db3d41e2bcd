#include "server/transport/closer.h"

#include <sys/socket.h>

#include <condition_variable>
#include <deque>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>

namespace arrayd::transport {
namespace {

constexpr int kMaxThreads = 64;
constexpr size_t kMaxWaiting = 1024;
constexpr std::chrono::seconds kIdleLife{1};

void CloseAtOnce(model::Descriptor descriptor) {
  const linger never{};
  setsockopt(descriptor.get(), SOL_SOCKET, SO_LINGER, &never, sizeof(never));
}

}  // namespace

struct Closer::State {
  std::mutex mutex;
  std::condition_variable changed;
  std::deque<model::Descriptor> waiting;
  int threads = 0;
  int closing = 0;
};

Closer::Closer() : state_(std::make_shared<State>()) {}

void Closer::Close(model::Descriptor descriptor) {
  if (!descriptor.valid()) return;
  const std::lock_guard lock(state_->mutex);
  state_->waiting.push_back(std::move(descriptor));
  state_->changed.notify_one();
  const bool enough = state_->threads - state_->closing >= std::ssize(state_->waiting);
  if (enough || state_->threads == kMaxThreads) return;
  try {
    std::thread([state = state_] { Work(*state); }).detach();
    ++state_->threads;
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): the next call tries again.
  }
}

bool Closer::full() const {
  const std::lock_guard lock(state_->mutex);
  return state_->threads > 0 && state_->waiting.size() >= kMaxWaiting;
}

void Closer::Work(State& state) {
  std::unique_lock lock(state.mutex);
  while (state.changed.wait_for(lock, kIdleLife, [&] { return !state.waiting.empty(); })) {
    model::Descriptor descriptor = std::move(state.waiting.front());
    state.waiting.pop_front();
    ++state.closing;
    lock.unlock();
    CloseAtOnce(std::move(descriptor));
    lock.lock();
    --state.closing;
  }
  --state.threads;
}

}  // namespace arrayd::transport
