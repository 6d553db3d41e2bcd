#include "server/session/packer.h"

#include <algorithm>
#include <array>
#include <utility>

#include "proto/model/error.h"
#include "proto/model/pieces.h"
#include "server/memory/room.h"

namespace arrayd::session {
namespace {

constexpr int64_t kPieceBytes = 2 << 20;
constexpr int64_t kMostCopiedBytes = 4 << 20;
// A view of less than this share of its buffer is copied too. A write while it is being read then
// needs no new version of the whole buffer.
constexpr int64_t kSparseDivisor = 16;

bool IsBetterCopied(const plan::View& view) {
  const plan::Node& node = *view.node;
  const int64_t bytes = view.layout.bytes();
  // A write cannot move a mapped buffer out of the reader's way, and a part of a pending value may
  // be had without the rest.
  return bytes <= std::max(kMostCopiedBytes, node.layout().bytes() / kSparseDivisor) ||
         node.mapped || (node.pending() && bytes < node.layout().bytes());
}

}  // namespace

absl::StatusOr<Elements> ReadElements(engine::Step& step, tenant::Tenant& reader,
                                      const plan::View& view, model::Order order,
                                      engine::Step::Pace pace) {
  model::Layout layout = model::AsRowMajor(view.layout, order);
  const bool is_packed = model::IsCContiguous(layout);
  if (is_packed || IsBetterCopied(view)) {
    absl::StatusOr<engine::Reading> reading = step.Read(view, order, pace);
    if (reading.ok()) return Elements{*std::move(reading)};
    const bool lacks_room = absl::IsResourceExhausted(reading.status());
    if (is_packed || !lacks_room || view.node->block() == nullptr) return reading.status();
  }
  ARRAYD_ASSIGN_OR_RETURN(engine::Reading reading, step.ReadInPlace(view, pace));
  return Elements{std::move(reading), Scattered{std::move(layout), &reader}};
}

absl::StatusOr<std::unique_ptr<Packer>> Packer::Open(memory::Block& source, Scattered scattered,
                                                     const memory::Fence& written) {
  ARRAYD_ASSIGN_OR_RETURN(auto stream,
                          source.room().OpenStream(scattered.reader->share(source.place())));
  if (written.event != nullptr) ARRAYD_RETURN_IF_ERROR(stream->Await(written.event));
  return std::unique_ptr<Packer>(new Packer(source, std::move(scattered), std::move(stream)));
}

absl::Status Packer::Fill(int64_t offset, std::span<std::byte> piece) {
  if (source_.room().spills()) return FillFromDevice(offset, piece);
  // The host's blocks never move, and the lease keeps writers off this one.
  kernels::Stream& stream = queue_.stream();
  stream.LendCaller(true);
  absl::Status status = Launch(offset, std::ssize(piece), piece.data());
  ARRAYD_ASSIGN_OR_RETURN(const auto end, stream.Record(kernels::Timing::kUntimed));
  status.Update(end->Wait());
  return status;
}

absl::Status Packer::ForEachPiece(int64_t start, Taker take) {
  const int64_t end = scattered_.layout.bytes();
  int64_t skipped = start % model::SizeOf(scattered_.layout.dtype);
  const auto buffer = std::make_unique_for_overwrite<std::byte[]>(kPieceBytes);
  for (int64_t offset = start - skipped; offset < end; offset += kPieceBytes, skipped = 0) {
    const std::span piece(buffer.get(), std::min(kPieceBytes, end - offset));
    ARRAYD_RETURN_IF_ERROR(Fill(offset, piece));
    ARRAYD_RETURN_IF_ERROR(take(offset + skipped, piece.subspan(skipped)));
  }
  return absl::OkStatus();
}

absl::Status Packer::FillFromDevice(int64_t offset, std::span<std::byte> piece) {
  const int64_t bytes = std::ssize(piece);
  tenant::Memory& memory = scattered_.reader->memory();
  const memory::Requester requester{
      .stream = queue_.id(), .place = source_.place(), .may_spill = true, .owner = &memory};
  // The first piece is the largest.
  if (!gathered_) {
    ARRAYD_ASSIGN_OR_RETURN(memory::Allocation allocation, memory.Allocate(bytes, requester));
    gathered_.emplace(memory, std::move(allocation));
  }
  {
    const std::array blocks = {&source_, &*gathered_};
    ARRAYD_ASSIGN_OR_RETURN(const memory::Pins pins, source_.room().Pin(blocks, requester));
    const auto launch = [&] { return Launch(offset, bytes, gathered_->data()); };
    ARRAYD_RETURN_IF_ERROR(
        queue_.Submit(std::span(blocks).first(1), std::span(blocks).last(1), launch).status());
  }
  ARRAYD_ASSIGN_OR_RETURN(const schedule::Queue::Readback readback,
                          queue_.CopyToHost(*gathered_, 0, bytes));
  ARRAYD_RETURN_IF_ERROR(readback.filled->Wait());
  std::copy_n(readback.bytes.get(), bytes, piece.data());
  return absl::OkStatus();
}

absl::Status Packer::Launch(int64_t offset, int64_t bytes, std::byte* target) {
  const model::DType dtype = scattered_.layout.dtype;
  const int64_t size = model::SizeOf(dtype);
  const ir::Program copy{.steps = {{.kind = ir::Step::Kind::kLoad, .dtype = dtype}},
                         .stores = {{.step = 0, .operand = 1}}};
  for (int64_t done = 0; done < bytes;) {
    const model::Layout part =
        model::PieceAt(scattered_.layout, (offset + done) / size, (bytes - done) / size);
    ARRAYD_ASSIGN_OR_RETURN(const model::Layout packed, model::DenseLayout(dtype, part.shape));
    ARRAYD_RETURN_IF_ERROR(queue_.stream().Launch(
        copy,
        {.shape = part.shape,
         .operands = {{source_.data() + part.offset, model::BroadcastStrides(part, part.shape)},
                      {target + done, packed.strides}}}));
    done += part.bytes();
  }
  return absl::OkStatus();
}

}  // namespace arrayd::session
