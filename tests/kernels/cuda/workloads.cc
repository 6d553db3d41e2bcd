#include "tests/kernels/cuda/workloads.h"

#include <algorithm>
#include <cstring>
#include <random>
#include <stdexcept>
#include <utility>

namespace arrayd::kernels::cuda {
namespace {

using model::Dims;
using model::DType;
using model::Op;

// Builds a workload whose steps all have one dtype.
class Builder {
 public:
  struct Value {
    Builder* builder;
    uint16_t step;
  };

  Builder(std::string name, DType dtype, Dims shape) : dtype_(dtype) {
    workload_.name = std::move(name);
    workload_.arguments.shape = std::move(shape);
  }

  // `strides` count elements.
  Value Load(const Dims& strides = {1}) {
    return Add({.kind = Step::Kind::kLoad, .dtype = dtype_, .args = {AddOperand(strides)}});
  }

  Value Scalar(double number) {
    std::vector<model::Element>& scalars = workload_.arguments.scalars;
    const auto index = static_cast<uint16_t>(scalars.size());
    scalars.push_back(model::ToElement({.value = number}, dtype_).value());
    return Add({.kind = Step::Kind::kScalar, .dtype = dtype_, .args = {index}});
  }

  Value Apply(Op op, Value a, Value b = {}, Value c = {}) {
    return Add({Step::Kind::kApply, model::ResultType(op, dtype_), op, {a.step, b.step, c.step}});
  }

  Workload Store(Value value, const Dims& strides = {1}) {
    workload_.program.stores.push_back({value.step, AddOperand(strides)});
    return workload_;
  }

  // Over the last axis.
  Workload StoreSum(Value value, const Dims& strides, bool fold_is_inner) {
    workload_.program.fold = Fold::kSum;
    workload_.arguments.reduced_rank = 1;
    workload_.arguments.fold_is_inner = fold_is_inner;
    return Store(value, strides);
  }

 private:
  Value Add(const Step& step) {
    workload_.program.steps.push_back(step);
    return {this, static_cast<uint16_t>(workload_.program.steps.size() - 1)};
  }

  uint16_t AddOperand(Dims strides) {
    int64_t bytes = model::SizeOf(dtype_);
    for (size_t axis = 0; axis < strides.size(); ++axis) {
      strides[axis] *= model::SizeOf(dtype_);
      bytes += strides[axis] * (workload_.arguments.shape[axis] - 1);
    }
    workload_.arguments.operands.push_back({.strides = std::move(strides)});
    workload_.buffers.push_back({dtype_, bytes});
    return workload_.buffers.size() - 1;
  }

