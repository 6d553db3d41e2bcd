#include "arrayd/profile.h"

#include <ostream>

#include "client/src/profile/call_stacks.h"
#include "client/src/profile/recording.h"
#include "client/src/profile/views.h"

namespace arrayd {

Profile::Profile(const Session& session)
    : recording_(std::make_unique<client::Recording>(session, client::LocateByCallStacks())) {}

Profile::~Profile() = default;

void Profile::stop() { recording_->Stop(); }

std::string Profile::table(int width) const { return recording_->Table(width); }

std::chrono::nanoseconds Profile::duration() const { return recording_->findings().duration; }

std::chrono::nanoseconds Profile::device_time() const {
  return recording_->findings().Total().device_time;
}

std::vector<ProfileLine> Profile::lines() const {
  const auto& lines = recording_->findings().lines;
  return {lines.begin(), lines.end()};
}

std::string Profile::advice() const { return recording_->Advice(); }

std::string Profile::timeline() const { return Picture(recording_->findings()); }

void Profile::save(const std::filesystem::path& path) const { recording_->Save(path); }

std::ostream& operator<<(std::ostream& stream, const Profile& profile) {
  return stream << profile.table() << '\n';
}

}  // namespace arrayd
