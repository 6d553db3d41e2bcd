#include "arrayd/npy.h"

#include <fmt/core.h>

#include <algorithm>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "client/src/array/access.h"
#include "client/src/array/arguments.h"
#include "client/src/array/files.h"
#include "client/src/array/npy.h"
#include "client/src/array/writes.h"
#include "client/src/transport/errors.h"
#include "proto/npy/header.h"

namespace arrayd {
namespace {

// The most that a piece takes on the host, and beside the array on the device.
constexpr int64_t kPieceBytes = 4 << 20;

using PieceVisitor = absl::FunctionRef<void(const Array& piece, std::span<std::byte> buffer)>;

void VisitPieces(const Array& array, std::span<std::byte> buffer, PieceVisitor visit) {
  if (array.nbytes() <= std::ssize(buffer)) {
    visit(array, buffer.first(array.nbytes()));
    return;
  }
  const int64_t rows = array.shape().front();
  const int64_t step = std::ssize(buffer) / (array.nbytes() / rows);
  for (int64_t row = 0; row < rows; row += std::max<int64_t>(step, 1)) {
    VisitPieces(step == 0 ? array.slice(row) : array.slice(Slice{row, row + step}), buffer, visit);
  }
}

// Visits views that cover `array` in the file's order, each with host memory of its size.
void ForEachPiece(const Array& array, const npy::Header& header, PieceVisitor visit) {
  std::vector<std::byte> buffer(std::min(array.nbytes(), kPieceBytes));
  VisitPieces(header.fortran_order ? array.transpose() : array, buffer, visit);
}

void Unwatched(int64_t /*done*/, int64_t /*total*/) {}

// Reads until `text` has `size` bytes, or the file ends.
void ReadUpTo(client::InputFile& file, int64_t size, std::string& text) {
  const int64_t held = std::ssize(text);
  text.resize(std::max(size, held));
  text.resize(held + file.Read(std::as_writable_bytes(std::span(text)).subspan(held)));
}

[[noreturn]] void ThrowTruncated(std::string_view context, const model::Layout& layout,
                                 int64_t present) {
  client::Throw(
      context, model::ErrorKind::kValue,
      fmt::format("the file is truncated: {} of shape {} needs {} bytes of data, but "
                  "there are only {}",
                  Name(layout.dtype), model::ToString(layout.shape), layout.bytes(), present));
}

npy::Header HeaderOf(const Array& array) {
  const model::Layout& layout = client::Access::State("save", array)->layout;
  return {.dtype = layout.dtype,
          .shape = layout.shape,
          .fortran_order = array.is_f_contiguous() && !array.is_c_contiguous()};
}

// Needs no packed copy of a strided view. False, with the file as it was, if the pieces might not
// be of one version.
bool SaveInPieces(const std::filesystem::path& path, const Array& array) {
  const client::ArrayState& source = *client::Access::State("save", array);
  client::AtomicFile file("save", path);
  const uint64_t writes = source.connection->WritesSent();
  const auto is_unchanged = [&] {
    return !source.root().shared && source.connection->WritesSent() == writes;
  };
  const npy::Header header = HeaderOf(array);
  const std::string start = npy::FormatHeader(header);
  file.Write(std::as_bytes(std::span(start)));
  ForEachPiece(array, header, [&](const Array& piece, std::span<std::byte> buffer) {
    if (!is_unchanged()) return;
    piece.get(buffer);
    file.Write(buffer);
  });
  if (!is_unchanged()) return false;
  file.Commit();
  return true;
}

}  // namespace

void client::WriteNpy(const Array& array, ByteSink write, Watcher watch) {
  const ArrayState& source = *Access::State("save", array);
  const int64_t bytes = source.layout.bytes();
  const npy::Header header = HeaderOf(array);
  const std::string start = npy::FormatHeader(header);
  write(std::as_bytes(std::span(start)));
  int64_t done = 0;
  watch(done, bytes);
  // One operation reads one version of the array.
  model::Operation operation{
      .action =
          model::action::Download{header.fortran_order ? model::Order::kFortran : model::Order::kC},
      .operands = {source.operand()},
      .stream = CurrentStream(*source.connection)};
  source.connection->DownloadTo(operation, source.buffer(), bytes,
                                [&](std::span<const std::byte> piece) {
                                  write(piece);
                                  done += std::ssize(piece);
                                  watch(done, bytes);
                                });
}

Array client::ReadNpy(std::string_view caller, const Session& session,
                      const std::filesystem::path& path, Watcher watch) {
  client::Access::State(caller, session);
  const std::string context = fmt::format("{}: {}", caller, path.string());

  client::InputFile file(caller, path);
  std::string start;
  ReadUpTo(file, npy::kPrefixBytes, start);
  ReadUpTo(file, Check(context, npy::HeaderBytes(start)), start);
  const npy::Header header = Check(context, npy::ParseHeader(start));
  const model::Layout layout = Check(context, model::DenseLayout(header.dtype, header.shape));
  if (const auto size = file.size(); size && *size - std::ssize(start) < layout.bytes()) {
    ThrowTruncated(context, layout, *size - std::ssize(start));
  }

  const Draft draft(session.empty(std::vector(header.shape.begin(), header.shape.end()),
                                  dtype_from_name(Name(header.dtype)),
                                  header.fortran_order ? Order::fortran : Order::c));
  int64_t present = 0;
  watch(present, layout.bytes());
  ForEachPiece(draft.array(), header, [&](const Array& piece, std::span<std::byte> buffer) {
    const int64_t count = file.Read(buffer);
    present += count;
    if (count < std::ssize(buffer)) ThrowTruncated(context, layout, present);
    npy::ToNativeOrder(header, buffer);
    draft.Upload(piece, buffer);
    // Frees the piece's staging memory before the next arrives, and stops at the first failure.
    piece.wait();
    watch(present, layout.bytes());
  });
  return draft.array();
}

void save(const std::filesystem::path& path, const Array& array) {
  client::Access::State("save", array);
  const bool is_packed = array.is_c_contiguous() || array.is_f_contiguous();
  // What has gone into a pipe cannot be taken back.
  std::error_code unknown;
  if (!is_packed && !std::filesystem::is_other(path, unknown) && SaveInPieces(path, array)) return;
  client::AtomicFile file("save", path);
  client::WriteNpy(
      array, [&file](std::span<const std::byte> bytes) { file.Write(bytes); }, Unwatched);
  file.Commit();
}

Array load(const Session& session, const std::filesystem::path& path) {
  return client::ReadNpy("load", session, path, Unwatched);
}

}  // namespace arrayd
