// Where a program's time goes, by source line.
//
//   arrayd::Profile profile(session);
//   solve(a, b);
//   profile.stop();
//   std::cout << profile;
//   profile.save("trace.json");  // For Perfetto.
#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <iosfwd>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "arrayd/session.h"

namespace arrayd {

namespace client {
class Recording;
}  // namespace client

// Launches of one line that were alike.
struct ProfileWork {
  std::string device;
  // The different operations that each computed.
  std::vector<std::string> operations;
  // The other lines from which some of those came, such as "solve.cc:11".
  std::vector<std::string> fused_lines;
  // Why no more was fused.
  std::string ending;
  std::int64_t count = 0;
  std::chrono::nanoseconds device_time{};
  std::int64_t bytes = 0;
};

// A kernel belongs to the line of the last operation that it computes, whichever line needed it.
struct ProfileLine {
  // Without debug information only the function is known.
  std::string file;
  int line = 0;
  std::string function;
  std::string source;

  std::int64_t kernels = 0;
  // Operations so small that the CPU ran each at once, without a kernel.
  std::int64_t small_steps = 0;
  std::vector<ProfileWork> work;  // The costliest first.
  // As the daemon counts it for the tenant: on a CPU, summed over its threads.
  std::chrono::nanoseconds device_time{};
  // By the wall clock.
  std::chrono::nanoseconds run_time{};
  // What its kernels read and wrote, and their speed as a share of the device's bandwidth.
  std::int64_t bytes = 0;
  std::optional<double> bandwidth;
  std::int64_t compiles = 0;
  std::chrono::nanoseconds compile_time{};

  std::int64_t uploads = 0;
  std::int64_t uploaded_bytes = 0;
  std::int64_t downloads = 0;
  std::int64_t downloaded_bytes = 0;
  // Between devices.
  std::int64_t copies = 0;
  std::int64_t copied_bytes = 0;
  // Elements that the client had at hand from an earlier download.
  std::int64_t cached_reads = 0;

  // How often, and for how long, the program was blocked there.
  std::int64_t waits = 0;
  std::chrono::nanoseconds wait_time{};
  // Its results that nothing had needed by the end, so that they were not computed.
  std::int64_t pending = 0;
};

// Records one session's work, from all threads, until `stop`. A session has one at a time. Compile
// with -g to see files and lines.
class Profile {
 public:
  static constexpr int default_width = 100;

  explicit Profile(const Session& session);
  Profile(const Profile&) = delete;
  Profile& operator=(const Profile&) = delete;
  // Stops recording, without waiting.
  ~Profile();

  // Waits for the kernels that have been launched, but starts no other. If this throws, as when the
  // session is lost, the profile holds only the waits. A second call does nothing.
  void stop();

  // About 25 lines of text, which end with the advice.
  std::string table(int width = default_width) const;

  // These throw until it has stopped.

  std::chrono::nanoseconds duration() const;
  std::chrono::nanoseconds device_time() const;
  // The costliest first.
  std::vector<ProfileLine> lines() const;
  // The largest avoidable cost, its line, and what to do.
  std::string advice() const;
  // An SVG image.
  std::string timeline() const;
  // Writes Chrome's trace JSON. A failure is a std::filesystem::filesystem_error.
  void save(const std::filesystem::path& path) const;

 private:
  std::unique_ptr<client::Recording> recording_;
};

std::ostream& operator<<(std::ostream& stream, const Profile& profile);

}  // namespace arrayd
