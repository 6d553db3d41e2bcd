#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "arrayd/named.h"
#include "client/cli/reports.h"

// All that --json prints, each as one document in ASCII. Scripts rely on its keys: only add to
// them.
namespace arrayd::cli::json {

void PrintStatus(const StatusReport& status);
void PrintHealth(const std::string& address, bool serving);
void PrintTop(const StatusReport& status, const std::vector<SessionReport>& sessions);
void PrintSessions(const std::vector<SessionReport>& sessions);
void PrintKilled(const std::vector<uint64_t>& numbers);
void PrintArrays(const std::vector<NamedArray>& arrays);
void PrintTransfer(const NamedArray& array, const std::string& file);
void PrintRemoved(const std::vector<std::string>& names);
void PrintBackup(const BackupReport& report);
void PrintToken(const std::string& tenant, const std::string& entry,
                const std::optional<std::string>& secret);
void PrintFindings(bool ok, const std::vector<Finding>& findings);

}  // namespace arrayd::cli::json
