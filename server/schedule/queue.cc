#include "server/schedule/queue.h"

#include <atomic>
#include <utility>

#include "proto/model/error.h"

namespace arrayd::schedule {
namespace {

memory::StreamId NextId() {
  static std::atomic<memory::StreamId> last = 0;
  return ++last;
}

}  // namespace

Queue::Queue(std::unique_ptr<kernels::Stream> stream) : id_(NextId()), stream_(std::move(stream)) {}

absl::Status Queue::Launch(const kernels::Program& program, kernels::Arguments arguments,
                           std::span<memory::Block* const> reads,
                           std::span<memory::Block* const> writes) {
  for (const memory::Block* block : reads) ARRAYD_RETURN_IF_ERROR(BeforeRead(*block));
  for (const memory::Block* block : writes) ARRAYD_RETURN_IF_ERROR(BeforeWrite(*block));
  ARRAYD_RETURN_IF_ERROR(stream_->Launch(program, std::move(arguments)));
  ARRAYD_ASSIGN_OR_RETURN(const memory::Fence fence, Mark());
  for (memory::Block* block : reads) block->NoteRead(fence);
  for (memory::Block* block : writes) block->NoteWrite(fence);
  return absl::OkStatus();
}

absl::Status Queue::CopyToDevice(memory::Block& target, std::span<const std::byte> source) {
  ARRAYD_RETURN_IF_ERROR(BeforeWrite(target));
  ARRAYD_RETURN_IF_ERROR(stream_->CopyToDevice(target.data(), source));
  ARRAYD_ASSIGN_OR_RETURN(const memory::Fence fence, Mark());
  target.NoteWrite(fence);
  return absl::OkStatus();
}

absl::StatusOr<Queue::Readback> Queue::CopyToHost(memory::Block& source, int64_t offset,
                                                  int64_t bytes) {
  ARRAYD_RETURN_IF_ERROR(BeforeRead(source));
  ARRAYD_ASSIGN_OR_RETURN(auto host, stream_->CopyToHost(source.data() + offset, bytes));
  ARRAYD_ASSIGN_OR_RETURN(memory::Fence fence, Mark());
  source.NoteRead(fence);
  return Readback{std::move(host), std::move(fence.event)};
}

absl::Status Queue::ComeAfter(std::span<const memory::Fence> fences) {
  for (const memory::Fence& fence : fences) {
    if (fence.event == nullptr || fence.stream == id_ || fence.event->Ready()) continue;
    ARRAYD_RETURN_IF_ERROR(stream_->Await(fence.event));
  }
  return absl::OkStatus();
}

absl::StatusOr<memory::Fence> Queue::Mark() {
  ARRAYD_ASSIGN_OR_RETURN(auto event, stream_->Record(kernels::Timing::kUntimed));
  return memory::Fence{id_, std::move(event)};
}

}  // namespace arrayd::schedule
