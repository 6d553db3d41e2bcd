// Two gRPC handlers race on purpose. The settings that keep ThreadSanitizer quiet about the
// uninstrumented gRPC and Abseil must not hide this.
#include <atomic>
#include <thread>

#include "tests/harness/temp_folder.h"
#include "tests/server/wire_client.h"

namespace arrayd::wire_test {
namespace {

class RacyService : public v1::ArrayService::Service {
  grpc::Status OpenSession(grpc::ServerContext* /*context*/, const v1::Hello* /*hello*/,
                           v1::Welcome* welcome) override {
    // They take turns, since ThreadSanitizer can miss accesses made at the same instant. Relaxed,
    // so that the turns order nothing in its eyes.
    const int turn = 2 + steps_.fetch_add(1, std::memory_order_relaxed);
    while (steps_.load(std::memory_order_relaxed) < turn) std::this_thread::yield();
    welcome->set_version(++unguarded_);
    steps_.fetch_add(1, std::memory_order_relaxed);
    return grpc::Status::OK;
  }

  std::atomic<int> steps_ = 0;  // Two arrivals, and then the two accesses.
  uint32_t unguarded_ = 0;
};

void Race() {
  const harness::TempFolder folder;
  const std::string address = "unix:" + folder.path() + "/race.sock";
  RacyService service;
  const auto server = grpc::ServerBuilder()
                          .AddListeningPort(address, grpc::InsecureServerCredentials())
                          .RegisterService(&service)
                          .BuildAndStart();
  const std::jthread other([&] { const UnarySession session(address); });
  const UnarySession session(address);
}

}  // namespace
}  // namespace arrayd::wire_test

int main() { arrayd::wire_test::Race(); }
