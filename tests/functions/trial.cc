#include "tests/functions/trial.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <functional>
#include <stdexcept>
#include <utility>

#include "tests/reference/samples.h"

namespace arrayd::kernels {
namespace {

using reference::Array;
using reference::Shape;

// What results hold beforehand, so that an element that is not written is seen.
constexpr std::byte kFiller{0xa5};

void Require(const absl::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.ToString());
}

template <class T>
T Require(absl::StatusOr<T> result) {
  Require(result.status());
  return *std::move(result);
}

// A stream, and memory that outlives its work. Each block has just its size, so that ASan and the
// stand-in see an access beyond it.
class Bench {
 public:
  explicit Bench(Device& device) : device_(device), stream_(Require(device.OpenStream())) {}

  Stream& stream() { return *stream_; }

  std::byte* Upload(const std::vector<std::byte>& bytes) {
    const auto size = std::ssize(bytes);
    const Block& block =
        blocks_.emplace_back(Require(device_.Allocate(size)),
                             [this, size](std::byte* data) { device_.Free(data, size); });
    Require(stream_->CopyToDevice(block.get(), bytes));
    return block.get();
  }

  std::vector<std::byte> Download(const std::byte* data, int64_t size) {
    const std::shared_ptr<const std::byte> bytes = Require(stream_->CopyToHost(data, size));
    Require(Require(stream_->Record(Timing::kUntimed))->Wait());
    return {bytes.get(), bytes.get() + size};
  }

  // Its strides are zero on axes of length 1.
  Operand Place(const Array& values, int64_t step) {
    const Shape& shape = values.shape();
    Shape strides(shape.size());
    if (values.size() == 0) return {nullptr, {strides.begin(), strides.end()}};
    const int size = model::SizeOf(values.dtype());
    int64_t stride = size * step;
    for (size_t axis = shape.size(); axis-- > 0; stride *= shape[axis]) {
      strides[axis] = shape[axis] > 1 ? stride : 0;
    }
    const std::vector<int64_t> offsets = reference::Offsets(shape, strides);
    const auto [least, most] = std::ranges::minmax(offsets);
    std::vector<std::byte> bytes(most - least + size, kFiller);
    for (int64_t i = 0; i < values.size(); ++i)
      reference::Encode(values[i], &bytes[offsets[i] - least]);
    return {Upload(bytes) - least, {strides.begin(), strides.end()}};
  }

 private:
  using Block = std::unique_ptr<std::byte, std::function<void(std::byte*)>>;

  Device& device_;
  std::vector<Block> blocks_;
  std::unique_ptr<Stream> stream_;
};

}  // namespace

FunctionTrial::FunctionTrial(std::shared_ptr<const ir::Verified> function, Shape shape,
                             uint64_t seed)
    : function_(std::move(function)), shape_(std::move(shape)) {
  constexpr std::array<int64_t, 8> kSteps = {1, 1, 1, 1, 1, 3, -1, 0};
  reference::Random random(seed);
  for (const ir::Parameter& parameter : this->function().parameters) {
    int64_t step = kSteps[random.Below(kSteps.size())];
    Shape own = shape_;
    for (int64_t& extent : own) extent = step == 0 || random.Below(8) == 0 ? 1 : extent;
    if (parameter.whole_rank > 0) {
      own.assign(parameter.whole_rank, 0);
      const int64_t most = parameter.whole_rank > 2 ? 2 : 40;
      for (int64_t& extent : own) extent = random.Below(60) == 0 ? 0 : 1 + random.Below(most);
      if (step == 0) step = 2;
    }
    const auto sample = random.Below(4) == 0 ? reference::Samples : reference::ModestSamples;
    passed_.push_back({sample(parameter.dtype, own, random.Bits()), step});
  }
}

void FunctionTrial::Pass(int parameter, const Array& values) {
  const bool is_whole = function().parameters[parameter].whole_rank > 0;
  passed_[parameter] = {is_whole ? values : values.BroadcastTo(shape_)};
}

