#pragma once

#include <atomic>
#include <chrono>
#include <deque>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "proto/model/descriptor.h"
#include "server/session/session.h"
#include "server/transport/process.h"

namespace grpc {
class ServerContext;
}

namespace arrayd::transport {

class Link;
class Mailbox;

// The open sessions, by id, and the rules by which they end. Thread-safe.
class Registry {
 public:
  struct Entry {
    std::shared_ptr<session::Session> session;
    // For a session that lives in Session calls.
    std::shared_ptr<Link> link;
    // For one made of unary calls.
    std::shared_ptr<Mailbox> mailbox;
    std::string client_name;
    Process process;
  };

  // What an administrator sees of a session.
  struct Row {
    // Unlike the id, it is no secret.
    uint64_t number = 0;
    std::shared_ptr<session::Session> session;
    std::string client_name;
    pid_t pid = 0;  // Zero if unknown.
    std::chrono::system_clock::time_point started;
    // False during the grace period.
    bool connected = true;
    int64_t resumes = 0;
  };

  // What a sweep has found.
  struct Outlook {
    // Whether any session has done something since the last sweep, is at it now, or has lost its
    // call.
    bool busy = false;
    // When the first unary session will expire if it is not used.
    std::chrono::steady_clock::time_point next_expiry =
        std::chrono::steady_clock::time_point::max();
  };

  explicit Registry(std::chrono::seconds idle_timeout);

  // Returns an id that cannot be guessed.
  absl::StatusOr<std::string> Add(Entry entry);

  // Another tenant's session is an unknown one. A unary session does not expire while the result
  // is held by a `call` that is alive.
  absl::StatusOr<std::shared_ptr<const Entry>> Use(const std::string& id,
                                                   const tenant::Tenant& caller,
                                                   grpc::ServerContext* call = nullptr);

  // Counts a resume, and cancels the calls that the broken connection may have left.
  void Resumed(const std::string& id);
  // For the thread of a Session call that is over. Ends the session unless it may be resumed.
  void Leave(const std::string& id, const Entry& entry);

  // Ends a session for its client. Its work has stopped, and its quota is free, on return.
  void Close(const std::string& id);

  // By number.
  std::vector<Row> List();
  // The client is told the reason.
  absl::Status Kill(uint64_t number, std::string_view reason = "an administrator ended it");

  // Ends the sessions whose time is up, or whose client has died, and stops the work that nobody
  // wants any more.
  Outlook Sweep();
  // Notes that a session does something. Only the first call after a sweep costs anything.
  void Stir();
  // A descriptor that is readable from a stir to the next sweep.
  int stirred() const { return stir_event_.get(); }

  // Refuses new sessions, lets the others deliver what they owe until `deadline`, and cancels them.
  void Stop(std::chrono::steady_clock::time_point deadline);

 private:
  struct Record {
    Entry entry;
    uint64_t number = 0;
    std::chrono::system_clock::time_point started;
    int64_t resumes = 0;
    std::list<grpc::ServerContext*> users;  // Null for one that is no gRPC call.
    std::chrono::steady_clock::time_point last_used;
  };
  using RecordPtr = std::shared_ptr<Record>;

  struct Epitaph {
    std::string id;
    const tenant::Tenant* tenant = nullptr;
    std::string reason;
  };

  // These need the lock.
  // Empty if the session goes on.
  std::string ReasonToEnd(Record& record) const;
  // Stops the session's work and forgets it. Null if it has ended before.
  RecordPtr End(const std::string& id, std::string_view reason);
  absl::Status NoSuchSession(const std::string& id, const tenant::Tenant& caller) const;
  static void CancelUsers(const Record& record);

  // Frees a session that has ended, unless a Session call's thread is left to do so: that one may
  // take long to come out.
  static void FreeIfUnattended(const Record& record);

  const std::chrono::seconds idle_timeout_;
  const model::Descriptor stir_event_;
  std::atomic<bool> stirred_ = false;
  std::mutex mutex_;
  std::map<std::string, RecordPtr> records_;
  std::deque<Epitaph> epitaphs_;  // Of the latest to end.
  bool stopping_ = false;
};

// 32 hexadecimal digits that cannot be guessed.
absl::StatusOr<std::string> RandomId();

}  // namespace arrayd::transport
