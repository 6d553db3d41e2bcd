// A name has the files KEY.record and KEY.GENERATION.npy. While a version is written or removed,
// KEY.GENERATION.draft stands beside it, which tells it from one whose record has been lost.
// Renaming the draft to the record, or back, is the one step that changes what is in force.
#include "server/store/archive.h"

#include <spdlog/spdlog.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <random>
#include <set>
#include <tuple>

#include "proto/model/error.h"
#include "proto/model/quote.h"
#include "server/store/file.h"
#include "server/store/npy_file.h"
#include "server/store/sha256.h"

namespace arrayd::store {
namespace {

namespace fs = std::filesystem;

// No text of a client reaches a path.
std::string KeyOf(std::string_view owner, std::string_view name) {
  return Sha256::Of(fmt::format("{}:{}{}", owner.size(), owner, name));
}
std::string KeyOf(const Record& record) { return KeyOf(record.owner, record.name); }

std::string RecordOfKey(const std::string& key) { return key + ".record"; }
std::string DraftFile(const std::string& npy) { return fs::path(npy).replace_extension(".draft"); }

uint64_t NewGeneration() {
  std::random_device random;
  return uint64_t{random()} << 32 | random();
}

std::string Describe(const Record& record) {
  return fmt::format("the persisted array {} of {}", model::Quote(record.name),
                     model::Quote(record.owner));
}

absl::Status WhileWriting(const absl::Status& status) {
  if (status.ok() || model::KindOf(status) != model::ErrorKind::kStorage) return status;
  return model::InContext("cannot write to the daemon's state folder", status);
}

// What fails here is left to the next Scan.
void Discard(const fs::path& folder, const std::string& npy) {
  if (unlink((folder / npy).c_str()) == 0 || errno == ENOENT) {
    unlink((folder / DraftFile(npy)).c_str());
  }
}

// By key. Files that cannot be ours are left out.
absl::StatusOr<std::map<std::string, std::set<std::string>>> ListFiles(const fs::path& folder) {
  std::map<std::string, std::set<std::string>> files;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    const std::string file = entry->path().filename();
    if (file.find('.') != Sha256::kDigits) continue;
    const std::string key = file.substr(0, Sha256::kDigits);
    if (file == RecordOfKey(key) || file.ends_with(".npy") || file.ends_with(".draft")) {
      files[key].insert(file);
    }
  }
  if (error) return model::InContext("cannot list the persisted arrays", DiskError(error.value()));
  return files;
}

// Deletes them, and takes them out of `files`.
void ClearDrafts(const fs::path& folder, std::set<std::string>& files, const std::string& keep) {
  for (const std::string& file : std::set(files)) {
    if (!file.ends_with(".draft")) continue;
    spdlog::info("clearing away an interrupted write, {}", (folder / file).string());
    const std::string npy = fs::path(file).replace_extension(".npy");
    files.erase(file);
    if (npy == keep) {
      unlink((folder / file).c_str());
    } else {
      Discard(folder, npy);
      files.erase(npy);
    }
  }
}

}  // namespace

std::string RecordFile(const Stored& stored) { return RecordOfKey(KeyOf(stored.record)); }

std::string NpyFile(const Stored& stored) {
  return fmt::format("{}.{}.npy", KeyOf(stored.record), stored.generation);
}

class Archive::Draft {
 public:
  fs::path folder;
  Stored stored;
  bool committed = false;
};

void Archive::DraftRemover::operator()(Draft* draft) const {
  if (!draft->committed) Discard(draft->folder, NpyFile(draft->stored));
  delete draft;
}

absl::StatusOr<Stored> Archive::LoadRecord(const std::string& key) const {
  ARRAYD_ASSIGN_OR_RETURN(File file, File::Open(folder_ / RecordOfKey(key)));
  if (file.size() > kMaxRecordBytes) return Damage("the record is too long");
  std::string text(file.size(), '\0');
  ARRAYD_RETURN_IF_ERROR(file.Read(text));
  ARRAYD_ASSIGN_OR_RETURN(Stored stored, ParseRecord(text));
  if (KeyOf(stored.record) != key) return Damage("the record is that of another name");
  return stored;
}

