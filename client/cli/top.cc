// `top`.
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <limits>
#include <map>
#include <thread>
#include <utility>

#include "client/cli/daemon.h"
#include "client/cli/json.h"
#include "client/cli/table.h"
#include "client/cli/text.h"

namespace arrayd::cli {
namespace {

constexpr int kBarWidth = 10;
constexpr double kNearlyFull = 0.9;

struct Sample {
  StatusReport status;
  std::vector<SessionReport> sessions;
};

Sample Take(Daemon& daemon) { return {daemon.Status(), daemon.Sessions()}; }

// With the rates since `before`. What that lacks has started from nothing.
Sample TakeAfter(Daemon& daemon, const Sample& before) {
  Sample now = Take(daemon);
  const std::chrono::duration<double> elapsed = *now.status.uptime - *before.status.uptime;
  if (elapsed.count() <= 0) return now;

  std::map<std::pair<std::string, std::string>, std::chrono::nanoseconds> busy;
  for (const TenantReport& tenant : before.status.tenants) {
    for (const Use& use : tenant.devices) busy[{tenant.name, use.device}] = use.busy;
  }
  for (TenantReport& tenant : now.status.tenants) {
    for (Use& use : tenant.devices) {
      // Time is booked when a kernel ends, so an interval can be given more than its length.
      use.busy_fraction =
          std::clamp((use.busy - busy[{tenant.name, use.device}]) / elapsed, 0., 1.);
    }
  }
  std::map<uint64_t, int64_t> operations;
  for (const SessionReport& one : before.sessions) operations[one.number] = one.operations;
  for (SessionReport& one : now.sessions) {
    one.operations_per_second =
        std::max<int64_t>(one.operations - operations[one.number], 0) / elapsed.count();
  }
  return now;
}

Table::Cell BusyCell(std::optional<double> fraction) {
  const double shown = std::min(fraction.value_or(0), 1.0);
  return {
      fmt::format("{} {:>4}", FormatBar(shown, kBarWidth), fraction ? FormatPercent(shown) : "-"),
      Style::kGreen};
}

Table DeviceTable(const StatusReport& status) {
  Table table({{"DEVICE", Table::kName},
               {"BUSY", Table::kWord},
               {"MEMORY", Table::kWord},
               {"IN USE", Table::kNumber},
               {"LIMIT", Table::kNumber},
               {"CACHED", Table::kNumber},
               {"SPILLED", Table::kNumber}});
  for (const DeviceReport& device : status.devices) {
    std::optional<double> busy;
    for (const TenantReport& tenant : status.tenants) {
      for (const Use& use : tenant.devices) {
        if (use.device == device.name && use.busy_fraction) {
          busy = busy.value_or(0) + *use.busy_fraction;
        }
      }
    }
    const double full =
        static_cast<double>(*device.bytes_in_use) / std::max<int64_t>(device.bytes_limit, 1);
    table.Add({device.name,
               BusyCell(busy),
               {FormatBar(full, kBarWidth), full < kNearlyFull ? Style::kCyan : Style::kRed},
               FormatBytes(*device.bytes_in_use),
               FormatBytes(device.bytes_limit),
               FormatBytes(*device.bytes_cached),
               FormatBytes(*device.bytes_spilled)});
  }
  return table;
}

Table TenantTable(const StatusReport& status) {
  std::vector<std::pair<const TenantReport*, const Use*>> rows;
  for (const TenantReport& tenant : status.tenants) {
    for (const Use& use : tenant.devices) {
      if (use.bytes_held > 0 || use.busy_fraction > 0.0) rows.emplace_back(&tenant, &use);
    }
  }
  std::ranges::stable_sort(rows, std::greater(), [](const auto& row) {
    return std::pair(row.second->busy_fraction, row.second->bytes_held);
  });
  Table table({{"TENANT", Table::kName},
               {"DEVICE", Table::kName},
               {"BUSY", Table::kWord},
               {"HOLDS", Table::kNumber},
               {"QUOTA", Table::kNumber},
               {"SPILLED", Table::kNumber}});
  for (const auto& [tenant, use] : rows) {
    const auto& limit = use->bytes_limit;
    const bool nearly_full = limit && use->bytes_held >= kNearlyFull * *limit;
    table.Add({tenant->name,
               use->device,
               BusyCell(use->busy_fraction),
               {FormatBytes(use->bytes_held), nearly_full ? Style::kRed : Style::kPlain},
               limit ? FormatBytes(*limit) : "-",
               FormatBytes(*use->bytes_spilled)});
  }
  return table;
}

Table SessionTable(std::vector<SessionReport> sessions) {
  std::ranges::stable_sort(sessions, std::greater(), [](const SessionReport& session) {
    return std::pair(session.operations_per_second, session.bytes_in_use);
  });
  Table table({{"SESSION", Table::kNumber},
               {"TENANT", Table::kName},
               {"CLIENT", Table::kName},
               {"OPS/S", Table::kNumber},
               {"HOLDS", Table::kNumber},
               {"AGE", Table::kNumber}});
  for (const SessionReport& session : sessions) {
    const auto& rate = session.operations_per_second;
    table.Add({std::to_string(session.number), session.tenant, session.client_name,
               session.connected ? Table::Cell(rate ? FormatCount(*rate) : "-")
                                 : Table::Cell("away", Style::kYellow),
               FormatBytes(session.bytes_in_use), FormatDuration(session.age)});
  }
  return table;
}

// In at most `room` lines, of which a blank one and the headings take two.
void Append(Table table, int room, std::vector<std::string>& lines) {
  const int all = table.size();
  if (all + 2 > room) {
    if (room < 3) return;
    table.Keep(room - 3);
  }
  lines.emplace_back();
  for (std::string& line : table.Lines()) lines.push_back(std::move(line));
  if (table.size() < all) lines.push_back(fmt::format("and {} more", all - table.size()));
}

std::vector<std::string> Frame(const Sample& sample, std::optional<Screen> screen) {
  const StatusReport& status = sample.status;
  std::string title = fmt::format("arrayd {}, up {}, at {}", Plain(*status.version),
                                  FormatDuration(*status.uptime), Plain(status.address));
  if (screen) {
    constexpr std::string_view kHint = "  q quits";
    const int room = std::max<int>(screen->columns - kHint.size(), 0);
    title = Shorten(title, room);
    title += std::string(room - Width(title), ' ') + std::string(kHint);
  }
  std::vector<std::string> lines = {title};
  const auto room = [&] {
    return screen ? screen->rows - static_cast<int>(lines.size()) : std::numeric_limits<int>::max();
  };
  const Table sessions = SessionTable(sample.sessions);
  Append(DeviceTable(status), room(), lines);
  // Tenants get half of the rest, and what the sessions do not need.
  Append(TenantTable(status), std::max(room() - room() / 2, room() - sessions.size() - 2), lines);
  Append(sessions, room(), lines);
  return lines;
}

}  // namespace

int Top(const Arguments& arguments) {
  Daemon daemon(arguments);
  Sample sample = Take(daemon);
  if (arguments.once || arguments.json || !ScreenOf(STDOUT_FILENO)) {
    std::this_thread::sleep_for(arguments.interval);
    sample = TakeAfter(daemon, sample);
    if (arguments.json) {
      json::PrintTop(sample.status, sample.sessions);
    } else {
      Print(Frame(sample, std::nullopt));
    }
    return kSuccess;
  }

  FullScreen screen;
  auto next = std::chrono::steady_clock::now() + arguments.interval;
  while (true) {
    screen.Draw(Frame(sample, screen.size()));
    const FullScreen::Event event = screen.Wait(next);
    if (event == FullScreen::Event::kQuit) return kSuccess;
    if (event == FullScreen::Event::kRedraw) continue;
    sample = TakeAfter(daemon, sample);
    next = std::chrono::steady_clock::now() + arguments.interval;
  }
}

}  // namespace arrayd::cli
