#include "server/store/npy_file.h"

#include <fmt/core.h>

#include <algorithm>

#include "proto/model/error.h"
#include "proto/npy/header.h"
#include "server/store/file.h"
#include "server/store/sha256.h"

namespace arrayd::store {
namespace {

// A multiple of every dtype's size.
constexpr int64_t kPieceBytes = 4 << 20;

npy::Header HeaderOf(const Record& record) {
  return {.dtype = record.dtype, .shape = record.shape, .fortran_order = record.fortran_order};
}

}  // namespace

absl::StatusOr<std::string> WriteNpy(const std::filesystem::path& path, const Record& record,
                                     const Archive::Source& source) {
  const int64_t bytes = record.bytes();
  std::string piece = npy::FormatHeader(HeaderOf(record));
  ARRAYD_ASSIGN_OR_RETURN(File file, File::Create(path));
  ARRAYD_RETURN_IF_ERROR(file.Reserve(std::ssize(piece) + bytes));
  ARRAYD_RETURN_IF_ERROR(file.Write(piece));
  Sha256 sum;
  sum.Add(piece);
  for (int64_t offset = 0; offset < bytes; offset += kPieceBytes) {
    piece.resize(std::min(kPieceBytes, bytes - offset));
    ARRAYD_RETURN_IF_ERROR(source(offset, std::as_writable_bytes(std::span(piece))));
    ARRAYD_RETURN_IF_ERROR(file.Write(piece));
    sum.Add(piece);
  }
  ARRAYD_RETURN_IF_ERROR(file.Sync());
  return sum.Finish();
}

absl::Status SkipNpyHeader(const Archive::Source& file) {
  std::string header(npy::kPrefixBytes, '\0');
  ARRAYD_RETURN_IF_ERROR(file(0, std::as_writable_bytes(std::span(header))));
  const absl::StatusOr<int64_t> bytes = npy::HeaderBytes(header);
  if (!bytes.ok() || *bytes < npy::kPrefixBytes) return Damage("its .npy file has no header");
  header.resize(*bytes - npy::kPrefixBytes);
  return file(npy::kPrefixBytes, std::as_writable_bytes(std::span(header)));
}

absl::Status NpyIsMissing() { return Damage("its .npy file is missing"); }

absl::Status ReadNpy(const std::filesystem::path& path, const Stored& stored,
                     const Archive::Sink& sink) {
  const int64_t bytes = stored.record.bytes();
  absl::StatusOr<File> opened = File::Open(path);
  if (absl::IsNotFound(opened.status())) return NpyIsMissing();
  ARRAYD_ASSIGN_OR_RETURN(File file, std::move(opened));
  const int64_t header_bytes = file.size() - bytes;
  if (header_bytes < npy::kPrefixBytes || header_bytes > npy::kMaxHeaderBytes) {
    return Damage(
        fmt::format("its .npy file has {} bytes, for {} of elements", file.size(), bytes));
  }
  std::string piece(header_bytes, '\0');
  ARRAYD_RETURN_IF_ERROR(file.Read(piece));
  if (const auto header = npy::ParseHeader(piece); !header.ok() ||
                                                   *header != HeaderOf(stored.record) ||
                                                   *npy::HeaderBytes(piece) != header_bytes) {
    return Damage("its .npy file does not have the header or the length that its record gives");
  }
  Sha256 sum;
  sum.Add(piece);
  for (int64_t offset = 0; offset < bytes; offset += kPieceBytes) {
    piece.resize(std::min(kPieceBytes, bytes - offset));
    ARRAYD_RETURN_IF_ERROR(file.Read(piece));
    sum.Add(piece);
    ARRAYD_RETURN_IF_ERROR(sink(offset, std::as_bytes(std::span(piece))));
  }
  if (sum.Finish() != stored.sha256) return Damage("its .npy file does not match its checksum");
  return absl::OkStatus();
}

}  // namespace arrayd::store