void Archive::SetAside(const std::vector<std::string>& files, std::string_view what,
                       const absl::Status& why) {
  const std::string damage = fmt::format("{} is damaged: {}", what, std::string(why.message()));
  // A folder for each finding, so that none replaces an earlier one.
  std::string place = damaged_ / "XXXXXX";
  bool moved = (mkdir(damaged_.c_str(), 0700) == 0 || errno == EEXIST) && mkdtemp(place.data());
  for (const std::string& file : files) {
    moved = moved && std::rename((folder_ / file).c_str(), (fs::path(place) / file).c_str()) == 0;
  }
  if (moved) {
    spdlog::error("{}; it is set aside in {}", damage, place);
  } else {
    const absl::Status failure = DiskError(errno);
    spdlog::error("{}; it cannot be moved to {}: {}", damage, damaged_.string(),
                  std::string(failure.message()));
    const std::lock_guard lock(losses_mutex_);
    unmoved_.insert(folder_ / files.front());
  }
}

void Archive::LeaveAlone(const fs::path& file, const absl::Status& why) {
  spdlog::warn("{} is left as it is and not loaded: {}", file.string(), std::string(why.message()));
  const std::lock_guard lock(losses_mutex_);
  left_alone_.insert(file);
}

Archive::Losses Archive::CountLosses() const {
  std::error_code error;
  const auto remains = [&error](const fs::path& file) {
    return fs::symlink_status(file, error).type() != fs::file_type::not_found;
  };
  std::unique_lock lock(losses_mutex_);
  Losses losses{std::ranges::count_if(unmoved_, remains),
                std::ranges::count_if(left_alone_, remains)};
  lock.unlock();
  for (fs::directory_iterator finding(damaged_, error), end; finding != end;
       finding.increment(error)) {
    if (!fs::is_empty(finding->path(), error)) ++losses.damaged;
  }
  return losses;
}

absl::StatusOr<std::vector<Stored>> Archive::Scan() {
  // A killed daemon may have replaced a record and not synced it, so that a power cut could bring
  // back the version that is about to be deleted.
  SyncFolder(folder_).IgnoreError();
  ARRAYD_ASSIGN_OR_RETURN(auto listed, ListFiles(folder_));
  std::vector<Stored> found;
  for (auto& [key, files] : listed) {
    const std::string path = folder_ / RecordOfKey(key);
    absl::StatusOr<Stored> stored = LoadRecord(key);
    const bool absent = absl::IsNotFound(stored.status());
    if (!stored.ok() && !absent && !absl::IsDataLoss(stored.status())) {
      LeaveAlone(path, stored.status());
      continue;
    }

    const std::string npy = stored.ok() ? NpyFile(*stored) : "";
    ClearDrafts(folder_, files, npy);
    const std::vector<std::string> rest(files.begin(), files.end());
    if (rest.empty()) continue;
    if (!stored.ok()) {
      SetAside(rest, path, absent ? Damage("the record is missing") : stored.status());
    } else if (!files.contains(npy)) {
      SetAside(rest, Describe(stored->record), NpyIsMissing());
    } else {
      for (const std::string& file : rest) {
        if (file != npy && file != RecordOfKey(key)) Discard(folder_, file);
      }
      const absl::Status read =
          Read(*stored, [](int64_t, std::span<const std::byte>) { return absl::OkStatus(); });
      if (read.ok()) {
        found.push_back(*std::move(stored));
      } else if (!absl::IsDataLoss(read)) {
        LeaveAlone(folder_ / npy, read);
      }
    }
  }
  std::ranges::sort(found, {}, [](const Stored& stored) {
    return std::tie(stored.record.owner, stored.record.name);
  });
  return found;
}

