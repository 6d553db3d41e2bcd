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

namespace arrayd::cli {

class Caller;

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

  // For any call. It opens no session.
  Caller& caller();

  // Proves no identity.
  bool IsServing() const;

  // These need the admin role, and open no session.
  StatusReport Status();
  std::vector<SessionReport> Sessions();
  void Kill(uint64_t session);
  std::vector<NamedArray> AllArrays();
  void Remove(const std::string& owner, const std::string& name);

 private:
  ConnectOptions options_;
  model::Address address_;
  Session session_;
  std::unique_ptr<Caller> caller_;
};

}  // namespace arrayd::cli
