// The launch of a pipeline.
#include <spdlog/spdlog.h>

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "kernels/bands.h"
#include "proto/model/error.h"
#include "server/session/launcher.h"

namespace arrayd::session {
namespace {

using Blocks = absl::flat_hash_map<const plan::Node*, std::shared_ptr<memory::Block>>;

// `outputs` has the pinned memory of each node that is to be stored.
kernels::Bands Bind(const plan::Pipeline& pipeline, const Blocks& outputs) {
  kernels::Bands bands{.rank = pipeline.rank};
  absl::flat_hash_map<const plan::Node*, int> temporaries;
  for (const plan::Stage& stage : pipeline.stages) {
    const plan::Node& node = *stage.node;
    const plan::Iteration& iteration = stage.iteration;
    kernels::Bands::Stage& bound = bands.stages.emplace_back();
    bound.program = stage.kernel.program;
    bound.arguments = {.shape = Arrange(iteration, node.value().layout().shape),
                       .scalars = stage.kernel.scalars,
                       .reduced_rank = iteration.reduced_rank,
                       .fold_is_inner = iteration.fold_is_inner};
    const model::Dims& result_strides =
        node.folding() != nullptr ? node.folding()->result_strides : node.layout().strides;
    if (!stage.stored) {
      temporaries[&node] = static_cast<int>(bands.temporaries.size());
      bands.temporaries.push_back(result_strides[iteration.outer_to_inner[pipeline.rank - 1]]);
    }

    std::vector<kernels::Operand>& operands = bound.arguments.operands;
    const auto add = [&](const plan::Node& buffer, int64_t offset, const model::Dims& strides) {
      std::byte* data = nullptr;
      if (const auto temporary = temporaries.find(&buffer); temporary != temporaries.end()) {
        bound.uses.push_back({static_cast<int>(operands.size()), temporary->second, offset});
      } else {
        data = (buffer.pending() ? outputs.at(&buffer) : buffer.block())->data() + offset;
      }
      operands.push_back({data, Arrange(iteration, strides)});
    };
    for (const plan::Input* read : stage.kernel.reads) {
      add(*read->node, read->layout.offset, read->layout.strides);
    }
    add(node, 0, result_strides);
    for (const plan::NodePtr& other : stage.kernel.also_stored) {
      add(*other, 0, other->layout().strides);
    }
  }
  return bands;
}

std::string ToString(const plan::Pipeline& pipeline) {
  std::string text;
  for (const plan::Stage& stage : pipeline.stages) {
    text += fmt::format("{}over {}: {}", text.empty() ? "" : "; ",
                        model::ToString(stage.node->value().layout().shape),
                        ir::ToString(stage.kernel.program));
  }
  return text;
}

}  // namespace

absl::Status Launcher::Launch(const plan::Pipeline& pipeline, plan::Reason reason,
                              Spilling spilling) {
  const plan::Origin origin = pipeline.stages.back().node->origin;
  std::vector<memory::Block*> blocks;
  std::vector<plan::NodePtr> stored;
  for (const plan::Stage& stage : pipeline.stages) {
    for (const plan::Input* read : stage.kernel.reads) {
      if (read->node->pending()) continue;
      ARRAYD_RETURN_IF_ERROR(AwaitArrival(*read->node));
      blocks.push_back(read->node->block().get());
    }
    if (stage.stored) stored.push_back(stage.node);
    stored.insert(stored.end(), stage.kernel.also_stored.begin(), stage.kernel.also_stored.end());
  }
  const size_t reads = blocks.size();
  Blocks outputs;
  for (const plan::NodePtr& node : stored) {
    ARRAYD_ASSIGN_OR_RETURN(outputs[node.get()], Allocate(*node, origin, spilling));
    blocks.push_back(outputs[node.get()].get());
  }

  memory::Fence end;
  {
    ARRAYD_ASSIGN_OR_RETURN(const memory::Pins pins,
                            places_.room(origin.place)
                                .Pin(blocks, RequesterFor(origin.stream, origin.place, spilling)));
    if (spdlog::should_log(spdlog::level::debug)) {
      LogPlan(origin.place, fmt::format("kernel in bands {} (ends: {})", ToString(pipeline),
                                        plan::Describe(reason)));
    }
    ARRAYD_ASSIGN_OR_RETURN(
        end, queues_.at(origin.stream, origin.place)
                 .LaunchBands(Bind(pipeline, outputs), std::span(blocks).first(reads),
                              std::span(blocks).subspan(reads)));
  }

  std::vector<plan::Node*> computed;
  for (const plan::Stage& stage : pipeline.stages) {
    computed.insert(computed.end(), stage.kernel.computed.begin(), stage.kernel.computed.end());
  }
  std::ranges::sort(computed);
  computed.erase(std::ranges::unique(computed).begin(), computed.end());
  for (plan::Node* node : computed) ++node->times_computed;
  counts_.devices[origin.place].fused_operations += std::ssize(computed) - 1;
  for (const plan::NodePtr& node : stored) node->Store(outputs.at(node.get()));
  Count(origin, std::move(end));
  return absl::OkStatus();
}

}  // namespace arrayd::session
