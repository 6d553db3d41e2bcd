#include <fmt/core.h>

#include <algorithm>

#include "client/src/profile/idleness.h"
#include "client/src/profile/views.h"
#include "client/src/profile/wording.h"
#include "client/src/text/text.h"

namespace arrayd::client {
namespace {

using Kind = model::WorkFigures::Kind;
using Line = Findings::Line;
using Wait = Tracer::Wait;
using text::FormatBytes;

// So many of one thing on one line make a loop.
constexpr int64_t kLoop = 8;
constexpr int64_t kManyTinyOperations = 500;
constexpr int64_t kManyCompiles = 16;
constexpr int64_t kSmallBytes = 16 << 10;

// Estimates of what is not timed.
constexpr Nanoseconds kCachedReadTime{100};
constexpr Nanoseconds kTransferTime{1000};
constexpr int64_t kBytesMovedInANanosecond = 8;

constexpr std::string_view kReadLess =
    "Keep the value in an array and read it after the loop, or read it less often.";

Nanoseconds TimeToMove(int64_t count, int64_t bytes) {
  return count * kTransferTime + Nanoseconds(bytes / kBytesMovedInANanosecond);
}

Nanoseconds TimeOf(const Line& line, Kind kind) {
  const auto found = line.run_time_by_kind.find(kind);
  return found != line.run_time_by_kind.end() ? found->second : Nanoseconds(0);
}

class Adviser {
 public:
  explicit Adviser(const Findings& findings)
      : findings_(findings),
        total_(findings.Total()),
        // Compiling is paid once, and would hide what every run pays.
        steady_(std::max(findings.duration - total_.compile_time, Nanoseconds(1))),
        idle_(IdleBetweenWaits(findings)) {}

  Findings::Advice Run() && {
    for (position_ = 0; position_ < findings_.lines.size(); ++position_) {
      const Line& line = findings_.lines[position_];
      WeighWaits(line);
      WeighTransfers(line);
      WeighTinyOperations(line);
      WeighTemporaries(line);
      if (line.compiles >= kManyCompiles) {
        Offer(line.compile_time, 0.1, fmt::format("compiles {}", Counted(line.compiles, "kernel")),
              "Each new expression or dtype needs its own, so keep those the same from one turn to "
              "the next.");
      }
    }
    if (reader_ && !best_.text.ends_with(kReadLess)) {
      best_.text +=
          fmt::format(" Also, {} reads a value in a loop.", findings_.lines[*reader_].label);
    }
    const bool compiled_long = total_.compile_time * 10 > findings_.duration;
    if (compiled_long && best_.line && cost_ != findings_.lines[*best_.line].compile_time) {
      best_.text += fmt::format(" Compiling took {} more, which a second run does not pay.",
                                FormatTime(total_.compile_time));
    } else if (compiled_long && !best_.line) {
      const auto most = std::ranges::max_element(findings_.lines, {}, &Line::compile_time);
      position_ = most - findings_.lines.begin();
      Offer(total_.compile_time, 0, "waits longest for the compiler",
            "The daemon keeps what it compiles, so run the code once before you profile it.");
    }
    if (best_.line) return std::move(best_);
    best_.text = "No avoidable cost was found.";
    if (total_.run_time > Nanoseconds(0)) {
      const auto most = std::ranges::max_element(findings_.lines, {}, &Line::run_time);
      best_.text += fmt::format(" The line with the most work is {}.", most->label);
    }
    return std::move(best_);
  }

 private:
  // A cost counts from `least_share` of the time on.
  void Offer(Nanoseconds cost, double least_share, std::string_view what, std::string_view remedy) {
    cost = std::min(cost, findings_.duration);
    if (cost < least_share * steady_ || (best_.line && cost <= cost_)) return;
    const double share = static_cast<double>(cost.count()) / findings_.duration.count();
    cost_ = cost;
    best_ = {fmt::format("Largest avoidable cost, about {} ({}): {} {}. {}", FormatTime(cost),
                         share < 0.01 ? "under 1%" : text::FormatPercent(share),
                         findings_.lines[position_].label, what, remedy),
             position_};
  }

  // While the device works, a wait loses nothing. What it loses is the device's idle time.
  Nanoseconds LostBy(Wait wait) const {
    return std::min(Nanoseconds(findings_.lines[position_].client[wait].nanoseconds),
                    idle_[position_]);
  }

