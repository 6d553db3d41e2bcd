#include "server/stop_deadline.h"

#include <poll.h>
#include <spdlog/spdlog.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <mutex>
#include <thread>
#include <utility>

#include "proto/model/descriptor.h"
#include "proto/model/threads.h"

namespace arrayd::server {
namespace {

using Clock = std::chrono::steady_clock;

// For cancelled work to end, and for the sessions' last answers to leave.
constexpr std::chrono::milliseconds kTimeToEnd{500};

}  // namespace

struct StopDeadline::State {
  void Guard(int exit_with_fd);
  absl::Status Save();

  // Its own share, as the process may be destroying its static objects by then.
  const std::shared_ptr<spdlog::logger> log = spdlog::default_logger();
  std::chrono::milliseconds drain_timeout{};
  // The watch reads neither, so the signal stays for the main thread.
  model::Descriptor signals;
  model::Descriptor begun;

  std::mutex mutex;
  session::Saver* saver = nullptr;  // Until it has finished, or is gone.
  Clock::time_point deadline;
  absl::Status outcome;
};

void StopDeadline::State::Guard(int exit_with_fd) {
  std::array<pollfd, 3> watched = {
      {{signals.get(), POLLIN, 0}, {begun.get(), POLLIN, 0}, {exit_with_fd, POLLIN, 0}}};
  while (poll(watched.data(), watched.size(), -1) <= 0) {
  }
  std::this_thread::sleep_for(drain_timeout + kTimeToEnd);
  const absl::Status status = Save();
  // If only the disk was slow, the orderly stop ends meanwhile.
  std::this_thread::sleep_for(kTimeToEnd / 2);
  log->warn("exiting without waiting any longer for work that cannot be stopped");
  if (!status.ok()) log->error("{}", std::string(status.message()));
  log->flush();
  std::_Exit(status.ok() ? EXIT_SUCCESS : EXIT_FAILURE);
}

absl::Status StopDeadline::State::Save() {
  const std::lock_guard lock(mutex);
  if (saver != nullptr) outcome.Update(std::exchange(saver, nullptr)->Finish(deadline));
  return outcome;
}

absl::StatusOr<StopDeadline> StopDeadline::Watch(std::chrono::milliseconds drain_timeout,
                                                 int exit_with_fd, session::Saver& saver) {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGINT);
  const auto state = std::make_shared<State>();
  state->drain_timeout = drain_timeout;
  state->signals = model::Descriptor(signalfd(-1, &signals, SFD_CLOEXEC));
  state->begun = model::Descriptor(eventfd(0, EFD_CLOEXEC));
  state->saver = &saver;
  if (!state->signals.valid() || !state->begun.valid()) {
    return absl::ErrnoToStatus(errno, "cannot watch for a stop");
  }
  std::thread guard;
  ARRAYD_RETURN_IF_ERROR(
      model::StartThread(guard, "stopping", [state, exit_with_fd] { state->Guard(exit_with_fd); }));
  // It also covers the destructors that run after this one.
  guard.detach();
  return StopDeadline(state);
}

StopDeadline::~StopDeadline() {
  if (state_ == nullptr) return;
  const std::lock_guard lock(state_->mutex);
  state_->saver = nullptr;
}

void StopDeadline::Begin(const absl::Status& cause) {
  eventfd_write(state_->begun.get(), 1);
  const std::lock_guard lock(state_->mutex);
  state_->deadline = Clock::now() + state_->drain_timeout;
  state_->outcome.Update(cause);
}

absl::Status StopDeadline::Save() { return state_->Save(); }

}  // namespace arrayd::server
