#include "server/session/launcher.h"

#include <spdlog/spdlog.h>

#include <utility>

#include "proto/model/error.h"
#include "server/memory/account.h"

namespace arrayd::session {

absl::Status AwaitArrival(plan::Node& node) {
  if (node.arrival) {
    absl::Status status = std::exchange(node.arrival, nullptr)();
    if (!status.ok()) node.Fail(std::move(status));
  }
  return node.error();
}

absl::StatusOr<std::shared_ptr<memory::Block>> Launcher::Allocate(const plan::Node& node,
                                                                  plan::Origin origin) {
  memory::Allocator& allocator = node.origin.pool != nullptr ? *node.origin.pool : allocator_;
  memory::Requester requester = queues_.RequesterFor(origin.stream, node.origin.place);
  requester.shared = node.mapped;
  while (true) {
    auto allocation = allocator.Allocate(node.layout().bytes(), requester);
    if (allocation.ok()) return std::make_shared<memory::Block>(allocator, *std::move(allocation));
    if (!absl::IsResourceExhausted(allocation.status()) || !FreeSpareFor(node)) {
      return model::InContext(origin.name, allocation.status());
    }
  }
}

// Whether it has freed a copy that some session kept. It does not where that could be of no help.
bool Launcher::FreeSpareFor(const plan::Node& node) {
  const int64_t bytes = node.layout().bytes();
  const plan::Origin& home = node.origin;
  return bytes <= resources_.places.pool(home.place).limit() &&
         (home.pool == nullptr || home.pool->CheckRoom(bytes).ok()) &&
         resources_.spares.FreeOne(home.place);
}

absl::Status Launcher::Run(plan::Origin origin, const kernels::Routine& routine,
                           std::span<memory::Block* const> reads, memory::Block& written) {
  schedule::Queue& queue = queues_.at(origin.stream, origin.place);
  absl::Status status = queue.Run(routine, reads, written);
  // Scratch memory comes from the device, which the pool's cache and kept copies may have filled.
  while (absl::IsResourceExhausted(status)) {
    resources_.places.pool(origin.place).DropCached();
    status = queue.Run(routine, reads, written);
    if (absl::IsResourceExhausted(status) && !resources_.spares.FreeOne(origin.place)) break;
  }
  ARRAYD_RETURN_IF_ERROR(model::InContext(origin.name, status));
  ++kernels_launched_;
  return absl::OkStatus();
}

absl::Status Launcher::Launch(const plan::Task& root, const plan::Kernel& kernel,
                              const plan::Iteration& iteration, Destination destination) {
  const plan::Origin origin = root.node->origin;
  const model::Dims& shape = root.node->layout().shape;
  kernels::Arguments arguments{.shape = Arrange(iteration, shape),
                               .scalars = kernel.scalars,
                               .reduced_rank = iteration.reduced_rank,
                               .fold_is_inner = iteration.fold_is_inner};
  arguments.operands.reserve(kernel.reads.size() + kernel.program.stores.size());

  absl::InlinedVector<memory::Block*, 8> reads;
  for (const plan::Input* read : kernel.reads) {
    if (read == nullptr) {
      // Bytes count as positions do.
      ARRAYD_ASSIGN_OR_RETURN(const model::Layout count,
                              model::DenseLayout(model::DType::kUInt8, shape));
      arguments.operands.push_back({nullptr, Arrange(iteration, count.strides)});
      continue;
    }
    ARRAYD_RETURN_IF_ERROR(AwaitArrival(*read->node));
    reads.push_back(read->node->block().get());
    arguments.operands.push_back(
        {reads.back()->data() + read->layout.offset, Arrange(iteration, read->layout.strides)});
  }

  absl::InlinedVector<memory::Block*, 8> writes = {&destination.block};
  arguments.operands.push_back(
      {destination.block.data() + destination.offset, Arrange(iteration, destination.strides)});
  std::vector<std::shared_ptr<memory::Block>> also_stored;
  for (const plan::NodePtr& node : kernel.also_stored) {
    ARRAYD_ASSIGN_OR_RETURN(also_stored.emplace_back(), Allocate(*node, origin));
    writes.push_back(also_stored.back().get());
    arguments.operands.push_back(
        {writes.back()->data(), Arrange(iteration, node->layout().strides)});
  }

  if (spdlog::should_log(spdlog::level::debug)) {
    spdlog::debug("kernel over {}: {} (ends: {})", model::ToString(shape),
                  kernels::ToString(kernel.program), plan::Describe(root.reason));
  }
  ARRAYD_RETURN_IF_ERROR(model::InContext(
      origin.name, queues_.at(origin.stream, origin.place)
                       .Launch(kernel.program, std::move(arguments), reads, writes)));
  ++kernels_launched_;
  for (plan::Node* node : kernel.computed) ++node->times_computed;
  for (size_t i = 0; i < also_stored.size(); ++i) {
    kernel.also_stored[i]->Store(std::move(also_stored[i]));
  }
  return absl::OkStatus();
}

}  // namespace arrayd::session
