#include "server/engine/launcher.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "kernels/bands.h"
#include "proto/model/error.h"
#include "proto/model/quote.h"
#include "server/engine/recorder.h"
#include "server/engine/scratch.h"
#include "server/memory/account.h"

namespace arrayd::engine {
namespace {

struct Output {
  plan::NodePtr node;
  std::shared_ptr<memory::Block> block;
};
using Outputs = absl::InlinedVector<Output, 2>;

// Gives stages their addresses, in order. All their memory is pinned.
class Binder {
 public:
  Binder(const Outputs& outputs, const Launcher::Destination* destination, int rank)
      : outputs_(outputs), destination_(destination), rank_(rank) {}

  kernels::Arguments Bind(const plan::Stage& stage, std::vector<kernels::Bands::Use>& uses) {
    const plan::Node& node = *stage.node;
    const plan::Iteration& iteration = stage.iteration;
    const model::Dims& shape = node.value().layout().shape;
    kernels::Arguments arguments{.shape = Arrange(iteration, shape),
                                 .scalars = stage.kernel.scalars,
                                 .reduced_rank = iteration.reduced_rank,
                                 .fold_is_inner = iteration.fold_is_inner};
    std::vector<kernels::Operand>& operands = arguments.operands;
    operands.reserve(stage.kernel.reads.size() + stage.kernel.program.stores.size());
    const auto add = [&](std::byte* data, const model::Dims& strides) {
      kernels::Operand& operand = operands.emplace_back();
      operand.data = data;
      for (const int axis : iteration.outer_to_inner) operand.strides.push_back(strides[axis]);
    };
    const auto locate = [&](const plan::Node& value, int64_t offset) -> std::byte* {
      if (!value.pending()) return value.block()->data() + offset;
      for (const Output& output : outputs_) {
        if (output.node.get() == &value) return output.block->data() + offset;
      }
      const auto temporary = std::ranges::find(temporaries_, &value) - temporaries_.begin();
      uses.push_back({static_cast<int>(operands.size()), static_cast<int>(temporary), offset});
      return nullptr;
    };

    for (const plan::Input* read : stage.kernel.reads) {
      if (read == nullptr) {
        // Bytes count as positions do.
        add(nullptr, model::DenseLayout(model::DType::kUInt8, shape)->strides);
      } else {
        add(locate(*read->node, read->layout.offset), read->layout.strides);
      }
    }
    const model::Dims& strides =
        node.folding() != nullptr ? node.folding()->result_strides : node.layout().strides;
    if (!stage.stored) {
      temporaries_.push_back(&node);
      row_bytes_.push_back(strides[iteration.outer_to_inner[rank_ - 1]]);
    }
    if (destination_ != nullptr) {
      add(destination_->block.data() + destination_->layout.offset, destination_->layout.strides);
    } else {
      add(locate(node, 0), strides);
    }
    for (const plan::NodePtr& other : stage.kernel.also_stored) {
      add(locate(*other, 0), other->layout().strides);
    }
    return arguments;
  }

  absl::Status Launch(std::span<const plan::Stage> stages, kernels::Stream& stream) && {
    if (stages.size() == 1) {
      std::vector<kernels::Bands::Use> none;
      return stream.Launch(stages[0].kernel.program, Bind(stages[0], none));
    }
    kernels::Bands bands{.rank = rank_};
    for (const plan::Stage& stage : stages) {
      kernels::Bands::Stage& bound = bands.stages.emplace_back();
      bound.program = stage.kernel.program;
      bound.arguments = Bind(stage, bound.uses);
    }
    bands.temporaries = std::move(row_bytes_);
    return stream.LaunchBands(bands);
  }

