// `sessions` and `kill`.
#include "arrayd/error.h"
#include "client/cli/daemon.h"
#include "client/cli/json.h"
#include "client/cli/table.h"
#include "client/cli/text.h"
#include "proto/model/size.h"

namespace arrayd::cli {

int ListSessions(const Arguments& arguments) {
  Daemon daemon(arguments);
  const int64_t least =
      *model::ParseSize(arguments.min_size, daemon.Status().devices.front().bytes_limit);
  std::vector<SessionReport> sessions = daemon.Sessions();
  std::erase_if(sessions, [&](const SessionReport& one) { return one.bytes_in_use < least; });
  if (arguments.json) {
    json::PrintSessions(sessions);
    return kSuccess;
  }
  Table table({{"SESSION", Table::kNumber},
               {"TENANT", Table::kName},
               {"CLIENT", Table::kName},
               {"PID", Table::kNumber},
               {"AGE", Table::kNumber},
               {"HOLDS", Table::kNumber},
               {"OPS", Table::kNumber},
               {"STATE", Table::kWord}});
  for (const SessionReport& session : sessions) {
    table.Add({std::to_string(session.number), session.tenant, session.client_name,
               session.pid ? std::to_string(*session.pid) : "-", FormatDuration(session.age),
               FormatBytes(session.bytes_in_use), FormatCount(session.operations),
               session.connected ? Table::Cell("open") : Table::Cell("away", Style::kYellow)});
  }
  Print(table.Lines());
  return kSuccess;
}

int KillSessions(const Arguments& arguments) {
  Daemon daemon(arguments);
  std::vector<uint64_t> killed;
  for (const uint64_t number : arguments.numbers) {
    try {
      daemon.Kill(number);
      killed.push_back(number);
    } catch (const Error& error) {
      Complain(error);
      if (error.code() != StatusCode::not_found) break;
    }
  }
  if (arguments.json) json::PrintKilled(killed);
  return killed.size() == arguments.numbers.size() ? kSuccess : kFailure;
}

}  // namespace arrayd::cli
