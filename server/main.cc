#include <poll.h>
#include <spdlog/spdlog.h>
#include <sys/resource.h>
#include <sys/signalfd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <optional>
#include <string>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include "kernels/cuda/probe.h"
#include "proto/model/error.h"
#include "proto/model/size.h"
#include "server/logging.h"
#include "server/metrics/collector.h"
#include "server/metrics/endpoint.h"
#include "server/options.h"
#include "server/reloader.h"
#include "server/service_manager.h"
#include "server/session/saver.h"
#include "server/stop_deadline.h"
#include "server/store/state_directory.h"
#include "server/transport/server.h"
#include "server/transport/upkeep.h"
#include "server/trimming.h"

namespace arrayd::server {
namespace {

namespace fs = std::filesystem;
using Clock = std::chrono::steady_clock;

constexpr Clock::time_point kNever = Clock::time_point::max();
constexpr std::chrono::milliseconds kSweepInterval{250};
// How long a daemon with a dead device stays up, so that clients and health probes hear why.
constexpr std::chrono::seconds kTimeToReportFault{1};

// Must come before any thread starts, so that all inherit the mask.
absl::StatusOr<int> CatchSignals() {
  std::signal(SIGPIPE, SIG_IGN);
  // A limit on the size of files is then an error like a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGHUP);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  const int fd = signalfd(-1, &signals, SFD_CLOEXEC);
  if (fd < 0) return absl::ErrnoToStatus(errno, "cannot catch signals");
  return fd;
}

// A listener replaces whatever socket it finds at a path, so a lock must keep a second daemon off.
absl::StatusOr<store::FileLock> ClaimSocket(const model::Address& address) {
  const fs::path path = address.socket_path;
  std::error_code error;
  if (path.has_parent_path()) fs::create_directories(path.parent_path(), error);
  if (error) {
    return absl::ErrnoToStatus(error.value(),
                               fmt::format("cannot create {}; choose another address with --listen",
                                           path.parent_path().string()));
  }
  if (fs::exists(path, error) && !fs::is_socket(path, error)) {
    return absl::AlreadyExistsError(fmt::format("{} exists and is not a socket", path.string()));
  }
  return store::FileLock::Acquire(path.string() + ".lock", model::ToString(address));
}

// Takes all the descriptors that the daemon may have, and gives mapped buffers their share.
int64_t MaxMappedBuffers() {
  // Well within the mappings that Linux allows a process by default.
  constexpr rlim_t kMost = 16384;
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  const rlimit raised{files.rlim_max, files.rlim_max};
  if (setrlimit(RLIMIT_NOFILE, &raised) == 0) files = raised;
  return static_cast<int64_t>(std::min(files.rlim_cur / 4, kMost));
}

bool TakeHangup(int signal_fd) {
  signalfd_siginfo signal{};
  return read(signal_fd, &signal, sizeof(signal)) > 0 && signal.ssi_signo == SIGHUP;
}

int PollTimeout(Clock::time_point until) {
  if (until == kNever) return -1;
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(until - Clock::now());
  return static_cast<int>(std::clamp<int64_t>(left.count(), 0, INT32_MAX));
}

// Returns when the daemon is told to stop, or with the fault that has ended a device.
absl::Status Supervise(transport::Server& server, const memory::Places& places, int signal_fd,
                       int exit_with_fd, ServiceManager& manager, const Reloader& reloader) {
  const std::jthread watchdog =
      manager.FeedWatchdog([&] { return server.Responds() && places.Health().ok(); });
  HeapTrimmer heap;
  DeviceTrimmer devices;
  while (true) {
    auto [busy, next] = server.Sweep();
    ARRAYD_RETURN_IF_ERROR(places.Health());
    for (memory::Pool* pool : places.OpenPools()) busy |= pool->DropShared();
    next = std::min({next, heap.Tend(busy), devices.Tend(busy, places)});
    if (busy) next = std::min(next, Clock::now() + kSweepInterval);

    // An idle daemon sleeps until a session stirs.
    std::array<pollfd, 3> watched = {{{signal_fd, POLLIN, 0},
                                      {exit_with_fd, POLLIN, 0},
                                      {busy ? -1 : server.stirred(), POLLIN, 0}}};
    poll(watched.data(), watched.size(), PollTimeout(next));
    if (watched[1].revents != 0) break;
    if (watched[0].revents == 0) continue;
    if (!TakeHangup(signal_fd)) break;
    manager.Reloading();
    reloader.Reload();
    server.Reload();
    manager.Reloaded();
  }
  return places.Health();
}

absl::Status Run(const Options& options, std::span<const char* const> command_line) {
  ARRAYD_ASSIGN_OR_RETURN(const int signal_fd, CatchSignals());
  std::vector<store::FileLock> socket_locks;
  for (const model::Address& address : options.listen) {
    if (!address.is_unix()) continue;
    ARRAYD_ASSIGN_OR_RETURN(store::FileLock lock, ClaimSocket(address));
    socket_locks.push_back(std::move(lock));
  }
  std::optional<store::StateDirectory> state;
  if (!options.state_directory.empty()) {
    ARRAYD_ASSIGN_OR_RETURN(auto opened, store::StateDirectory::Open(options.state_directory));
    state.emplace(std::move(opened));
  }

  absl::Status gpu_failure;
  ARRAYD_ASSIGN_OR_RETURN(auto devices,
                          FindDevices(options.device, options.threads,
                                      state ? state->kernel_cache() : fs::path(), gpu_failure));
  const int64_t device_bytes = devices.front().info.memory_bytes;
  std::optional<int64_t> device_memory;
  if (options.device_memory) {
    ARRAYD_ASSIGN_OR_RETURN(device_memory, model::ParseSize(*options.device_memory, device_bytes));
  }
  memory::Places places(std::move(devices), device_memory, MaxMappedBuffers());
  std::string subject = "arrayd " ARRAYD_VERSION " lends";
  for (const kernels::DeviceInfo& info : places.Describe()) {
    spdlog::info("{} {} MiB of {} ({})", std::exchange(subject, "and, when asked, up to"),
                 info.memory_bytes >> 20, info.name, info.description);
  }

  tenant::Tenants tenants({}, places);
  const Reloader reloader(options, command_line, places, tenants);
  ARRAYD_RETURN_IF_ERROR(reloader.ApplyPolicies(options.tenants));
  ARRAYD_ASSIGN_OR_RETURN(const auto authenticator,
                          auth::Authenticator::Create(options.rules, tenants));
  session::Resources resources{places, tenants, options.idle_delay, options.session_timeout};
  if (state) ARRAYD_RETURN_IF_ERROR(resources.catalog.Restore(state->archive()));
  resources.grace = options.session_grace;
  resources.injects_faults = std::getenv("ARRAYD_INJECT_FAULTS") != nullptr;
  resources.plans_everything = std::getenv("ARRAYD_PLAN_EVERYTHING") != nullptr;
  resources.spreads_tenants = options.device.kind == DeviceChoice::Kind::kAuto;
  session::Saver saver(resources);
  ARRAYD_ASSIGN_OR_RETURN(StopDeadline deadline,
                          StopDeadline::Watch(options.drain_timeout, options.exit_with_fd, saver));
  std::unique_ptr<auth::Certificates> certificates;
  if (options.tls) {
    ARRAYD_ASSIGN_OR_RETURN(certificates, auth::Certificates::Load(*options.tls));
  }
  transport::Upkeep upkeep(
      *authenticator,
      {gpu_failure, resources.homes, state ? &state->archive() : nullptr, certificates.get()});
  std::unique_ptr<metrics::Endpoint> endpoint;
  if (options.metrics_listen) {
    ARRAYD_ASSIGN_OR_RETURN(
        endpoint,
        metrics::Endpoint::Open(*options.metrics_listen,
                                metrics::MakeCollector(resources, *authenticator, upkeep)));
  }
  transport::Server server(resources, *authenticator);
  ARRAYD_ASSIGN_OR_RETURN(const auto addresses,
                          server.Start({.addresses = options.listen,
                                        .certificates = certificates.get(),
                                        .services = {&upkeep},
                                        .socket_access = options.socket_access,
                                        .max_connections = options.max_connections}));
  for (const model::Address& address : addresses) {
    spdlog::info("listening on {}", model::ToString(address));
    if (model::IsLoopback(address)) continue;
    if (options.rules.anonymous == auth::Anonymous::kEverywhere) {
      spdlog::warn("anyone who can reach {} can use this daemon", model::ToString(address));
    }
    if (!options.tls) spdlog::warn("{} carries everything in clear text", model::ToString(address));
  }

  if (!options.tenants.anonymous_uses_names &&
      std::ranges::count(resources.catalog.All(), auth::kAnonymous, &model::NamedArray::owner) >
          0) {
    spdlog::warn("anonymous has persisted arrays, which it reaches only with --anonymous=true");
  }

  ServiceManager manager;
  manager.Ready("Lending " + places.Describe().front().name);
  const absl::Status fault =
      Supervise(server, places, signal_fd, options.exit_with_fd, manager, reloader);
  manager.Stopping();
  spdlog::info("stopping");
  if (!fault.ok()) {
    server.StopServing();
    std::this_thread::sleep_for(kTimeToReportFault);
  }
  deadline.Begin(fault);
  server.Stop(options.drain_timeout);
  return deadline.Save();
}

// What a start would find wrong with the files, as far as a running daemon lets that be seen.
absl::Status CheckFiles(const Options& options) {
  if (!options.rules.token_file.empty()) {
    ARRAYD_RETURN_IF_ERROR(auth::ReadTokens(options.rules.token_file).status());
  }
  if (options.tls) ARRAYD_RETURN_IF_ERROR(auth::Certificates::Load(*options.tls).status());
  if (options.state_directory.empty()) return absl::OkStatus();
  return store::StateDirectory::Check(options.state_directory);
}

int Main(int argc, const char* const* argv) {
  constexpr int kFailure = 1;
  constexpr int kBadSettings = 2;
  const absl::StatusOr<Options> options = ParseOptions(argc, argv);
  absl::Status status = options.ok() && options->check ? CheckFiles(*options) : options.status();
  if (!status.ok()) {
    Complain(std::string(status.message()));
    return kBadSettings;
  }
  if (options->check || !options->information.empty()) {
    fmt::print("{}", options->check ? "The settings are valid.\n" : options->information);
    return 0;
  }
  StartLogging(options->log_level, options->log_format == "json");
  try {
    status = Run(*options, {argv, argv + argc});
  } catch (const std::system_error& error) {
    // Only the threads that the daemon starts with, and cannot do without, are refused in this way.
    status = absl::UnavailableError(fmt::format("cannot start: {}", error.what()));
  }
  if (status.ok()) return 0;
  spdlog::error("{}", std::string(status.message()));
  return kFailure;
}

}  // namespace
}  // namespace arrayd::server

// NOLINTNEXTLINE(bugprone-exception-escape): only exhausted memory throws, and nothing can follow.
int main(int argc, char** argv) {
  // For `arrayctl doctor`.
  if (argc == 2 && std::string_view(argv[1]) == "--probe-cuda") {
    arrayd::kernels::cuda::Probe(stdout);
    return 0;
  }
  return arrayd::server::Main(argc, argv);
}
