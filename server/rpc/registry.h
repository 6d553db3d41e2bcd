#pragma once

#include <chrono>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "server/session/session.h"

namespace arrayd::rpc {

class Mailbox;

// The open sessions, by id. Thread-safe.
class Registry {
 public:
  // Whether a call's client has gone.
  using Probe = std::function<bool()>;

  struct Entry {
    std::shared_ptr<session::Session> session;
    // For a session that lives in a call.
    Probe abandoned;
    // For one made of unary calls.
    std::shared_ptr<Mailbox> mailbox;
  };

  explicit Registry(std::chrono::seconds idle_timeout) : idle_timeout_(idle_timeout) {}

  // Returns an id that cannot be guessed.
  absl::StatusOr<std::string> Add(Entry entry);

  // The session does not expire while the result is held by a call that is not `abandoned`.
  absl::StatusOr<std::shared_ptr<const Entry>> Use(const std::string& id, Probe abandoned);

  absl::Status Close(const std::string& id);

  // Closes idle unary sessions, and cancels those whose client has gone: their own threads may be
  // stuck behind a long kernel.
  void Sweep();

  // Refuses new sessions, lets the others deliver what they owe until `deadline`, and cancels them.
  void Stop(std::chrono::steady_clock::time_point deadline);

 private:
  struct Record {
    Entry entry;
    std::list<Probe> users;
    std::chrono::steady_clock::time_point last_used;
  };

  const std::chrono::seconds idle_timeout_;
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Record>> records_;
  bool stopping_ = false;
};

}  // namespace arrayd::rpc
