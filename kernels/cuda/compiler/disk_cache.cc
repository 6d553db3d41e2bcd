#include "kernels/cuda/compiler/disk_cache.h"

#include <fcntl.h>
#include <spdlog/spdlog.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <utility>
#include <vector>

#include "kernels/cuda/compiler/digest.h"
#include "proto/model/descriptor.h"

// An entry is named after its key's digest. It holds a checksum of that name and the image, and
// then the image. The driver is not told an image's length, so a damaged one must never reach it.
namespace arrayd::kernels::cuda {
namespace {

namespace fs = std::filesystem;

constexpr const char* kExtension = ".kernel";

std::string Checksum(std::string name, std::string_view image) {
  return Digest(name.append(image));
}

bool OnlyThisUserWrites(const struct stat& file) {
  return file.st_uid == geteuid() && (file.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

// The folders that it makes are private. A failure shows when a file is made there.
void MakeFolders(const fs::path& directory) {
  fs::path folder;
  for (const fs::path& part : directory) mkdir((folder /= part).c_str(), S_IRWXU);
}

// Readers see all of `contents` at `path`, or none.
bool Publish(const fs::path& path, std::string_view contents) {
  // With the same extension, what a crash leaves behind is trimmed like any entry.
  std::string draft = (path.parent_path() / "draft-XXXXXX").string() + kExtension;
  const int file = mkostemps(draft.data(), std::string_view(kExtension).size(), O_CLOEXEC);
  if (file < 0) return false;
  const bool written = write(file, contents.data(), contents.size()) == std::ssize(contents);
  if (close(file) == 0 && written && rename(draft.c_str(), path.c_str()) == 0) return true;
  unlink(draft.c_str());
  return false;
}

}  // namespace

DiskCache::DiskCache(fs::path directory, int64_t limit_bytes)
    : directory_(std::move(directory)), limit_bytes_(limit_bytes) {}

fs::path DiskCache::PathOf(const std::string& name) const {
  return directory_ / (name + kExtension);
}

std::optional<std::string> DiskCache::Find(std::string_view key) const {
  if (directory_.empty()) return std::nullopt;
  const std::string name = Digest(key);
  const fs::path path = PathOf(name);
  const model::Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
  struct stat status{};
  if (fstat(file.get(), &status) != 0 || !OnlyThisUserWrites(status) ||
      std::cmp_less(status.st_size, kDigestLength) || status.st_size > limit_bytes_) {
    return std::nullopt;
  }

  std::string contents(status.st_size, '\0');
  if (read(file.get(), contents.data(), contents.size()) != status.st_size) return std::nullopt;
  std::string image = contents.substr(kDigestLength);
  if (!contents.starts_with(Checksum(name, image))) return std::nullopt;
  futimens(file.get(), nullptr);
  return image;
}

void DiskCache::Store(std::string_view key, std::string_view image) {
  if (directory_.empty()) return;
  const std::string name = Digest(key);
  const std::string contents = Checksum(name, image).append(image);
  MakeFolders(directory_);
  if (!Publish(PathOf(name), contents)) {
    std::call_once(warned_, [&] {
      spdlog::warn("cannot write to {}, so the next daemon will compile its kernels again",
                   directory_.string());
    });
    return;
  }

  const std::lock_guard lock(mutex_);
  if (bytes_) *bytes_ += std::ssize(contents);
  if (!bytes_ || *bytes_ > limit_bytes_) bytes_ = Trim();
}

int64_t DiskCache::Trim() const {
  struct Entry {
    fs::file_time_type used;
    int64_t bytes;
    fs::path path;
  };
  std::vector<Entry> entries;
  int64_t total = 0;
  std::error_code error;
  for (fs::directory_iterator file(directory_, error), end; !error && file != end;
       file.increment(error)) {
    std::error_code vanished;
    const auto bytes = static_cast<int64_t>(file->file_size(vanished));
    if (vanished || file->path().extension() != kExtension) continue;
    entries.push_back({file->last_write_time(vanished), bytes, file->path()});
    total += bytes;
  }
  if (total <= limit_bytes_) return total;

  // Making room for more than one entry keeps these scans rare.
  std::ranges::sort(entries, {}, &Entry::used);
  for (const Entry& entry : entries) {
    if (total <= limit_bytes_ / 4 * 3) break;
    fs::remove(entry.path, error);
    total -= entry.bytes;
  }
  return total;
}

}  // namespace arrayd::kernels::cuda
