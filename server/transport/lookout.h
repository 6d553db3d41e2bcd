#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <thread>

namespace grpc {
class Alarm;
class ServerBuilder;
class ServerCompletionQueue;
}  // namespace grpc

namespace arrayd::transport {

// The thread that watches the sockets for new calls.
//
// Any thread that waits inside gRPC can watch all of them, but one at a time does, and it wakes the
// thread for which a message is meant. So while messages come in quick succession the lookout
// stands aside, and a session's thread is woken by its own socket. Should that thread be busy, a
// new call waits for the lookout's next glance.
class Lookout {
 public:
  // It must outlive the server that `builder` makes.
  explicit Lookout(grpc::ServerBuilder& builder);
  ~Lookout();

  // Once the server has been built.
  void Start();

  // For a session's thread, as it takes a message from gRPC. `last` is when it last did, and is
  // updated.
  void NoteMessage(std::chrono::steady_clock::time_point& last);

 private:
  void Watch();

  const std::unique_ptr<grpc::ServerCompletionQueue> queue_;
  const std::unique_ptr<grpc::Alarm> alarm_;
  std::atomic<bool> aside_ = false;
  std::atomic<bool> asked_again_ = false;
  std::thread thread_;
};

}  // namespace arrayd::transport