 private:
  const Outputs& outputs_;
  const Launcher::Destination* destination_;
  int rank_;
  std::vector<const plan::Node*> temporaries_;
  std::vector<int64_t> row_bytes_;
};

std::string ToString(std::span<const plan::Stage> stages) {
  std::string text;
  for (const plan::Stage& stage : stages) {
    text += fmt::format("{}over {}: {}", text.empty() ? "" : "; ",
                        model::ToString(stage.node->value().layout().shape),
                        ir::ToString(stage.kernel.program));
  }
  return (stages.size() > 1 ? "in bands " : "") + text;
}

// Counts a use of each node that the stages compute, and returns their number.
int64_t NoteComputed(std::span<const plan::Stage> stages) {
  absl::flat_hash_set<const plan::Node*> seen;
  int64_t count = 0;
  for (const plan::Stage& stage : stages) {
    for (plan::Node* node : stage.kernel.computed) {
      if (stages.size() > 1 && !seen.insert(node).second) continue;
      ++node->times_computed;
      ++count;
    }
  }
  return count;
}

}  // namespace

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
                                                                  Spilling spilling,
                                                                  memory::Allocator* payer) {
  if (allocations_to_fault_ == 0) {
    faulting_ = true;
    ++faults_injected_;
  }
  if (allocations_to_fault_ >= 0) --allocations_to_fault_;
  if (faulting_) return model::Error(model::ErrorKind::kMemory, "out of memory, as a test asked");
  if (payer == nullptr) payer = node.origin.pool;
  memory::Allocator& allocator = payer != nullptr ? *payer : allocator_;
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

absl::Status Launcher::Launch(std::span<const plan::Stage> stages, int rank, plan::Reason reason,
                              Spilling spilling, const Destination* destination) {
  const plan::Origin origin = stages.back().node->origin;
  if (interrupted()) return model::InContext(origin.name, Cancelled());
  absl::InlinedVector<memory::Block*, 8> blocks;
  Outputs outputs;
  for (const plan::Stage& stage : stages) {
    for (const plan::Input* read : stage.kernel.reads) {
      if (read == nullptr || read->node->pending()) continue;
      ARRAYD_RETURN_IF_ERROR(AwaitArrival(*read->node));
      blocks.push_back(read->node->block().get());
    }
    if (stage.stored && destination == nullptr) outputs.push_back({stage.node});
    for (const plan::NodePtr& other : stage.kernel.also_stored) outputs.push_back({other});
  }
  const size_t reads = blocks.size();
  if (destination != nullptr) blocks.push_back(&destination->block);
  absl::InlinedVector<plan::Node*, 2> results;
  for (Output& output : outputs) {
    results.push_back(output.node.get());
    ARRAYD_ASSIGN_OR_RETURN(output.block, Allocate(*output.node, origin, spilling));
    blocks.push_back(output.block.get());
  }

  absl::StatusOr<memory::Fence> end = Submit(
      origin, {origin.stream, blocks, reads, results, destination != nullptr}, spilling,
      [&](kernels::Stream& stream) {
        if (spdlog::should_log(spdlog::level::debug)) {
          const bool folds = stages.size() == 1 && stages[0].kernel.program.fold;
          LogPlan(origin.place,
                  fmt::format("kernel {} (ends: {})", ToString(stages),
                              plan::Describe(folds ? plan::Reason::kReduction : reason)));
        }
        const auto launch = [&] {
          return Binder(outputs, destination, rank).Launch(stages, stream);
        };
        return recorder_ == nullptr ? launch() : recorder_->Kernel(stages, reason, stream, launch);
      });
  if (!end.ok()) return model::InContext(origin.name, end.status());

  counts_.devices[origin.place].fused_operations += NoteComputed(stages) - 1;
  for (const plan::Stage& stage : stages) {
    for (const plan::NodePtr& other : stage.kernel.also_stored) other->reused = true;
  }
  stages.back().node->reused = reason == plan::Reason::kReused;
  for (Output& output : outputs) output.node->Store(std::move(output.block));
  Count(origin, *std::move(end));
  return absl::OkStatus();
}

absl::Status Launcher::Run(plan::Origin origin, std::span<const plan::View> reads,
                           std::span<const plan::View> writes, bool updates,
                           absl::FunctionRef<kernels::Routine()> describe) {
  absl::InlinedVector<memory::Block*, 4> blocks;
  for (const plan::View& view : reads) blocks.push_back(view.node->block().get());
  absl::InlinedVector<plan::Node*, 2> results;
  for (const plan::View& view : writes) {
    blocks.push_back(view.node->block().get());
    if (!updates) results.push_back(view.node.get());
  }
  if (spdlog::should_log(spdlog::level::debug)) {
    LogPlan(origin.place, fmt::format("routine for {} (ends: it does not fuse)", origin.name));
  }
  absl::StatusOr<memory::Fence> end =
      Submit(origin, {origin.stream, blocks, reads.size(), results, updates}, Spilling::kYes,
             [&](kernels::Stream& stream) {
               if (recorder_ == nullptr) return stream.Run(describe());
               const kernels::Routine routine = describe();
               return recorder_->Routine(origin, routine, reads, writes, stream,
                                         [&] { return stream.Run(routine); });
             });
  if (!end.ok()) return model::InContext(origin.name, end.status());
  Count(origin, *std::move(end));
  return absl::OkStatus();
}

absl::StatusOr<memory::Fence> Launcher::Submit(
    plan::Origin origin, const Errands::Uses& uses, Spilling spilling,
    absl::FunctionRef<absl::Status(kernels::Stream&)> enqueue) {
  schedule::Queue& queue = queues_.at(origin.stream, origin.place);
  memory::Room& room = places_.room(origin.place);
  const memory::Requester requester = RequesterFor(origin.stream, origin.place, spilling);
  for (int64_t scratch_bytes = 0;;) {
    absl::StatusOr<memory::Pins> pins = room.Pin(uses.blocks, requester, scratch_bytes);
    crowded_ |= !pins.ok();
    ARRAYD_RETURN_IF_ERROR(pins.status());
    Scratch scratch(queue, room, *pins, tenant_.memory(), requester, &allocator_);
    absl::Status queued;
    absl::StatusOr<memory::Fence> end =
        errands_.Submit(queue, uses, [&] { return queued = enqueue(queue.stream()); });
    // Work that was queued must not run twice, whatever failed after it.
    if (!absl::IsResourceExhausted(queued) || scratch.over_quota()) return end;
    if (scratch.lacking() > 0) {
      // The pins must go before it waits for them all and the scratch memory at once.
      scratch_bytes = scratch.lacking();
    } else if (!room.Relieve(requester)) {  // Still pinned, so its own blocks do not make way.
      return end;
    }
  }
}

memory::Requester Launcher::RequesterFor(int stream, int place, Spilling spilling) {
  memory::Requester requester = queues_.RequesterFor(stream, place);
  requester.may_spill = spilling == Spilling::kYes;
  requester.owner = &tenant_.memory();
  return requester;
}

void Launcher::LogPlan(int place, std::string_view plan) const {
  spdlog::debug("session {} of tenant {} on {}: {}", session_, model::Quote(tenant_.name()),
                places_.name(place), plan);
}

void Launcher::Count(plan::Origin origin, memory::Fence end) {
  ++kernels_launched_;
  counts_.devices[origin.place].kernels += 1;
  if (++uncounted_ < counting_step_) return;
  const auto ended = std::move(end.event);
  tenant_.launches().Add(std::exchange(uncounted_, 0), ended,
                         queues_.RequesterFor(origin.stream, origin.place));
}

}  // namespace arrayd::engine
