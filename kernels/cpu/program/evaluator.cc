#include "kernels/cpu/program/evaluator.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <utility>

namespace arrayd::kernels::cpu {

using Pattern = Window::Pattern;

// A chain takes this many points between requests to prefetch.
constexpr int64_t kChainPoints = 4 * kBlock;

Evaluator::Evaluator(const Schedule& schedule, const Arguments& arguments,
                     const Traversal& traversal, Scratch& scratch)
    : schedule_(schedule),
      sources_(scratch.TakeArray<Source>(std::ssize(schedule.values))),
      prefetches_(traversal.advancing_axis >= 0) {
  const int64_t points = Product(traversal.tile, {0, static_cast<int>(traversal.tile.size())});
  const int64_t capacity = DivideRoundingUp(points, kBlock) * kBlock;
  auto** registers = scratch.TakeArray<std::byte*>(std::ssize(schedule.register_sizes));
  for (size_t i = 0; i < schedule.register_sizes.size(); ++i) {
    registers[i] = scratch.Take(capacity * schedule.register_sizes[i]);
  }
  for (size_t i = 0; i < schedule.values.size(); ++i) {
    const Schedule::Value& value = schedule.values[i];
    sources_[i] = value.reg < 0 ? Source{} : Source{registers[value.reg], kBlock * value.size};
  }
  BindLoads(arguments, traversal, scratch);
  BindStores(arguments, traversal, scratch);
  BindUniformValues(arguments, scratch);
  forwards_load_ = schedule.is_copy && loads_[0].window.pattern() != Pattern::kUniform;
}

Evaluator::Channel Evaluator::MakeChannel(const Schedule::Port& port, const Arguments& arguments,
                                          const Traversal& traversal) const {
  const Operand& operand = arguments.operands[port.operand];
  const int axis = traversal.advancing_axis;
  return {.window = Window(operand, schedule_.values[port.value].size, *port.moves, arguments.shape,
                           traversal.tile),
          .source = &sources_[port.value],
          .reg = sources_[port.value].data,
          .ahead = axis < 0 ? 0 : operand.strides[axis] * traversal.tile[axis]};
}

void Evaluator::BindLoads(const Arguments& arguments, const Traversal& traversal,
                          Scratch& scratch) {
  loads_ = {scratch.TakeArray<Channel>(std::ssize(schedule_.loads)), schedule_.loads.size()};
  for (size_t i = 0; i < loads_.size(); ++i) {
    const Schedule::Port& port = schedule_.loads[i];
    Channel& load = *std::construct_at(&loads_[i], MakeChannel(port, arguments, traversal));
    load.in_place = load.window.pattern() == Pattern::kDense;
    if (load.window.pattern() == Pattern::kUniform) load.source->block_step = 0;
  }
  const size_t count = schedule_.positions.size();
  positions_ = {scratch.TakeArray<Channel>(count), count};
  for (size_t i = 0; i < count; ++i) {
    std::construct_at(&positions_[i], MakeChannel(schedule_.positions[i], arguments, traversal));
  }
}

void Evaluator::BindStores(const Arguments& arguments, const Traversal& traversal,
                           Scratch& scratch) {
  stores_ = {scratch.TakeArray<Channel>(std::ssize(schedule_.stores)), schedule_.stores.size()};
  for (size_t i = 0; i < stores_.size(); ++i) {
    const Schedule::Port& port = schedule_.stores[i];
    Channel& store = *std::construct_at(&stores_[i], MakeChannel(port, arguments, traversal));
    if (schedule_.fold) continue;
    bool aliased = false;
    bool read_later = false;
    for (const Schedule::Port& load : schedule_.loads) {
      if (arguments.operands[load.operand].data != arguments.operands[port.operand].data) continue;
      aliased = true;
      read_later |= load.instruction > port.instruction;
    }
    store.past_caches = traversal.streams_stores && !aliased;
    store.in_place = store.window.pattern() == Pattern::kDense && !read_later && !store.past_caches;
  }
}

// What is computed from uniform values alone is uniform too, and takes one block for each box.
void Evaluator::BindUniformValues(const Arguments& arguments, Scratch& scratch) {
  for (const Schedule::Scalar& scalar : schedule_.scalars) {
    std::byte* block = scratch.Take(kBlock * schedule_.values[scalar.value].size);
    scalar.moves->spread(block, arguments.scalars[scalar.index].bytes.data(), 0, 1, kBlock);
    sources_[scalar.value].data = block;
  }
  for (const Schedule::Instruction& instruction : schedule_.instructions) {
    Source& out = sources_[instruction.out];
    if (std::ranges::all_of(instruction.in, [&](int in) { return sources_[in].block_step == 0; }) &&
        std::ranges::count(stores_, &out, &Channel::source) == 0) {
      out = {scratch.Take(out.block_step), 0};
    }
  }
}

void Evaluator::Load(const Box& box) {
  const bool same_extent = box.extent == loaded_extent_;
  if (!same_extent) loaded_extent_ = box.extent;
  for (size_t i = 0; i < loads_.size(); ++i) {
    Channel& load = loads_[i];
    std::byte* const previous = std::exchange(load.address, load.window.Address(box));
    // A broadcast operand often shows the same elements again.
    if (load.in_place || (load.address == previous && same_extent)) continue;
    if (load.window.pattern() == Pattern::kUniform) {
      schedule_.loads[i].moves->spread(load.reg, load.address, 0, 1, kBlock);
    } else {
      load.window.Gather(box, load.reg);
    }
  }
  for (Channel& position : positions_) position.window.Enumerate(box, position.reg);
}

// Points `first` to `first + count` of the box: whole blocks, or less than one.
void Evaluator::Execute(int64_t first, int64_t count) {
  const bool partial = count < kBlock;
  for (std::span<Channel> channels : {loads_, positions_, stores_}) {
    for (Channel& channel : channels) {
      if (channel.source->block_step == 0) continue;
      std::byte* base = channel.in_place && !partial ? channel.address : channel.reg;
      channel.source->data = base + first * channel.window.element_size();
    }
  }
  if (partial) {
    for (const Channel& load : loads_) {
      const int size = load.window.element_size();
      if (load.in_place) std::memcpy(load.source->data, load.address + first * size, count * size);
    }
  }

  for (const Schedule::Pass& pass : schedule_.passes) {
    const Schedule::Instruction& instruction = schedule_.instructions[pass.instruction];
    const Source& out = sources_[instruction.out];
    if (pass.chain == nullptr) {
      prefetcher_.RequestShare();
      instruction.loop(out.block_step == 0 ? std::min(count, kBlock) : count, out.data,
                       sources_[instruction.in[0]], sources_[instruction.in[1]],
                       sources_[instruction.in[2]]);
      continue;
    }
    for (int64_t at = 0; at < count; at += kChainPoints) {
      prefetcher_.RequestShare();
      pass.chain(pass.links, sources_, at, std::min(at + kChainPoints, count));
    }
  }

  if (partial) {
    for (const Channel& store : stores_) {
      const int size = store.window.element_size();
      if (store.in_place)
        std::memcpy(store.address + first * size, store.source->data, count * size);
    }
  }
}

void Evaluator::PlanPrefetch(int64_t points) {
  int64_t shares = 1;
  for (const Schedule::Pass& pass : schedule_.passes) {
    shares += pass.chain == nullptr ? 1 : (points + kChainPoints - 1) / kChainPoints;
  }
  prefetcher_.Restart(static_cast<int>(shares));
  for (std::span<Channel> channels : {loads_, stores_}) {
    for (const Channel& channel : channels) {
      if (!channel.in_place || channel.ahead == 0) continue;
      prefetcher_.Add(reinterpret_cast<uintptr_t>(channel.address) + channel.ahead,
                      points * channel.window.element_size());
    }
  }
}

void Evaluator::Compute(const Box& box) {
  const int64_t points = Product(box.extent, {0, static_cast<int>(box.extent.size())});
  const int64_t whole = points / kBlock * kBlock;
  if (prefetches_) PlanPrefetch(points);
  if (whole > 0) Execute(0, whole);
  // This share covers whatever the caller does with the box.
  prefetcher_.RequestShare();
  if (whole < points) Execute(whole, points - whole);
}

const std::byte* Evaluator::Values(const Box& box) {
  Load(box);
  if (forwards_load_) return loads_[0].in_place ? loads_[0].address : loads_[0].reg;
  Compute(box);
  return stores_[0].reg;
}

void Evaluator::Run(const Box& box) {
  if (forwards_load_) return stores_[0].window.Scatter(box, Values(box), stores_[0].past_caches);
  Load(box);
  for (Channel& store : stores_) store.address = store.window.Address(box);
  Compute(box);
  for (const Channel& store : stores_) {
    if (!store.in_place) store.window.Scatter(box, store.reg, store.past_caches);
  }
}

}  // namespace arrayd::kernels::cpu
