#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <mutex>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "server/store/file.h"
#include "server/store/record.h"

namespace arrayd::store {

// The names of an array's two files.
std::string RecordFile(const Stored& stored);
std::string NpyFile(const Stored& stored);

// The persisted arrays of a state folder, by owner and name. Whenever the process or the machine
// stops, each name is left with one whole version. Every error is ErrorKind::kStorage, and names no
// path, so it is fit for a client. Thread-safe.
class Archive {
 public:
  // Moves the next piece of the elements: a whole number of them, `offset` bytes from the first.
  using Source = std::function<absl::Status(int64_t offset, std::span<std::byte> piece)>;
  using Sink = std::function<absl::Status(int64_t offset, std::span<const std::byte> piece)>;

  // A version that is on the disk but not yet in force. Dropping it removes its files.
  class Draft;
  struct DraftRemover {
    void operator()(Draft* draft) const;
  };
  using DraftPtr = std::unique_ptr<Draft, DraftRemover>;

  // One version, which can be read whatever happens to its name.
  struct Files {
    Stored stored;
    File npy;
  };

  // `folder` exists. What is damaged moves to `damaged`, which is made when it is first needed.
  Archive(std::filesystem::path folder, std::filesystem::path damaged)
      : folder_(std::move(folder)), damaged_(std::move(damaged)) {}

  // Call it once, before any other. Checks every file in full, and returns the sound arrays by
  // owner and name. Clears away interrupted writes, and logs what it sets aside or cannot read.
  absl::StatusOr<std::vector<Stored>> Scan();

  // Only an OK result vouches for the pieces. An array that proves damaged is set aside and
  // logged, and the code is DATA_LOSS. An error of `sink` is returned as it is.
  absl::Status Read(const Stored& stored, const Sink& sink);

  // The version that is in force. Its .npy file is not checked.
  absl::StatusOr<Files> Open(std::string_view owner, std::string_view name);

  // The slow half of persisting, which changes nothing that is in force and holds no lock. An
  // error of `source` is returned as it is.
  // The file gets `generation`, unless that is zero or taken, and otherwise a random one.
  absl::StatusOr<DraftPtr> Write(Record record, const Source& source, uint64_t generation = 0);
  // The quick half: replaces what the name had, and returns once that is safe. Of two commits to
  // one name the later wins. After an error the previous version is in force, unless the disk
  // failed in the last step, when it may be either.
  absl::StatusOr<Stored> Commit(DraftPtr draft);

  // Returns once that is safe. OK if there is no such array.
  absl::Status Remove(std::string_view owner, std::string_view name);

  struct Losses {
    // By this daemon or an earlier one. Each counts until an operator removes its files.
    int64_t damaged = 0;
    // Those that Scan left as they are.
    int64_t unreadable = 0;
  };
  Losses CountLosses() const;

 private:
  absl::StatusOr<Stored> LoadRecord(const std::string& key) const;
  void SetAside(const std::vector<std::string>& files, std::string_view what,
                const absl::Status& why);
  void LeaveAlone(const std::filesystem::path& file, const absl::Status& why);

  const std::filesystem::path folder_;
  const std::filesystem::path damaged_;
  // Held while a record is replaced or removed.
  std::mutex mutex_;

  // A file of each array that is lost and still in `folder_`.
  mutable std::mutex losses_mutex_;
  std::set<std::filesystem::path> unmoved_;
  std::set<std::filesystem::path> left_alone_;
};

}  // namespace arrayd::store
