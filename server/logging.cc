#include "server/logging.h"

#include <google/protobuf/stubs/logging.h>
#include <grpc/support/log.h>
#include <spdlog/pattern_formatter.h>
#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>
#include <sys/stat.h>
#include <syslog.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <memory>
#include <utility>

#include <nlohmann/json.hpp>

namespace arrayd::server {
namespace {

// The message as a JSON string in ASCII. Bytes that are not UTF-8 become U+FFFD.
class JsonMessage final : public spdlog::custom_flag_formatter {
 public:
  void format(const spdlog::details::log_msg& entry, const std::tm& /*time*/,
              spdlog::memory_buf_t& line) override {
    const nlohmann::json message = std::string(entry.payload.begin(), entry.payload.end());
    const std::string text = message.dump(/*indent=*/-1, ' ', /*ensure_ascii=*/true,
                                          nlohmann::json::error_handler_t::replace);
    line.append(text.data(), text.data() + text.size());
  }

  std::unique_ptr<custom_flag_formatter> clone() const override {
    return std::make_unique<JsonMessage>();
  }
};

// The level as journald reads it from the start of a line, such as <3>.
class Priority final : public spdlog::custom_flag_formatter {
 public:
  void format(const spdlog::details::log_msg& entry, const std::tm& /*time*/,
              spdlog::memory_buf_t& line) override {
    constexpr std::array kByLevel = {LOG_DEBUG,   LOG_DEBUG, LOG_INFO,
                                     LOG_WARNING, LOG_ERR,   LOG_CRIT};
    fmt::format_to(std::back_inserter(line), "<{}>", kByLevel.at(entry.level));
  }

  std::unique_ptr<custom_flag_formatter> clone() const override {
    return std::make_unique<Priority>();
  }
};

// A child inherits the variable even if its standard error goes elsewhere.
bool LogsToJournal() {
  const char* stream = std::getenv("JOURNAL_STREAM");
  struct stat error{};
  return stream != nullptr && fstat(STDERR_FILENO, &error) == 0 &&
         stream == fmt::format("{}:{}", error.st_dev, error.st_ino);
}

void LogFromGrpc(gpr_log_func_args* entry) {
  spdlog::log(
      entry->severity == GPR_LOG_SEVERITY_ERROR ? spdlog::level::warn : spdlog::level::debug,
      "grpc: {}", entry->message);
}

void LogFromProtobuf(google::protobuf::LogLevel level, const char* /*file*/, int /*line*/,
                     const std::string& message) {
  spdlog::log(level == google::protobuf::LOGLEVEL_FATAL ? spdlog::level::err : spdlog::level::warn,
              "protobuf: {}", message);
}

}  // namespace

void SetLogLevel(const std::string& level) { spdlog::set_level(spdlog::level::from_str(level)); }

void Complain(std::string_view message) {
  fmt::print(stderr, "{}arrayd: {}\n", LogsToJournal() ? fmt::format("<{}>", LOG_ERR) : "",
             message);
}

void StartLogging(const std::string& level, bool as_json) {
  spdlog::set_default_logger(spdlog::stderr_color_mt("arrayd"));
  const bool to_journal = LogsToJournal();
  // The journal has the time and the level already.
  const std::string text = to_journal ? "%v" : "%Y-%m-%d %H:%M:%S.%e %^%l%$ %v";
  const std::string json = R"({"time":"%Y-%m-%dT%H:%M:%S.%fZ","level":"%l","message":%*})";
  auto formatter = std::make_unique<spdlog::pattern_formatter>(
      as_json ? spdlog::pattern_time_type::utc : spdlog::pattern_time_type::local);
  formatter->add_flag<JsonMessage>('*').add_flag<Priority>('~').set_pattern(
      (to_journal ? "%~" : "") + (as_json ? json : text));
  spdlog::set_formatter(std::move(formatter));
  SetLogLevel(level);
  gpr_set_log_function(LogFromGrpc);
  google::protobuf::SetLogHandler(LogFromProtobuf);
}

}  // namespace arrayd::server
