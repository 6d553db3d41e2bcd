#include "server/transport/lookout.h"

#include <grpcpp/alarm.h>
#include <grpcpp/server_builder.h>

#include <utility>

namespace arrayd::transport {
namespace {

constexpr std::chrono::milliseconds kGlancePeriod{1};

}  // namespace

// Beside a queue that is polled, the threads that wait for synchronous calls watch no socket.
Lookout::Lookout(grpc::ServerBuilder& builder)
    : queue_(builder.AddCompletionQueue()), alarm_(std::make_unique<grpc::Alarm>()) {}

Lookout::~Lookout() {
  queue_->Shutdown();
  if (thread_.joinable()) {
    thread_.join();
  } else {
    Watch();  // A queue must be drained.
  }
}

void Lookout::Start() { thread_ = std::thread(&Lookout::Watch, this); }

void Lookout::NoteMessage(std::chrono::steady_clock::time_point& last) {
  const auto now = std::chrono::steady_clock::now();
  if (now - std::exchange(last, now) > kGlancePeriod) return;
  if (!asked_again_) asked_again_ = true;
  if (!aside_ && !aside_.exchange(true)) {
    alarm_->Set(queue_.get(), gpr_inf_past(GPR_CLOCK_MONOTONIC), this);
  }
}

void Lookout::Watch() {
  void* tag = nullptr;
  bool ok = false;
  while (queue_->Next(&tag, &ok)) {
    while (asked_again_.exchange(false)) {
      std::this_thread::sleep_for(kGlancePeriod);
      queue_->AsyncNext(&tag, &ok, gpr_inf_past(GPR_CLOCK_MONOTONIC));
    }
    aside_ = false;
  }
}

}  // namespace arrayd::transport
