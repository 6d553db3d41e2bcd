#include "server/transport/registry.h"

#include <spdlog/spdlog.h>
#include <sys/eventfd.h>
#include <sys/random.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <thread>
#include <utility>

#include "absl/strings/escaping.h"
#include "proto/model/error.h"
#include "server/transport/link.h"

namespace arrayd::transport {
namespace {

using Clock = std::chrono::steady_clock;
using model::ErrorKind;

constexpr size_t kMaxEpitaphs = 1024;
// Each holds a thread.
constexpr size_t kMaxCallsPerSession = 256;
// A dying process closes its sockets a moment before it counts as ended.
constexpr std::chrono::milliseconds kTimeToDie{50};
constexpr std::chrono::milliseconds kDrainPoll{2};

bool IsAlive(const grpc::ServerContext* call) { return call == nullptr || !call->IsCancelled(); }

}  // namespace

absl::StatusOr<std::string> RandomId() {
  std::array<char, 16> bytes{};
  if (getentropy(bytes.data(), bytes.size()) != 0) {
    return absl::ErrnoToStatus(errno, "cannot draw an id");
  }
  return absl::BytesToHexString({bytes.data(), bytes.size()});
}

Registry::Registry(std::chrono::seconds idle_timeout)
    : idle_timeout_(idle_timeout), stir_event_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {}

absl::StatusOr<std::string> Registry::Add(Entry entry) {
  ARRAYD_ASSIGN_OR_RETURN(std::string id, RandomId());
  const std::lock_guard lock(mutex_);
  if (stopping_) return absl::UnavailableError("the daemon is stopping");
  const uint64_t number = entry.session->number();
  records_[id] = std::make_shared<Record>(Record{.entry = std::move(entry),
                                                 .number = number,
                                                 .started = std::chrono::system_clock::now(),
                                                 .last_used = Clock::now()});
  Stir();
  return id;
}

absl::StatusOr<std::shared_ptr<const Registry::Entry>> Registry::Use(const std::string& id,
                                                                     const tenant::Tenant& caller,
                                                                     grpc::ServerContext* call) {
  const std::lock_guard lock(mutex_);
  const auto found = records_.find(id);
  if (found == records_.end() || &found->second->entry.session->tenant() != &caller) {
    return NoSuchSession(id, caller);
  }
  const RecordPtr& record = found->second;
  if (record->users.size() >= kMaxCallsPerSession) {
    return absl::ResourceExhaustedError(
        fmt::format("a session may have {} calls at once", kMaxCallsPerSession));
  }
  const auto user = record->users.insert(record->users.end(), call);
  record->last_used = Clock::now();
  Stir();
  return std::shared_ptr<const Entry>(&record->entry, [this, record, user](const Entry* /*entry*/) {
    const std::lock_guard done(mutex_);
    record->users.erase(user);
    record->last_used = Clock::now();
    Stir();
  });
}

void Registry::Resumed(const std::string& id) {
  const std::lock_guard lock(mutex_);
  const auto found = records_.find(id);
  if (found == records_.end()) return;
  ++found->second->resumes;
  CancelUsers(*found->second);
  spdlog::debug("session {} is resumed", found->second->number);
}

void Registry::Leave(const std::string& id, const Entry& entry) {
  if (!entry.link->Expired() && !entry.link->Connected()) entry.process.Ended(kTimeToDie);
  {
    const std::lock_guard lock(mutex_);
    if (const auto found = records_.find(id); found != records_.end()) {
      const std::string reason = ReasonToEnd(*found->second);
      if (reason.empty()) return;
      End(id, reason);
    }
  }
  entry.session->Close();
}

void Registry::Close(const std::string& id) {
  std::unique_lock lock(mutex_);
  const RecordPtr record = End(id, "its client closed it");
  lock.unlock();
  if (record != nullptr) record->entry.session->Close();
}

std::vector<Registry::Row> Registry::List() {
  std::vector<Row> rows;
  const std::lock_guard lock(mutex_);
  for (const auto& [id, record] : records_) {
    const Entry& entry = record->entry;
    rows.push_back({record->number, entry.session, entry.client_name, entry.process.id(),
                    record->started, entry.link == nullptr || entry.link->Connected(),
                    record->resumes});
  }
  std::ranges::sort(rows, {}, &Row::number);
  return rows;
}

absl::Status Registry::Kill(uint64_t number, std::string_view reason) {
  std::unique_lock lock(mutex_);
  const auto found =
      std::ranges::find(records_, number, [](const auto& item) { return item.second->number; });
  if (found == records_.end()) {
    return model::Error(ErrorKind::kValue, absl::StatusCode::kNotFound,
                        fmt::format("no session has the number {}", number));
  }
  const RecordPtr record = End(found->first, reason);
  lock.unlock();
  spdlog::info("session {} has ended: {}", number, reason);
  FreeIfUnattended(*record);
  return absl::OkStatus();
}

void Registry::Stir() {
  if (!stirred_ && !stirred_.exchange(true)) eventfd_write(stir_event_.get(), 1);
}

Registry::Outlook Registry::Sweep() {
  eventfd_t stirs = 0;
  eventfd_read(stir_event_.get(), &stirs);
  Outlook outlook{.busy = stirred_.exchange(false) || !stir_event_.valid()};
  std::vector<RecordPtr> ended;
  std::vector<RecordPtr> open;
  {
    const std::lock_guard lock(mutex_);
    for (auto next = records_.begin(); next != records_.end();) {
      const auto& [id, record] = *next++;
      const std::string reason = ReasonToEnd(*record);
      if (reason.empty()) {
        open.push_back(record);
        const Entry& entry = record->entry;
        outlook.busy |=
            entry.session->Owes() || (entry.link != nullptr && !entry.link->Connected());
        if (entry.link == nullptr) {
          outlook.next_expiry = std::min(outlook.next_expiry, record->last_used + idle_timeout_);
        }
        continue;
      }
      spdlog::info("session {} has ended: {}", record->number, reason);
      ended.push_back(End(id, reason));
    }
  }
  for (const RecordPtr& record : open) outlook.busy |= record->entry.session->StopUnwanted();
  for (const RecordPtr& record : ended) FreeIfUnattended(*record);
  return outlook;
}

void Registry::Stop(Clock::time_point deadline) {
  std::unique_lock lock(mutex_);
  stopping_ = true;
  // Each is done with the first time that it owes nothing, however busy its client is.
  auto owing = records_;
  lock.unlock();
  while (true) {
    std::erase_if(owing, [](const auto& item) {
      const Entry& entry = item.second->entry;
      return !entry.session->Owes() || (entry.link != nullptr && !entry.link->Connected());
    });
    if (owing.empty() || Clock::now() >= deadline) break;
    std::this_thread::sleep_for(kDrainPoll);
  }
  lock.lock();
  for (const auto& [id, record] : records_) {
    if (record->entry.link != nullptr) record->entry.link->ForfeitGrace();
    record->entry.session->Cancel();
  }
  lock.unlock();
}

std::string Registry::ReasonToEnd(Record& record) const {
  if (Link* link = record.entry.link.get()) {
    // Only once the call has broken: the process that fetched a ticket need not be its user.
    if (!link->Connected() && record.entry.process.Ended()) return "its client's process ended";
    if (!link->Expired()) return "";
    if (stopping_) return "the daemon is stopping";
    return link->resumable() ? "it expired while its connection was broken" : "its call ended";
  }
  if (std::ranges::any_of(record.users, IsAlive)) record.last_used = Clock::now();
  if (Clock::now() - record.last_used < idle_timeout_) return "";
  return fmt::format("it expired after {} s without a call", idle_timeout_.count());
}

Registry::RecordPtr Registry::End(const std::string& id, std::string_view reason) {
  auto removed = records_.extract(id);
  if (removed.empty()) return nullptr;
  Stir();
  const Record& record = *removed.mapped();
  if (epitaphs_.size() == kMaxEpitaphs) epitaphs_.pop_front();
  epitaphs_.push_back({removed.key(), &record.entry.session->tenant(), std::string(reason)});
  // First, so that the client asks for the reason, and hears nothing vaguer before.
  if (Link* link = record.entry.link.get()) {
    link->Close();
    if (link->resumable()) CancelUsers(record);
  }
  record.entry.session->Cancel();
  return std::move(removed.mapped());
}

absl::Status Registry::NoSuchSession(const std::string& id, const tenant::Tenant& caller) const {
  const auto epitaph = std::ranges::find(epitaphs_, id, &Epitaph::id);
  return model::Error(
      ErrorKind::kConnection, absl::StatusCode::kNotFound,
      epitaph != epitaphs_.end() && epitaph->tenant == &caller
          ? "the session has ended: " + epitaph->reason
          : "unknown session: it has expired or was closed, or was never this daemon's");
}

void Registry::CancelUsers(const Record& record) {
  for (grpc::ServerContext* call : record.users) {
    if (call != nullptr) call->TryCancel();
  }
}

void Registry::FreeIfUnattended(const Record& record) {
  if (record.entry.link == nullptr || !record.entry.link->attended()) record.entry.session->Close();
}

}  // namespace arrayd::transport