  void WeighWaits(const Line& line) {
    const Nanoseconds reading = LostBy(Wait::kRead);
    const int64_t counts = line.client[Wait::kCount].count;
    const int64_t downloads = line.downloads - counts;
    const int64_t reads = downloads + line.cached_reads;
    // With next to no kernels between them, the reads are of elements that were there all along.
    const bool reads_elements =
        line.cached_reads > downloads ||
        4 * (total_.kernels + total_.small_steps - line.small_steps) < reads;
    if (downloads >= kLoop && line.downloaded_bytes / downloads > kSmallBytes) {
      Offer(reading, 0.02,
            fmt::format("downloads {} in a loop, {} in all", Counted(downloads, "array"),
                        FormatBytes(line.downloaded_bytes)),
            "Keep the work on the device, and download only its result.");
    } else if (reads >= kManyTinyOperations && reads_elements) {
      Offer(reading + line.cached_reads * kCachedReadTime, 0,
            fmt::format("reads {} one at a time", Counted(reads, "element")),
            "Use a function of the whole array or slice instead, or `tolist()` of that slice.");
    } else if (reads >= kLoop && downloads > 0) {
      if (!reader_) reader_ = position_;
      Offer(reading, 0,
            fmt::format("reads a value in a loop, {}, and the device idles after each read",
                        Counted(reads, "time")),
            kReadLess);
    }
    if (counts >= kLoop) {
      Offer(LostBy(Wait::kCount), 0,
            fmt::format("selects by a mask in a loop, {}, and waits for each selection's size",
                        Counted(counts, "time")),
            "`where(mask, x, 0)`, and a reduction's `where` argument, need no size.");
    }
    if (const int64_t waits = line.client[Wait::kWork].count; waits >= kLoop) {
      Offer(LostBy(Wait::kWork), 0.02,
            fmt::format("waits for the device in a loop, {}", Counted(waits, "time")),
            "Operations run in order anyway, so wait once, after the loop.");
    }
  }

  void WeighTransfers(const Line& line) {
    // Data that is new has to be uploaded somehow, so only its calls can be saved.
    const int64_t repeats = line.client.repeated_uploads, bytes = line.client.repeated_bytes;
    if (repeats + 1 >= kLoop) {
      const double share = static_cast<double>(bytes) / std::max<int64_t>(line.uploaded_bytes, 1);
      const auto waited = std::chrono::duration_cast<Nanoseconds>(LostBy(Wait::kUpload) * share);
      Offer(std::max(waited, TimeToMove(repeats, bytes)), 0,
            fmt::format("uploads the same data again {}, {} in all", Counted(repeats, "time"),
                        FormatBytes(bytes)),
            "Upload it once before the loop, or make it on the device.");
    } else if (line.uploads >= kManyTinyOperations) {
      Offer(TimeToMove(line.uploads, 0), 0.02,
            fmt::format("uploads {}", Counted(line.uploads, "array")),
            "Join them on the host, and upload that once.");
    }
    if (line.copies >= kLoop) {
      Offer(TimeToMove(line.copies, line.copied_bytes), 0,
            fmt::format("copies between devices {}, {} in all", Counted(line.copies, "time"),
                        FormatBytes(line.copied_bytes)),
            "Keep the arrays that it uses on one device.");
    }
  }

  void WeighTinyOperations(const Line& line) {
    int64_t count = line.small_steps;
    Nanoseconds cost = TimeOf(line, Kind::kSmallSteps);
    if (line.kernels > 0 && line.bytes / line.kernels <= kSmallBytes) {
      count += line.kernels;
      cost = line.run_time;
    }
    if (count < kManyTinyOperations) return;
    Offer(
        cost, 0.002, fmt::format("runs {} on tiny arrays", Counted(count, "operation")),
        "Each costs more to issue than to compute. Work on larger arrays at once, or put the loop "
        "in a kernel of your own.");
  }

  // A kernel that only stores a temporary goes away with it, but its arithmetic does not.
  void WeighTemporaries(const Line& line) {
    const auto offer = [&](Kind kind, std::string_view why, std::string_view remedy) {
      Offer(TimeOf(line, kind) / 2, 0.1, fmt::format("stores a temporary, because {}", why),
            remedy);
    };
    offer(
        Kind::kStoredForView, "its result is read through a slice, transpose or broadcast",
        "If only a part is needed, or in another order, slice or transpose the operands instead.");
    offer(Kind::kStoredForOverlap, "it reads other elements of the array that it writes",
          "Write into a second array, and swap the two.");
    offer(Kind::kStoredForWrite, "an array that it reads is overwritten before it is needed",
          "Use or drop its result before that write.");
  }

  const Findings& findings_;
  const ProfileLine total_;
  const Nanoseconds steady_;
  const std::vector<Nanoseconds> idle_;
  size_t position_ = 0;
  Findings::Advice best_;
  Nanoseconds cost_{};
  // The costliest line that reads a value in a loop, which holds up much that is not its own.
  std::optional<size_t> reader_;
};

}  // namespace

Findings::Advice Advise(const Findings& findings) {
  if (!findings.loss.empty()) return {"The daemon's figures are missing: " + findings.loss};
  return Adviser(findings).Run();
}

}  // namespace arrayd::client
