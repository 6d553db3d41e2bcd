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
    // Relaxed, so that meeting here orders nothing.
    arrived_.fetch_add(1, std::memory_order_relaxed);
    while (arrived_.load(std::memory_order_relaxed) < 2) std::this_thread::yield();
    welcome->set_version(++unguarded_);
    return grpc::Status::OK;
  }

  std::atomic<int> arrived_ = 0;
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
