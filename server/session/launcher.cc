#include "server/session/launcher.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <array>
#include <optional>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "proto/model/error.h"
#include "proto/model/quote.h"
#include "server/memory/account.h"

namespace arrayd::session {

absl::Status AwaitArrival(plan::Node& node) {
  if (node.arrival) {
    absl::Status status = std::exchange(node.arrival, nullptr)();
    if (!status.ok()) node.Fail(std::move(status));
  }
  return node.error();
}

Launcher::Launcher(memory::Allocator& allocator, tenant::Tenant& tenant, memory::Places& places,
                   schedule::Queues& queues, tenant::Counts& counts, uint64_t session)
    : allocator_(allocator),
      tenant_(tenant),
      places_(places),
      queues_(queues),
      counts_(counts),
      session_(session),
      counting_step_(std::clamp<int64_t>(tenant.policy().queued / 256, 1, 256)) {}

absl::StatusOr<std::shared_ptr<memory::Block>> Launcher::Allocate(const plan::Node& node,
                                                                  plan::Origin origin,
                                                                  Spilling spilling) {
  memory::Allocator& allocator = node.origin.pool != nullptr ? *node.origin.pool : allocator_;
  memory::Requester requester = RequesterFor(origin.stream, node.origin.place, spilling);
  requester.shared = node.mapped;
  auto allocation = allocator.Allocate(node.layout().bytes(), requester);
  if (!allocation.ok()) return model::InContext(origin.name, allocation.status());
  return std::make_shared<memory::Block>(allocator, *std::move(allocation));
}

absl::StatusOr<memory::Pins> Launcher::Pin(memory::Block& block, plan::Origin origin) {
  absl::StatusOr<memory::Pins> pins = block.room().Pin(
      std::array{&block}, RequesterFor(origin.stream, origin.place, Spilling::kYes));
  if (!pins.ok()) return model::InContext(origin.name, pins.status());
  return pins;
}

absl::Status Launcher::MakeMappable(memory::Block& published, plan::Origin origin) {
  const memory::Requester requester = RequesterFor(origin.stream, origin.place, Spilling::kYes);
  return model::InContext(origin.name, published.room().MakeMappable(published, requester));
}

absl::Status Launcher::Launch(const plan::Task& root, const plan::Kernel& kernel,
                              const plan::Iteration& iteration, Destination destination,
                              Spilling spilling) {
  const plan::Origin origin = root.node->origin;
  absl::InlinedVector<memory::Block*, 8> blocks;
  for (const plan::Input* read : kernel.reads) {
    if (read == nullptr) continue;
    ARRAYD_RETURN_IF_ERROR(AwaitArrival(*read->node));
    blocks.push_back(read->node->block().get());
  }
  blocks.push_back(&destination.block);
  std::vector<std::shared_ptr<memory::Block>> also_stored;
  for (const plan::NodePtr& node : kernel.also_stored) {
    ARRAYD_ASSIGN_OR_RETURN(also_stored.emplace_back(), Allocate(*node, origin, spilling));
    blocks.push_back(also_stored.back().get());
  }

  absl::StatusOr<memory::Fence> end =
      Enqueue(root, kernel, iteration, destination, blocks, spilling);
  if (!end.ok()) return model::InContext(origin.name, end.status());
  for (plan::Node* node : kernel.computed) ++node->times_computed;
  counts_.devices[origin.place].fused_operations += std::ssize(kernel.computed) - 1;
  for (size_t i = 0; i < also_stored.size(); ++i) {
    kernel.also_stored[i]->Store(std::move(also_stored[i]));
  }
  Count(origin, *std::move(end));
  return absl::OkStatus();
}

absl::Status Launcher::Run(plan::Origin origin, std::span<memory::Block* const> reads,
                           memory::Block& written, absl::FunctionRef<kernels::Routine()> describe) {
  absl::InlinedVector<memory::Block*, 4> blocks(reads.begin(), reads.end());
  blocks.push_back(&written);
  memory::Room& room = places_.room(origin.place);
  const memory::Requester requester = RequesterFor(origin.stream, origin.place, Spilling::kYes);
  int64_t scratch = 0;
  const absl::Cleanup refund = [&] {
    if (scratch > 0) tenant_.memory().Refund(origin.place, scratch);
  };

  const auto run = [&]() -> absl::StatusOr<memory::Fence> {
    while (true) {
      std::optional<memory::Pins> pins;
      ARRAYD_ASSIGN_OR_RETURN(memory::Pins pinned, room.Pin(blocks, requester, scratch));
      pins.emplace(std::move(pinned));
      kernels::Routine routine = describe();
      // The CPU's is small, and is not charged.
      const int64_t more = room.spills() ? written.device().ScratchBytes(routine) - scratch : 0;
      if (more > 0) {
        // The pins must go first: it needs them all and the scratch memory at once.
        pins.reset();
        ARRAYD_RETURN_IF_ERROR(tenant_.memory().Charge(origin.place, more));
        scratch += more;
        continue;
      }
      absl::StatusOr<memory::Fence> end =
          queues_.at(origin.stream, origin.place).Run(std::move(routine), reads, written);
      // Still pinned, so that its own blocks do not make way.
      if (!absl::IsResourceExhausted(end.status()) || !room.Relieve()) return end;
    }
  };
  if (spdlog::should_log(spdlog::level::debug)) {
    LogPlan(origin.place, fmt::format("routine for {} (ends: it does not fuse)", origin.name));
  }
  absl::StatusOr<memory::Fence> end = run();
  if (!end.ok()) return model::InContext(origin.name, end.status());
  Count(origin, *std::move(end));
  return absl::OkStatus();
}

memory::Requester Launcher::RequesterFor(int stream, int place, Spilling spilling) {
  memory::Requester requester = queues_.RequesterFor(stream, place);
  requester.may_spill = spilling == Spilling::kYes;
  requester.owner = &tenant_.memory();
  return requester;
}

// `blocks` are those read, the destination's, and those of the other outputs.
absl::StatusOr<memory::Fence> Launcher::Enqueue(const plan::Task& root, const plan::Kernel& kernel,
                                                const plan::Iteration& iteration,
                                                Destination destination,
                                                std::span<memory::Block* const> blocks,
                                                Spilling spilling) {
  const plan::Origin origin = root.node->origin;
  const absl::StatusOr<memory::Pins> pins =
      places_.room(origin.place).Pin(blocks, RequesterFor(origin.stream, origin.place, spilling));
  if (!pins.ok()) {
    crowded_ = true;
    return pins.status();
  }

  const model::Dims& shape = root.node->layout().shape;
  kernels::Arguments arguments{.shape = Arrange(iteration, shape),
                               .scalars = kernel.scalars,
                               .reduced_rank = iteration.reduced_rank,
                               .fold_is_inner = iteration.fold_is_inner};
  arguments.operands.reserve(kernel.reads.size() + kernel.program.stores.size());
  for (const plan::Input* read : kernel.reads) {
    if (read == nullptr) {
      // Bytes count as positions do.
      ARRAYD_ASSIGN_OR_RETURN(const model::Layout count,
                              model::DenseLayout(model::DType::kUInt8, shape));
      arguments.operands.push_back({nullptr, Arrange(iteration, count.strides)});
    } else {
      arguments.operands.push_back({read->node->block()->data() + read->layout.offset,
                                    Arrange(iteration, read->layout.strides)});
    }
  }
  const std::span writes = blocks.last(1 + kernel.also_stored.size());
  arguments.operands.push_back(
      {destination.block.data() + destination.offset, Arrange(iteration, destination.strides)});
  for (size_t i = 0; i < kernel.also_stored.size(); ++i) {
    arguments.operands.push_back(
        {writes[1 + i]->data(), Arrange(iteration, kernel.also_stored[i]->layout().strides)});
  }

  if (spdlog::should_log(spdlog::level::debug)) {
    LogPlan(origin.place, fmt::format("kernel over {}: {} (ends: {})", model::ToString(shape),
                                      ir::ToString(kernel.program), plan::Describe(root.reason)));
  }
  return queues_.at(origin.stream, origin.place)
      .Launch(kernel.program, std::move(arguments), blocks.first(blocks.size() - writes.size()),
              writes);
}

void Launcher::LogPlan(int place, std::string_view plan) const {
  spdlog::debug("session {} of tenant {} on {}: {}", session_, model::Quote(tenant_.name()),
                places_.name(place), plan);
}

void Launcher::Count(plan::Origin origin, memory::Fence end) {
  ++kernels_launched_;
  counts_.devices[origin.place].kernels += 1;
  if (++uncounted_ < counting_step_) return;
  tenant_.launches().Add(std::exchange(uncounted_, 0), std::move(end.event),
                         queues_.RequesterFor(origin.stream, origin.place));
}

}  // namespace arrayd::session