  DType dtype_;
  Workload workload_;
};

using Value = Builder::Value;

Value Apply(Op op, Value x) { return x.builder->Apply(op, x); }
Value operator+(Value a, Value b) { return a.builder->Apply(Op::kAdd, a, b); }
Value operator-(Value a, Value b) { return a.builder->Apply(Op::kSubtract, a, b); }
Value operator*(Value a, Value b) { return a.builder->Apply(Op::kMultiply, a, b); }
Value operator/(Value a, Value b) { return a.builder->Apply(Op::kDivide, a, b); }
Value operator+(double a, Value b) { return b.builder->Scalar(a) + b; }
Value operator*(double a, Value b) { return b.builder->Scalar(a) * b; }
Value Squared(Value x) { return x * x; }

Workload Chain(int64_t points) {
  Builder builder("chain", DType::kFloat32, {points});
  const Value a = builder.Load();
  const Value b = builder.Load();
  const Value c = builder.Load();
  const Value d = builder.Load();
  return builder.Store(2.5 * a + b * c - d / (1.0 + a * a));
}

Value NormalCdf(Value x) {
  Builder& builder = *x.builder;
  const Value k = builder.Scalar(1) / (1.0 + 0.2316419 * Apply(Op::kAbs, x));
  Value series = 1.330274429 * k;
  for (const double term : {-1.821255978, 1.781477937, -0.356563782, 0.31938153}) {
    series = k * (term + series);
  }
  const Value tail = 0.3989422804 * Apply(Op::kExp, -0.5 * x * x) * series;
  const Value positive = builder.Apply(Op::kGreater, x, builder.Scalar(0));
  return builder.Apply(Op::kWhere, positive, builder.Scalar(1) - tail, tail);
}

Workload BlackScholes(int64_t points) {
  constexpr double kRate = 0.02;
  constexpr double kVolatility = 0.3;
  Builder builder("black_scholes", DType::kFloat32, {points});
  const Value spot = builder.Load();
  const Value strike = builder.Load();
  const Value years = builder.Load();
  const Value spread = kVolatility * Apply(Op::kSqrt, years);
  const Value drift = (kRate + 0.5 * kVolatility * kVolatility) * years;
  const Value d1 = (Apply(Op::kLog, spot / strike) + drift) / spread;
  return builder.Store(spot * NormalCdf(d1) -
                       strike * Apply(Op::kExp, -kRate * years) * NormalCdf(d1 - spread));
}

Workload Haversine(int64_t points) {
  Builder builder("haversine", DType::kFloat64, {points});
  const Value lat1 = builder.Load();
  const Value lon1 = builder.Load();
  const Value lat2 = builder.Load();
  const Value lon2 = builder.Load();
  const auto haversine = [&](Value angle) {
    return Squared(Apply(Op::kSin, angle / builder.Scalar(2)));
  };
  const Value h = haversine(lat2 - lat1) +
                  Apply(Op::kCos, lat1) * Apply(Op::kCos, lat2) * haversine(lon2 - lon1);
  return builder.Store(2 * 6371.0 * Apply(Op::kAsin, Apply(Op::kSqrt, h)));
}

// Without the division and the root, which apply to one number.
Workload RmsError(int64_t points) {
  Builder builder("rms_error", DType::kFloat32, {points});
  const Value a = builder.Load();
  const Value b = builder.Load();
  return builder.StoreSum(Squared(a - b), {0}, /*fold_is_inner=*/true);
}

Workload TransposedAdd(int64_t side) {
  Builder builder("transposed_add", DType::kFloat32, {side, side});
  const Value a = builder.Load({side, 1});
  const Value b = builder.Load({1, side});
  return builder.Store(a + b, {side, 1});
}

// Of a row-major matrix.
Workload Sum(const std::string& matrix, int64_t rows, int64_t columns, int axis) {
  Builder builder("sum_" + matrix + "_axis" + std::to_string(axis), DType::kFloat32,
                  axis == 1 ? Dims{rows, columns} : Dims{columns, rows});
  const Value x = builder.Load(axis == 1 ? Dims{columns, 1} : Dims{1, columns});
  return builder.StoreSum(x, {1, 0}, /*fold_is_inner=*/axis == 1);
}

template <class T>
void FillRandomly(std::span<std::byte> bytes, int seed) {
  // Copying is quicker than drawing, and no stride or tile is a multiple of a prime.
  constexpr size_t kPeriod = 1'000'003 * sizeof(T);
  std::minstd_rand random(seed + 1);
  for (size_t at = 0; at < std::min(bytes.size(), kPeriod); at += sizeof(T)) {
    const T number = T{0.5} + static_cast<T>(random()) / std::minstd_rand::max();
    std::memcpy(&bytes[at], &number, sizeof(T));
  }
  for (size_t at = kPeriod; at < bytes.size(); at += kPeriod) {
    std::memcpy(&bytes[at], bytes.data(), std::min(bytes.size() - at, kPeriod));
  }
}

}  // namespace

Arguments Workload::At(std::span<std::byte* const> addresses) const {
  Arguments bound = arguments;
  for (size_t i = 0; i < bound.operands.size(); ++i) bound.operands[i].data = addresses[i];
  return bound;
}

int64_t Workload::bytes() const {
  int64_t total = 0;
  for (const Buffer& buffer : buffers) total += buffer.bytes;
  return total;
}

std::vector<Workload> Workloads(int64_t side) {
  const int64_t points = side * side;
  std::vector<Workload> all = {Chain(points), BlackScholes(points), Haversine(points),
                               RmsError(points), TransposedAdd(side)};
  for (const int axis : {0, 1}) {
    all.push_back(Sum("square", side, side, axis));
    all.push_back(Sum("tall", points / 64, 64, axis));
    all.push_back(Sum("wide", 4, points / 4, axis));
    all.push_back(Sum("rows_of_3", points / 3, 3, axis));
    all.push_back(Sum("rows_of_10", points / 10, 10, axis));
  }
  return all;
}

Workload WorkloadNamed(std::string_view name, int64_t side) {
  for (Workload& workload : Workloads(side)) {
    if (workload.name == name) return std::move(workload);
  }
  throw std::invalid_argument("no workload is named " + std::string(name));
}

std::vector<std::byte> RandomContents(const Workload::Buffer& buffer, int seed) {
  std::vector<std::byte> bytes(buffer.bytes);
  (buffer.dtype == DType::kFloat64 ? FillRandomly<double> : FillRandomly<float>)(bytes, seed);
  return bytes;
}

}  // namespace arrayd::kernels::cuda
