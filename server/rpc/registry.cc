#include "server/rpc/registry.h"

#include <spdlog/spdlog.h>
#include <sys/random.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "proto/model/error.h"

namespace arrayd::rpc {
namespace {

using Clock = std::chrono::steady_clock;

absl::StatusOr<std::string> RandomId() {
  std::array<char, 16> bytes{};
  if (getentropy(bytes.data(), bytes.size()) != 0) {
    return absl::ErrnoToStatus(errno, "cannot draw a session id");
  }
  return absl::BytesToHexString({bytes.data(), bytes.size()});
}

absl::Status UnknownSession() {
  return model::Error(model::ErrorKind::kConnection, absl::StatusCode::kNotFound,
                      "unknown session: it was closed or has expired, or the daemon has restarted");
}

}  // namespace

absl::StatusOr<std::string> Registry::Add(Entry entry) {
  ARRAYD_ASSIGN_OR_RETURN(std::string id, RandomId());
  const std::lock_guard lock(mutex_);
  if (stopping_) return absl::UnavailableError("the daemon is stopping");
  records_[id] = std::make_shared<Record>(Record{std::move(entry), {}, Clock::now()});
  return id;
}

absl::StatusOr<std::shared_ptr<const Registry::Entry>> Registry::Use(const std::string& id,
                                                                     Probe abandoned) {
  const std::lock_guard lock(mutex_);
  const auto found = records_.find(id);
  if (found == records_.end()) return UnknownSession();
  const std::shared_ptr<Record>& record = found->second;
  const auto user = record->users.insert(record->users.end(), std::move(abandoned));
  record->last_used = Clock::now();
  return std::shared_ptr<const Entry>(&record->entry, [this, record, user](const Entry* /*entry*/) {
    const std::lock_guard done(mutex_);
    record->users.erase(user);
    record->last_used = Clock::now();
  });
}

absl::Status Registry::Close(const std::string& id) {
  std::unique_lock lock(mutex_);
  const auto removed = records_.extract(id);
  lock.unlock();
  if (removed.empty()) return UnknownSession();
  removed.mapped()->entry.session->Close();
  return absl::OkStatus();
}

void Registry::Sweep() {
  std::vector<std::shared_ptr<Record>> expired;
  {
    const std::lock_guard lock(mutex_);
    std::erase_if(records_, [&](const auto& item) {
      Record& record = *item.second;
      if (record.entry.abandoned) {
        if (record.entry.abandoned()) record.entry.session->Cancel();
        return false;
      }
      if (!std::ranges::all_of(record.users, &Probe::operator())) record.last_used = Clock::now();
      if (Clock::now() - record.last_used < idle_timeout_) return false;
      record.entry.session->Cancel();
      expired.push_back(item.second);
      return true;
    });
  }
  for (const auto& record : expired) {
    spdlog::info("a session has expired after {} s without a call", idle_timeout_.count());
    record->entry.session->Close();
  }
}

void Registry::Stop(Clock::time_point deadline) {
  std::unique_lock lock(mutex_);
  stopping_ = true;
  const auto open = records_;
  lock.unlock();
  for (const auto& [id, record] : open) {
    record->entry.session->completions().Settle(
        std::chrono::duration_cast<std::chrono::milliseconds>(deadline - Clock::now()));
  }
  lock.lock();
  for (const auto& [id, record] : records_) record->entry.session->Cancel();
  lock.unlock();
}

}  // namespace arrayd::rpc
