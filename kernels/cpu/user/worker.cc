#include "kernels/cpu/user/worker.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "kernels/cpu/runtime/tiling.h"

namespace arrayd::kernels::cpu::user {
namespace {

using model::DType;

int64_t BufferBytes(int64_t points) {
  return RoundUp(points, kBlock) * int64_t{sizeof(uint64_t)} + kLineBytes;
}

uint64_t ValueOf(const Input& input, const UserKernel& work, const Form& form) {
  if (input.kind == Input::Kind::kConstant) return input.bits;
  if (input.kind == Input::Kind::kMostSteps) return work.most_steps;
  const UserKernel::Argument& argument = work.arguments[input.parameter];
  const DType dtype = work.function->function().parameters[input.parameter].dtype;
  const std::byte* const data = argument.array.data;
  switch (input.kind) {
    case Input::Kind::kArgument:
      return HeldBits((data != nullptr ? data : argument.scalar.bytes.data()) + input.bits,
                      StoredAs(dtype));
    case Input::Kind::kAddress: {
      // Waiting lanes read the first element, even of an array that has none.
      static constexpr model::Element kNothing;
      return reinterpret_cast<uintptr_t>(data != nullptr ? data : kNothing.bytes.data()) +
             input.bits;
    }
    case Input::Kind::kExtent:
      return argument.extents[input.bits];
    default:
      if (data == nullptr) return 0;
      return argument.array.strides[input.bits] /
             ((form.dense >> input.parameter & 1) != 0 ? model::SizeOf(dtype) : 1);
  }
}

// Copies `count` elements in row-major order from `index` on. May overrun.
void CopyOut(std::byte* to, const std::byte* from, const model::Dims& shape,
             const model::Dims& strides, model::Dims index, int64_t count, int size) {
  const MoveLoops& moves = FindMoveLoops(size);
  const int last = static_cast<int>(shape.size()) - 1;
  while (count > 0) {
    const int64_t columns = std::min(count, shape[last] - index[last]);
    const bool takes_rows = last > 0 && columns == shape[last];
    const int64_t rows =
        takes_rows ? std::min(count / columns, shape[last - 1] - index[last - 1]) : 1;
    const int64_t row_stride = takes_rows ? strides[last - 1] : 0;
    auto* const first = const_cast<std::byte*>(from) + Offset(index, strides);
    if (strides[last] == 0) {
      moves.spread(to, first, row_stride, rows, columns);
    } else {
      moves.copy({to, columns * size, size}, {first, row_stride, strides[last]}, rows, columns);
    }
    to += rows * columns * size;
    count -= rows * columns;
    int axis = takes_rows ? last - 1 : last;
    index[axis] += takes_rows ? rows : columns;
    for (; axis > 0 && index[axis] == shape[axis]; --axis) {
      index[axis] = 0;
      ++index[axis - 1];
    }
  }
}

void Convert(std::byte* out, DType to, std::byte* in, DType from, int64_t count) {
  const Source source{in, kBlock * model::SizeOf(from)};
  FindCastLoop(from, to)(count, out, source, source, source);
}

}  // namespace

BoundCode::BoundCode(const UserKernel& work, const Form& form, std::shared_ptr<const Prepared> code)
    : prepared(std::move(code)),
      tile_points(RoundUp(std::min(needs().most_points, work.points()), needs().group)),
      most_steps(form.counts_exactly ? INT64_MAX : work.most_steps) {
  inputs.reserve(prepared->inputs.size());
  for (const Input& input : prepared->inputs) inputs.push_back(ValueOf(input, work, form));
}

int64_t BoundCode::worker_bytes() const {
  return needs().frame_bytes + (std::ssize(prepared->streams) + 1) * BufferBytes(tile_points);
}

void ZeroResults(const UserKernel& work, int64_t begin, int64_t end) {
  const ir::Function& function = work.function->function();
  for (size_t i = 0; i < work.results.size(); ++i) {
    const int64_t size = model::SizeOf(function.variables[function.results[i]].dtype);
    std::memset(work.results[i] + begin * size, 0, (end - begin) * size);
  }
}

void Worker::Use(const BoundCode& code) {
  code_ = &code;
  memory_ = std::make_unique_for_overwrite<Line[]>(code.worker_bytes() / kLineBytes);
  // Waiting lanes compute with whatever is there, and subnormal numbers would be slow.
  std::memset(memory_.get(), 0, code.needs().frame_bytes);
  tile_.inputs = code.inputs.data();
  tile_.most_steps = code.most_steps;
  points_ = 0;
}

std::byte* Worker::Buffer(size_t index) const {
  return reinterpret_cast<std::byte*>(memory_.get()) + code_->needs().frame_bytes +
         index * BufferBytes(code_->tile_points);
}

Engine::Outcome Worker::RunSlice() {
  if (points_ == 0) BeginTile();
  const Engine::Outcome outcome =
      code_->prepared->engine->Run(tile_, reinterpret_cast<std::byte*>(memory_.get()));
  if (outcome == Engine::Outcome::kDone) EndTile();
  return outcome;
}

void Worker::BeginTile() {
  points_ = std::min(end_ - begin_, code_->tile_points);
  tile_.count = RoundUp(points_, code_->needs().group);
  tile_.place = 0;
  tile_.steps = 0;
  start_.resize(work_.shape.size());
  int64_t rest = begin_;
  for (size_t axis = start_.size() - 1; axis > 0; --axis) {
    start_[axis] = rest % work_.shape[axis];
    rest /= work_.shape[axis];
  }
  start_[0] = rest;
  const std::vector<ElementStream>& streams = code_->prepared->streams;
  for (size_t i = 0; i < streams.size(); ++i) {
    std::byte* const own = streams[i].is_result ? InPlace(streams[i]) : Load(streams[i], Buffer(i));
    tile_.streams[i] = own != nullptr ? own : Buffer(i);
  }
}

std::byte* Worker::Load(const ElementStream& stream, std::byte* buffer) const {
  const Operand& array = work_.arguments[stream.operand].array;
  std::byte* const data = array.data + stream.offset;
  const int size = model::SizeOf(stream.stored);
  const bool converts = stream.stored != stream.held();
  if (!converts && tile_.count == points_ && array.strides.back() == size &&
      start_.back() + points_ <= work_.shape.back()) {
    return data + Offset(start_, array.strides);
  }
  std::byte* const copy = converts ? Buffer(code_->prepared->streams.size()) : buffer;
  CopyOut(copy, data, work_.shape, array.strides, start_, points_, size);
  // Spare lanes repeat the last element, so they need no mask.
  if (tile_.count > points_) {
    std::byte* const spare = copy + points_ * size;
    FindMoveLoops(size).spread(spare, spare - size, 0, 1, tile_.count - points_);
  }
  if (converts) Convert(buffer, stream.held(), copy, stream.stored, tile_.count);
  return buffer;
}

std::byte* Worker::InPlace(const ElementStream& result) const {
  const bool fits = result.stored == result.held() && tile_.count == points_ &&
                    result.element_size == model::SizeOf(result.stored);
  return fits ? work_.results[result.operand] + begin_ * result.element_size : nullptr;
}

void Worker::EndTile() {
  const std::vector<ElementStream>& streams = code_->prepared->streams;
  for (size_t i = 0; i < streams.size(); ++i) {
    const ElementStream& stream = streams[i];
    if (!stream.is_result || InPlace(stream) != nullptr) continue;
    std::byte* from = Buffer(i);
    if (stream.stored != stream.held()) {
      from = Buffer(streams.size());
      Convert(from, stream.stored, Buffer(i), stream.held(), points_);
    }
    const int size = model::SizeOf(stream.stored);
    std::byte* const to = work_.results[stream.operand] + begin_ * stream.element_size;
    FindMoveLoops(size).copy({to + stream.offset, 0, stream.element_size}, {from, 0, size}, 1,
                             points_);
  }
  begin_ += std::exchange(points_, 0);
}

}  // namespace arrayd::kernels::cpu::user
