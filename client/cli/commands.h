#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "arrayd/session.h"

namespace arrayd::cli {

inline constexpr int kSuccess = 0;
inline constexpr int kFailure = 1;
inline constexpr int kUsageError = 2;

// The command line. Each command reads its own part.
struct Arguments {
  // Returns the exit status, or throws what the user should be told.
  int (*command)(const Arguments&) = nullptr;

  std::string address;
  ConnectOptions connection;
  bool json = false;

  std::string name;
  std::string file;
  std::string owner;
  std::vector<std::string> names;
  std::vector<uint64_t> numbers;
  std::string min_size = "0";
  std::string device;
  PublishOptions publish;
  bool all = false;
  bool replace = false;
  bool once = false;
  std::chrono::milliseconds interval{1000};
  std::string add_to;
};

// Gives an exit status if it has printed help, the version or a complaint.
std::variant<Arguments, int> ParseArguments(int argc, const char* const* argv);

int ShowStatus(const Arguments& arguments);
int ShowHealth(const Arguments& arguments);
int Top(const Arguments& arguments);
int ListSessions(const Arguments& arguments);
int KillSessions(const Arguments& arguments);
int ListArrays(const Arguments& arguments);
int PutArray(const Arguments& arguments);
int GetArray(const Arguments& arguments);
int RemoveArrays(const Arguments& arguments);
int BackUp(const Arguments& arguments);
int Restore(const Arguments& arguments);
int MakeToken(const Arguments& arguments);
int Doctor(const Arguments& arguments);

}  // namespace arrayd::cli