FunctionTrial::Outcome FunctionTrial::Run(Device& device,
                                          const std::function<void(const UserKernel&)>& run) const {
  Bench bench(device);
  UserKernel work{function_, {shape_.begin(), shape_.end()}};
  work.most_steps = most_steps;
  for (size_t i = 0; i < passed_.size(); ++i) {
    const auto& [values, step] = passed_[i];
    UserKernel::Argument& argument = work.arguments.emplace_back();
    if (step == 0) {
      const bool is_bool = values.dtype() == model::DType::kBool;
      reference::Encode(is_bool ? reference::FromBool(IsTrue(values[0])) : values[0],
                        argument.scalar.bytes.data());
      continue;
    }
    argument.array = bench.Place(values, step);
    if (function().parameters[i].whole_rank > 0) {
      argument.extents.assign(values.shape().begin(), values.shape().end());
    }
  }
  const auto bytes_of = [&](int result) {
    return work.points() * model::SizeOf(function().variables[result].dtype);
  };
  for (const int result : function().results) {
    work.results.push_back(bench.Upload(std::vector(bytes_of(result), kFiller)));
  }
  if (function_->may_fail()) work.status = bench.Upload(std::vector(sizeof(uint64_t), kFiller));

  run ? run(work) : Require(bench.stream().Run(work));

  Outcome outcome;
  for (size_t i = 0; i < work.results.size(); ++i) {
    outcome.results.push_back(bench.Download(work.results[i], bytes_of(function().results[i])));
  }
  if (work.status != nullptr) {
    std::memcpy(&outcome.fault, bench.Download(work.status, sizeof(uint64_t)).data(),
                sizeof(uint64_t));
  }
  return outcome;
}

std::vector<reference::ElementRun> FunctionTrial::Expected(const ir::Function& function) const {
  std::vector<Array> arguments;
  for (size_t i = 0; i < passed_.size(); ++i) {
    const Array& values = passed_[i].values;
    arguments.push_back(function.parameters[i].whole_rank > 0 ? values
                                                              : values.BroadcastTo(shape_));
  }
  std::vector<reference::ElementRun> runs(reference::SizeOf(shape_));
  for (int64_t element = 0; element < std::ssize(runs); ++element) {
    runs[element] = reference::RunElement(function, arguments, element, most_steps);
  }
  return runs;
}

std::string FunctionTrial::Check(const Outcome& outcome) const {
  const std::vector<reference::ElementRun> runs = Expected(function());
  const auto may_report = [&](const reference::ElementRun& run) {
    return !run.is_certain || run.fault == outcome.fault;
  };
  if (outcome.fault == 0 ? !std::ranges::all_of(runs, may_report)
                         : std::ranges::none_of(runs, may_report)) {
    return fmt::format("the status word is {:#x}, but should be like {:#x}, for\n{}", outcome.fault,
                       std::ranges::max(runs, {}, &reference::ElementRun::fault).fault,
                       ir::ToString(function()));
  }
  for (size_t i = 0; i < outcome.results.size(); ++i) {
    const model::DType dtype = function().variables[function().results[i]].dtype;
    const int size = model::SizeOf(dtype);
    for (size_t element = 0; element < runs.size(); ++element) {
      const reference::ElementRun& run = runs[element];
      const std::span bytes = std::span(outcome.results[i]).subspan(element * size, size);
      const reference::Value actual = reference::Decode(dtype, bytes.data());
      // Fewer bytes could be the filler's by chance.
      const bool is_stale = size == 8 && std::ranges::count(bytes, kFiller) == size;
      const bool is_given_up = outcome.fault != 0 && !reference::IsTrue(actual);
      const bool is_open = !run.is_certain || run.fault != 0;
      if (is_open ? !is_stale : is_given_up || reference::Accepts(run.results[i], actual)) continue;
      return fmt::format("result {} of element {} is {}, but should be {}, for\n{}", i, element,
                         reference::ToString(actual),
                         is_open ? "written" : reference::ToString(run.results[i]),
                         ir::ToString(function()));
    }
  }
  return "";
}

}  // namespace arrayd::kernels
