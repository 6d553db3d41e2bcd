#include "kernels/cuda/compiler/disk_cache.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <utility>
#include <vector>

#include "kernels/cuda/compiler/digest.h"

// An entry is named after its key's digest. It holds a checksum of that name and the image, and
// then the image. The driver is not told an image's length, so a damaged one must never reach it.
namespace arrayd::kernels::cuda {
namespace {

namespace fs = std::filesystem;

constexpr const char* kExtension = ".kernel";

std::string Checksum(std::string name, std::string_view image) {
  return Digest(name.append(image));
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
  std::error_code error;
  const uintmax_t size = fs::file_size(path, error);
  if (error || size < kDigestLength || std::cmp_greater(size, limit_bytes_)) return std::nullopt;

  std::string checksum(kDigestLength, '\0');
  std::string image(size - kDigestLength, '\0');
  std::ifstream file(path, std::ios::binary);
  file.read(checksum.data(), std::ssize(checksum)).read(image.data(), std::ssize(image));
  if (!file || checksum != Checksum(name, image)) return std::nullopt;
  fs::last_write_time(path, fs::file_time_type::clock::now(), error);
  return image;
}

void DiskCache::Store(std::string_view key, std::string_view image) {
  if (directory_.empty()) return;
  const std::string name = Digest(key);
  const std::string contents = Checksum(name, image).append(image);
  std::error_code error;
  fs::create_directories(directory_, error);
  if (!Publish(PathOf(name), contents)) return;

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
