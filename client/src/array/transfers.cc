// Moving elements between the host and the daemon, and waiting for an array.
#include "client/src/array/transfers.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <exception>
#include <optional>

#include "arrayd/session.h"
#include "client/src/array/access.h"
#include "client/src/array/arguments.h"
#include "client/src/array/fitting.h"
#include "client/src/array/known.h"
#include "client/src/array/pending.h"
#include "client/src/array/writes.h"
#include "client/src/transport/connection.h"
#include "client/src/transport/errors.h"
#include "proto/model/infer.h"
#include "proto/model/pieces.h"

namespace arrayd {
namespace {

using client::Access;
using client::ArrayState;
using client::Check;
using client::DenseOrder;
using client::Throw;
using client::ToModel;
using model::Handle;

// Each piece of a large `set` is a sixteenth of it, within these bounds.
constexpr int64_t kLeastPieceBytes = 2 << 20;
constexpr int64_t kMostPieceBytes = 16 << 20;

void CheckHostMemory(std::string_view caller, const model::Layout& layout,
                     std::span<const std::byte> host) {
  if (std::ssize(host) != layout.bytes()) {
    Throw(caller, model::ErrorKind::kValue,
          fmt::format("a {} array of shape {} has {} bytes, but the host memory has {}",
                      Name(layout.dtype), model::ToString(layout.shape), layout.bytes(),
                      host.size()));
  }
  if (host.data() == nullptr && !host.empty()) {
    Throw(caller, model::ErrorKind::kValue, "the host memory is a null pointer");
  }
}

std::shared_ptr<ArrayState> Upload(std::string_view caller, const Session& session,
                                   const model::ArraySpec& spec, std::span<const std::byte> source,
                                   std::shared_ptr<const void> owner, Handle stream,
                                   Handle pool = 0) {
  const client::Placement placement(caller, session);
  const auto& connection = placement.connection();
  auto state = std::make_shared<ArrayState>(
      connection, Check(caller, DenseLayout(spec.dtype, spec.shape, spec.order)));
  CheckHostMemory(caller, state->layout, source);
  model::Operation operation{.action = model::action::Upload{spec}, .stream = stream, .pool = pool};
  state->device = placement.Apply(operation);
  state->handle = connection->Upload(operation, source, std::move(owner));
  return state;
}

struct Write {
  Handle stream;
  client::ReplyPtr upload;
};

Write Overwrite(std::string_view caller, const Array& array, std::span<const std::byte> source,
                std::shared_ptr<const void> owner, Order order, const Stream& chosen) {
  const ArrayState& target = client::WritableState(caller, array);
  const Handle stream = ChosenStream(caller, *target.connection, chosen);
  const model::ArraySpec spec{target.layout.dtype, target.layout.shape, DenseOrder(caller, order)};
  Check(caller, model::CheckAssignment(target.layout, {.array = &target.layout}));

  const auto staged = Upload(caller, array.session(), spec, source, std::move(owner), stream);
  model::Operation operation{.action = model::action::Copy{}, .operands = {staged->operand()}};
  SendWrite(target, operation, stream);
  return {stream, target.connection->UploadOf(staged->handle, std::ssize(source))};
}

void WritePiece(const Array& piece, std::span<const std::byte> source) {
  Overwrite("set", piece, source, nullptr, Order::c, {});
  piece.wait();
}

// The daemon stages only one piece at a time. No read may show a mixture of old and new, so an
// interruption is raised only after the last piece, and a failure after the first spoils the array.
void OverwriteInPieces(const Array& array, std::span<const std::byte> source, Order order) {
  constexpr std::string_view kCaller = "set";
  const ArrayState& target = client::WritableState(kCaller, array);
  const model::Layout all = model::AsRowMajor(target.layout, DenseOrder(kCaller, order));
  CheckHostMemory(kCaller, target.layout, source);
  Check(kCaller, model::CheckAssignment(target.layout, {.array = &target.layout}));
  // An earlier write's failure must not be taken for a piece's.
  array.wait();

  const int64_t most =
      std::clamp(all.bytes() / 16, kLeastPieceBytes, kMostPieceBytes) / SizeOf(all.dtype);
  std::optional<client::Draft> begun;
  std::exception_ptr interruption;
  for (int64_t first = 0; first < all.size();) {
    const model::Layout piece = model::PieceAt(all, first, most);
    try {
      WritePiece(client::ViewOf(array, piece), source.first(piece.bytes()));
    } catch (const Error& error) {
      // One that is cancelled again holds that error.
      if (error.kind() != ErrorKind::cancelled || interruption) throw;
      interruption = std::current_exception();
      continue;
    } catch (const std::bad_alloc&) {
      throw;
    } catch (...) {
      interruption = std::current_exception();
      continue;
    }
    if (!begun) begun.emplace(array);
    source = source.subspan(piece.bytes());
    first += piece.size();
  }
  if (interruption) std::rethrow_exception(interruption);
}

model::Operation DownloadOf(std::string_view caller, const ArrayState& source,
                            std::span<std::byte> destination, Order order, const Stream& stream) {
  CheckHostMemory(caller, source.layout, destination);
  return {.action = model::action::Download{DenseOrder(caller, order)},
          .operands = {source.operand()},
          .stream = ChosenStream(caller, *source.connection, stream)};
}

}  // namespace

Array Session::from_host(std::span<const std::byte> bytes, DType dtype, const Shape& shape,
                         Order order, const Pool& pool) const {
  return from_host_async(bytes, nullptr, dtype, shape, order, {}, pool);
}

Array Session::from_rows(std::span<const std::span<const std::byte>> rows, DType dtype) const {
  const size_t row_bytes = rows.empty() ? 0 : rows.front().size();
  std::vector<std::byte> joined;
  for (const std::span<const std::byte> row : rows) {
    if (row.size() != row_bytes) {
      Throw("from_host", model::ErrorKind::kValue, "the rows differ in length");
    }
    joined.insert(joined.end(), row.begin(), row.end());
  }
  return from_host(joined, dtype, {rows.size(), row_bytes / itemsize(dtype)});
}

Array Session::from_host_async(std::span<const std::byte> bytes, std::shared_ptr<const void> owner,
                               DType dtype, const Shape& shape, Order order, const Stream& stream,
                               const Pool& pool) const {
  constexpr std::string_view kCaller = "from_host";
  const auto& connection = Access::State(kCaller, *this);
  FreeOrphans(*connection, std::ssize(bytes));
  const model::ArraySpec spec{ToModel(dtype), ToModel(shape), DenseOrder(kCaller, order)};
  return Access::Wrap<Array>(Upload(kCaller, *this, spec, bytes, std::move(owner),
                                    ChosenStream(kCaller, *connection, stream),
                                    ChosenPool(kCaller, *connection, pool)));
}

void Array::set(std::span<const std::byte> source, Order order) const {
  const ArrayState& root = client::WritableState("set", *this).root();
  // Others must never see a part of a write, and a draft's failure is not for the caller to raise.
  if (std::ssize(source) > client::kMostBytesSetAtOnce && !root.shared && !root.draft) {
    OverwriteInPieces(*this, source, order);
  } else {
    Overwrite("set", *this, source, nullptr, order, {});
  }
}

Event Array::set_async(std::span<const std::byte> source, std::shared_ptr<const void> owner,
                       Order order, const Stream& stream) const {
  const Write write = Overwrite("set_async", *this, source, std::move(owner), order, stream);
  // Only a wait for the array itself hears whether the write failed.
  model::Operation wait{
      .action = model::action::Wait{}, .operands = {state_->operand()}, .stream = write.stream};
  return RecordEvent(state_->connection, write.stream,
                     state_->connection->AskAfterUpload(wait, state_->buffer(), write.upload));
}

void Array::get(std::span<std::byte> destination, Order order) const {
  const ArrayState& peeked = *Access::Peek("get", *this);
  if (const model::Element* known = peeked.known()) {
    CheckHostMemory("get", peeked.layout, destination);
    std::ranges::copy_n(known->bytes.begin(), std::ssize(destination), destination.begin());
    return;
  }
  const ArrayState& source = *Access::State("get", *this);
  model::Operation operation = DownloadOf("get", source, destination, order, {});
  source.connection->Download(operation, source.buffer(), destination);
  Remember(source, destination);
}

Event Array::get_async(std::span<std::byte> destination, std::shared_ptr<void> owner, Order order,
                       const Stream& stream) const {
  const ArrayState& source = *Access::State("get_async", *this);
  model::Operation operation = DownloadOf("get_async", source, destination, order, stream);
  return RecordEvent(
      source.connection, operation.stream,
      source.connection->DownloadAsync(operation, source.buffer(), destination, std::move(owner)));
}

void Array::require_dtype(std::string_view caller, DType dtype) const {
  const model::DType own = Access::Peek(caller, *this)->layout.dtype;
  if (own == ToModel(dtype)) return;
  Throw(caller, model::ErrorKind::kType,
        fmt::format("the array holds {}, not {}; convert it with astype first", Name(own),
                    dtype_name(dtype)));
}

void Array::read_item(DType dtype, void* element) const {
  if (size() != 1) {
    Throw("item", model::ErrorKind::kValue,
          fmt::format("an array of shape {} has {} elements, not 1",
                      model::ToString(state_->layout.shape), size()));
  }
  const model::DType own = state_->layout.dtype;
  model::Element read;
  get(std::span(read.bytes).first(itemsize()));
  // Any nonzero byte is true in an array, but not in a C++ bool.
  if (own == model::DType::kBool && read.bytes[0] != std::byte{0}) read.bytes[0] = std::byte{1};
  if (own != ToModel(dtype)) read = client::Fitted(read, own, ToModel(dtype));
  std::memcpy(element, read.bytes.data(), arrayd::itemsize(dtype));
}

void Array::wait() const { static_cast<void>(wait_until(client::kNever)); }

bool Array::wait_for(std::chrono::nanoseconds timeout) const {
  return wait_until(client::DeadlineAfter(timeout));
}

bool Array::wait_until(Deadline deadline) const {
  if (Access::Peek("wait", *this)->known() != nullptr) return true;
  const ArrayState& state = *Access::State("wait", *this);
  model::Operation operation{.action = model::action::Wait{},
                             .operands = {state.operand()},
                             .stream = CurrentStream(*state.connection)};
  return state.connection->Ask(operation, state.buffer(), deadline) != nullptr;
}

}  // namespace arrayd
