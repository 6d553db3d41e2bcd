#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "arrayd/session.h"
#include "client/cli/commands.h"
#include "client/cli/reports.h"
#include "proto/model/address.h"

namespace arrayd::cli {

// The daemon that the command line names. It connects when first asked. Failures throw Error.
class Daemon {
 public:
  explicit Daemon(const Arguments& arguments);
  ~Daemon();

  const model::Address& address() const { return address_; }
  const Session& session();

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