absl::Status Archive::Read(const Stored& stored, const Sink& sink) {
  const std::string npy = NpyFile(stored);
  absl::Status status = ReadNpy(folder_ / npy, stored, sink);
  if (!absl::IsDataLoss(status)) return status;

  const std::string key = KeyOf(stored.record);
  const std::lock_guard lock(mutex_);
  if (const auto now = LoadRecord(key); now.ok() && now->generation == stored.generation) {
    SetAside({npy, RecordOfKey(key)}, Describe(stored.record), status);
  }
  return status;
}

absl::StatusOr<Archive::Files> Archive::Open(std::string_view owner, std::string_view name) {
  const std::lock_guard lock(mutex_);
  ARRAYD_ASSIGN_OR_RETURN(Stored stored, LoadRecord(KeyOf(owner, name)));
  ARRAYD_ASSIGN_OR_RETURN(File npy, File::Open(folder_ / NpyFile(stored)));
  return Files{std::move(stored), std::move(npy)};
}

absl::StatusOr<Archive::DraftPtr> Archive::Write(Record record, const Source& source,
                                                 uint64_t generation) {
  DraftPtr draft(new Draft{folder_, {std::move(record), generation}});
  Stored& stored = draft->stored;
  const bool is_free = access((folder_ / NpyFile(stored)).c_str(), F_OK) != 0 && errno == ENOENT;
  if (generation == 0 || !is_free) stored.generation = NewGeneration();
  const auto write = [&]() -> absl::Status {
    const std::string npy = NpyFile(stored);
    ARRAYD_ASSIGN_OR_RETURN(File file, File::Create(folder_ / DraftFile(npy)));
    ARRAYD_ASSIGN_OR_RETURN(stored.sha256, WriteNpy(folder_ / npy, stored.record, source));
    const std::string text = FormatRecord(stored);
    if (std::ssize(text) > kMaxRecordBytes) return DiskError(EFBIG);
    ARRAYD_RETURN_IF_ERROR(file.Write(text));
    ARRAYD_RETURN_IF_ERROR(file.Sync());
    // The .npy file must be sure to exist before a record can point to it.
    return SyncFolder(folder_);
  };
  ARRAYD_RETURN_IF_ERROR(WhileWriting(write()));
  return draft;
}

absl::StatusOr<Stored> Archive::Commit(DraftPtr draft) {
  const std::string key = KeyOf(draft->stored.record);
  const fs::path from = folder_ / DraftFile(NpyFile(draft->stored));
  const fs::path to = folder_ / RecordOfKey(key);
  const std::lock_guard lock(mutex_);
  const absl::StatusOr<Stored> previous = LoadRecord(key);
  if (absl::IsFailedPrecondition(previous.status())) {
    return model::InContext("a later arrayd has persisted an array under this name",
                            previous.status());
  }
  if (std::rename(from.c_str(), to.c_str()) != 0) return WhileWriting(DiskError(errno));
  draft->committed = true;
  ARRAYD_RETURN_IF_ERROR(WhileWriting(SyncFolder(folder_)));
  if (previous.ok()) Discard(folder_, NpyFile(*previous));
  return draft->stored;
}

absl::Status Archive::Remove(std::string_view owner, std::string_view name) {
  const std::string key = KeyOf(owner, name);
  const fs::path record = folder_ / RecordOfKey(key);
  const std::lock_guard lock(mutex_);
  const absl::StatusOr<Stored> stored = LoadRecord(key);
  if (!stored.ok()) {
    // None of these would be loaded again.
    const absl::Status& why = stored.status();
    if (absl::IsNotFound(why) || absl::IsDataLoss(why) || absl::IsFailedPrecondition(why)) {
      return absl::OkStatus();
    }
    return WhileWriting(why);
  }

  const std::string npy = NpyFile(*stored);
  // A full disk may have no room for the new name.
  if (std::rename(record.c_str(), (folder_ / DraftFile(npy)).c_str()) != 0 &&
      unlink(record.c_str()) != 0) {
    return WhileWriting(DiskError(errno));
  }
  ARRAYD_RETURN_IF_ERROR(WhileWriting(SyncFolder(folder_)));
  Discard(folder_, npy);
  return absl::OkStatus();
}

}  // namespace arrayd::store
