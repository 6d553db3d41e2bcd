#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "arrayd/error.h"
#include "arrayd/session.h"
#include "client/cli/commands.h"
#include "client/cli/reports.h"
#include "proto/model/address.h"

namespace google::protobuf {
class MessageLite;
}

namespace arrayd::cli {

// A failure to connect, with the two parts of its message.
struct Unreachable : Error {
  Unreachable(const Error& failure, std::string advice);

  std::string cause;
  std::string advice;  // Empty if it has none.
};

// The daemon that the command line names. It connects when first asked. Failures throw Error.
class Daemon {
 public:
  explicit Daemon(const Arguments& arguments);
  ~Daemon();

  const model::Address& address() const { return address_; }
  const ConnectOptions& options() const { return options_; }
  const Session& session();

  // Any call of one request and one answer. It opens no session.
  void Ask(const char* method, const google::protobuf::MessageLite& request,
           google::protobuf::MessageLite& response);

  // Proves no identity.
  bool IsServing() const;

  // These need the admin role, and open no session.
  StatusReport Status();
  std::vector<SessionReport> Sessions();
  void Kill(uint64_t session);
  std::vector<NamedArray> AllArrays();
  void Remove(const std::string& owner, const std::string& name);

 private:
  class Caller;

  Caller& admin();

  ConnectOptions options_;
  model::Address address_;
  Session session_;
  std::unique_ptr<Caller> admin_;
};

}  // namespace arrayd::cli
