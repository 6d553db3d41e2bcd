#include "tests/kernels/kernel_trial.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <numeric>
#include <utility>

#include "tests/reference/elementwise.h"

namespace arrayd::kernels {
namespace {

using model::DType;
using reference::Array;
using reference::Shape;

// Around and between an operand's elements, so that a stray write is seen.
constexpr int64_t kGuardBytes = 64;
constexpr std::byte kFiller{0xa5};

std::vector<int> Nesting(const Placement& placement, size_t rank) {
  std::vector<int> nesting = placement.nesting;
  if (nesting.empty()) {
    nesting.resize(rank);
    std::iota(nesting.begin(), nesting.end(), 0);
  }
  if (placement.transposed) std::ranges::reverse(nesting);
  return nesting;
}

}  // namespace

reference::Reduction AsReduction(Fold fold, DType dtype) {
  using enum model::ReduceOp;
  constexpr std::array kOps = {kSum, kProd, kMin, kMax, kArgmin, kArgmax};
  return {.op = kOps.at(static_cast<int>(fold)), .keepdims = true, .dtype = dtype};
}

KernelTrial::KernelTrial(Shape shape) : shape_(std::move(shape)) {
  arguments_.shape.assign(shape_.begin(), shape_.end());
}

int KernelTrial::AddStep(const Step& step, Array values) {
  program_.steps.push_back(step);
  program_.steps.back().dtype = values.dtype();
  values_.push_back(std::move(values));
  return static_cast<int>(values_.size()) - 1;
}

uint16_t KernelTrial::AddRegion(DType dtype, const Shape& shape, const Placement& placement) {
  const int64_t unit = model::AlignmentOf(dtype);
  Region region = {.buffer = buffers_.size(),
                   .first = kGuardBytes + placement.skew * unit,
                   .strides = Shape(shape.size())};
  const std::vector<int> nesting = Nesting(placement, shape.size());
  int64_t span = model::SizeOf(dtype);
  bool innermost = true;
  for (size_t depth = nesting.size(); depth-- > 0;) {
    const int axis = nesting[depth];
    if (shape[axis] == 1) continue;
    const int64_t stride =
        innermost ? span * placement.inner_step
                  : (span + placement.padding * unit) * (placement.flip_outer ? -1 : 1);
    region.strides[axis] = stride;
    if (stride < 0) region.first -= stride * (shape[axis] - 1);
    span = std::abs(stride) * shape[axis];
    innermost = false;
  }
  buffers_.emplace_back(2 * kGuardBytes + placement.skew * unit + span, kFiller);
  regions_.push_back(std::move(region));
  return regions_.size() - 1;
}

int KernelTrial::Load(const Array& values, const Placement& placement) {
  Shape shape = values.shape();
  shape.insert(shape.begin(), shape_.size() - shape.size(), 1);
  const uint16_t operand = AddRegion(values.dtype(), shape, placement);
  const Region& region = regions_[operand];
  const std::vector<int64_t> offsets = reference::Offsets(shape, region.strides);
  for (int64_t i = 0; i < values.size(); ++i) {
    reference::Encode(values[i], &buffers_.back()[region.first + offsets[i]]);
  }
  Array loaded = values;
  if (values.dtype() == DType::kBool) loaded = values.Cast(DType::kUInt8).Cast(DType::kBool);
  return AddStep({.kind = Step::Kind::kLoad, .args = {operand}}, loaded);
}

int KernelTrial::Scalar(const reference::Value& value) {
  const auto index = static_cast<uint16_t>(arguments_.scalars.size());
  reference::Encode(value, arguments_.scalars.emplace_back().bytes.data());
  return AddStep({.kind = Step::Kind::kScalar, .args = {index}}, Array(value));
}

int KernelTrial::Position(const model::Dims& strides) {
  const auto operand = static_cast<uint16_t>(regions_.size());
  regions_.push_back({.strides = Shape(strides.begin(), strides.end())});
  std::vector<reference::Value> positions;
  for (const int64_t position : reference::Offsets(shape_, regions_.back().strides)) {
    positions.push_back(reference::FromInteger(DType::kInt64, position));
  }
  return AddStep({.kind = Step::Kind::kPosition, .args = {operand}},
                 Array(DType::kInt64, shape_, std::move(positions)));
}

int KernelTrial::Cast(int step, DType dtype) {
  if (values_[step].dtype() == dtype) return step;
  return AddStep({.kind = Step::Kind::kCast, .args = {static_cast<uint16_t>(step)}},
                 values_[step].Cast(dtype));
}

int KernelTrial::Apply(model::Op op, const std::vector<int>& steps) {
  Step step = {.kind = Step::Kind::kApply, .op = op};
  std::vector<Array> inputs;
  for (const int input : steps) {
    step.args.at(inputs.size()) = input;
    inputs.push_back(values_[input]);
  }
  return AddStep(step, reference::ApplyToEach(op, inputs));
}

void KernelTrial::AddStore(int step, uint16_t operand, Array expected) {
  program_.stores.push_back({.step = static_cast<uint16_t>(step), .operand = operand});
  outputs_.push_back({.expected = std::move(expected)});
}

void KernelTrial::Store(int step, const Placement& placement) {
  AddStore(step, AddRegion(values_[step].dtype(), shape_, placement),
           values_[step].BroadcastTo(shape_));
}

void KernelTrial::StoreOver(int step, int load) {
  regions_.push_back(Region(regions_[program_.steps[load].args[0]]));
  AddStore(step, regions_.size() - 1, values_[step].BroadcastTo(shape_));
}

void KernelTrial::StoreFold(Fold fold, int step, int reduced_rank, bool fold_is_inner,
                            const Placement& placement) {
  program_.fold = fold;
  arguments_.reduced_rank = reduced_rank;
  arguments_.fold_is_inner = fold_is_inner;
  reference::Reduction reduction = AsReduction(fold, values_[step].dtype());
  reduction.axes.resize(reduced_rank);
  std::iota(reduction.axes.begin(), reduction.axes.end(), std::ssize(shape_) - reduced_rank);
  const Array expected = reference::Reduce(values_[step].BroadcastTo(shape_), reduction).value();
  AddStore(step, AddRegion(expected.dtype(), expected.shape(), placement), expected);
}

std::vector<std::vector<std::byte>> KernelTrial::Execute(Device& device) const {
  // Declared first, so that it outlives the stream's work if a call throws.
  std::deque<DeviceBuffer> memory;
  const std::unique_ptr<Stream> stream = Must(device.OpenStream());
  for (const std::vector<std::byte>& bytes : buffers_) {
    Must(stream->CopyToDevice(memory.emplace_back(device, bytes.size()).data(), bytes));
  }
  Arguments arguments = arguments_;
  for (const Region& region : regions_) {
    arguments.operands.push_back(
        {.data = region.buffer ? memory[*region.buffer].data() + region.first : nullptr,
         .strides = model::Dims(region.strides.begin(), region.strides.end())});
  }
  Must(stream->Launch(program_, std::move(arguments)));
  std::vector<std::vector<std::byte>> after;
  after.reserve(memory.size());
  for (const DeviceBuffer& buffer : memory) after.push_back(buffer.Read(*stream));
  return after;
}

// Takes the store's elements out of `after`, and puts back what was there before.
std::string KernelTrial::CheckStore(size_t index, std::vector<std::vector<std::byte>>& after) {
  const ir::Store& store = program_.stores[index];
  const Region& region = regions_[store.operand];
  auto& [expected, actual] = outputs_[index];
  const int size = model::SizeOf(expected.dtype());
  actual.clear();
  for (const int64_t offset : reference::Offsets(expected.shape(), region.strides)) {
    std::byte* element = &after[*region.buffer][region.first + offset];
    actual.insert(actual.end(), element, element + size);
    std::memcpy(element, &buffers_[*region.buffer][region.first + offset], size);
  }

  const Step& step = program_.steps[store.step];
  Program last_steps = {.steps = {step}, .fold = program_.fold};
  std::vector<Array> inputs;
  if (!program_.fold && step.kind == Step::Kind::kCast) {
    last_steps.steps = {program_.steps[step.args[0]], step};
    inputs = {values_[step.args[0]]};
  }
  if (!program_.fold && step.kind == Step::Kind::kApply) {
    for (int i = 0; i < model::Info(step.op).arity; ++i) inputs.push_back(values_[step.args[i]]);
  }
  const std::string differences = reference::Differences(
      expected, Array::FromBytes(expected.dtype(), expected.shape(), actual), inputs);
  if (differences.empty()) return "";
  return fmt::format("store {} ({}): {}\n", index, ToString(last_steps), differences);
}

std::string KernelTrial::Run(Device& device) {
  std::vector<std::vector<std::byte>> after = Execute(device);
  std::string faults;
  for (size_t store = 0; store < outputs_.size(); ++store) faults += CheckStore(store, after);
  if (after != buffers_) faults += "bytes outside the stored elements changed\n";
  if (faults.empty()) return "";
  return fmt::format("over {}:\n{}", reference::ToString(shape_), faults);
}

}  // namespace arrayd::kernels
