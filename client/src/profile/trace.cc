#include <fmt/core.h>

#include <iterator>

#include "client/src/profile/views.h"
#include "client/src/profile/wording.h"
#include "client/src/text/text.h"

namespace arrayd::client {
namespace {

using Activity = model::Timeline::Activity;

constexpr int kProgram = 1;
constexpr int kDaemon = 2;

// Plain text is valid UTF-8 without control characters, so only two characters are left to escape.
std::string Quoted(std::string_view raw) {
  constexpr int kWidest = 200;
  std::string quoted = "\"";
  for (const char c : text::Shorten(OneLine(raw), kWidest)) {
    if (c == '"' || c == '\\') quoted += '\\';
    quoted += c;
  }
  return quoted + '"';
}

std::string Microseconds(int64_t nanoseconds) {
  return fmt::format("{}.{:03}", nanoseconds / 1000, nanoseconds % 1000);
}

std::string Naming(std::string_view what, int process, int thread, std::string_view name) {
  return fmt::format(R"({{"ph":"M","pid":{},"tid":{},"name":"{}_name","args":{{"name":{}}}}})",
                     process, thread, what, Quoted(name));
}

// The fields that all the spans of a subject have in common, of which `args` is left open.
std::string FieldsOf(const Findings& findings, const Findings::Subject& subject,
                     Activity activity) {
  const Findings::Line& line = findings.lines[subject.line];
  const std::string_view verb = activity == Activity::kCompiling ? "compile " : "";
  std::string fields =
      fmt::format(R"("name":{},"args":{{"file":{},"line":{},"function":{},"source":{})",
                  Quoted(fmt::format("{} {}{}", line.label, verb, subject.name)), Quoted(line.file),
                  line.line, Quoted(line.function), Quoted(line.source));
  if (!subject.ending.empty()) fields += R"(,"ends":)" + Quoted(subject.ending);
  return fields;
}

}  // namespace

std::string Trace(const Findings& findings) {
  static constexpr std::array kCategories = {"", "kernel", "small steps", "compiling", "wait"};
  const Utf8Scope utf8;
  std::string json = R"({"displayTimeUnit":"ns","traceEvents":[)";
  json += '\n' + Naming("process", kProgram, kProgram, "program");
  json += ",\n" + Naming("process", kDaemon, kDaemon, "arrayd");
  int thread = kDaemon;
  for (const auto& [track, spans] : findings.timeline.tracks()) {
    const int process = track.activity == Activity::kWaits ? kProgram : kDaemon;
    json += ",\n" + Naming("thread", process, ++thread, findings.TrackName(track));
    std::map<uint32_t, std::string> fields;
    for (const model::Timeline::Span& span : spans) {
      std::string& own = fields[span.subject];
      if (own.empty()) own = FieldsOf(findings, findings.subjects[span.subject], track.activity);
      // Readers round to nanoseconds, and neighbours that then overlapped would be dropped.
      const int64_t length = span.length - 1;
      fmt::format_to(std::back_inserter(json),
                     ",\n"
                     R"({{"ph":"X","pid":{},"tid":{},"cat":"{}","ts":{},"dur":{},{})",
                     process, thread, kCategories[static_cast<int>(track.activity)],
                     Microseconds(span.begin), Microseconds(length), own);
      if (span.count > 1)
        json += fmt::format(R"(,"count":{},"busy_us":{})", span.count, Microseconds(span.busy));
      json += "}}";
    }
  }
  return json + "\n]}\n";
}

}  // namespace arrayd::client
