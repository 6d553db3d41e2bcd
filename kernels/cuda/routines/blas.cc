#include "kernels/cuda/routines/blas.h"

#include <dlfcn.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <array>
#include <bit>
#include <climits>
#include <optional>

#include "kernels/cuda/program/space.h"
#include "kernels/cuda/routines/routine_plan.h"
#include "kernels/cuda/runtime/toolkit.h"
#include "proto/model/error.h"

namespace arrayd::kernels::cuda {
namespace {

using model::DType;

// cuBLAS does about this many multiplications in the time that a kernel of ours takes for a point.
constexpr int64_t kProductsPerPoint = 1024;
constexpr int64_t kPointCost = 1024;
// A call covers a piece of the result. It is large enough to fill a GPU, and small enough to keep
// every grid within the limits on its second and third dimensions.
constexpr int64_t kLeastPieceSide = 1024;
constexpr int64_t kMostPieceSide = int64_t{1} << 19;
constexpr int64_t kMostMatricesPerCall = 65535;

struct Library {
  cublas::Create* create = nullptr;
  cublas::Destroy* destroy = nullptr;
  cublas::SetStream* set_stream = nullptr;
  cublas::SetMathMode* set_math_mode = nullptr;
  cublas::GemmEx* multiply = nullptr;
  cublas::GemmStridedBatchedEx* multiply_batch = nullptr;
};

std::optional<Library> Load(int driver_major) {
  void* file = OpenToolkitLibrary("cublas", driver_major);
  const auto find = [&]<class Function>(const char* name, Function& function) {
    function = reinterpret_cast<Function>(dlsym(file, name));
    return function != nullptr;
  };
  Library library;
  if (file != nullptr && find("cublasCreate_v2", library.create) &&
      find("cublasDestroy_v2", library.destroy) && find("cublasSetStream_v2", library.set_stream) &&
      find("cublasSetMathMode", library.set_math_mode) && find("cublasGemmEx", library.multiply) &&
      find("cublasGemmStridedBatchedEx", library.multiply_batch)) {
    return library;
  }
  spdlog::warn("libcublas.so.{} was not found, so matrix products will be slower", driver_major);
  return std::nullopt;
}

// A process has one driver.
const std::optional<Library>& LibraryFor(const Context& context) {
  static const std::optional<Library> kLibrary = Load(context.driver().major_version);
  return kLibrary;
}

struct Typing {
  cudaDataType data;
  cublas::Compute compute;
  // In the compute type, and complex if the data is.
  const void* one;
  const void* zero;
};

std::optional<Typing> TypingOf(DType dtype) {
  alignas(16) static constexpr std::array<float, 2> kSingleOne = {1, 0};
  alignas(16) static constexpr std::array<double, 2> kDoubleOne = {1, 0};
  alignas(16) static constexpr std::array<double, 2> kZero = {0, 0};
  switch (dtype) {
    case DType::kFloat16:
      return Typing{CUDA_R_16F, cublas::Compute::k32F, &kSingleOne, &kZero};
    // Pedantic, so that no setting in the environment brings in TF32 or an emulation.
    case DType::kFloat32:
      return Typing{CUDA_R_32F, cublas::Compute::k32FPedantic, &kSingleOne, &kZero};
    case DType::kComplex64:
      return Typing{CUDA_C_32F, cublas::Compute::k32FPedantic, &kSingleOne, &kZero};
    case DType::kFloat64:
      return Typing{CUDA_R_64F, cublas::Compute::k64F, &kDoubleOne, &kZero};
    case DType::kComplex128:
      return Typing{CUDA_C_64F, cublas::Compute::k64F, &kDoubleOne, &kZero};
    default:
      return std::nullopt;
  }
}

// cuBLAS is column-major, so it sees the transpose of a row-major matrix and computes c' = b' a'.
struct Form {
  cublas::Operation operation;
  int leading;
};

// The stride of an axis of length 1 means nothing, but cuBLAS checks it all the same.
std::optional<int> LeadingDimension(int64_t lines, int64_t line_stride, int64_t length,
                                    int64_t stride, int size) {
  if (length > 1 && stride != size) return std::nullopt;
  if (lines > 1 && line_stride % size != 0) return std::nullopt;
  const int64_t leading = lines > 1 ? line_stride / size : length;
  if (leading < length || leading > INT_MAX) return std::nullopt;
  return static_cast<int>(leading);
}

std::optional<Form> FormOf(const Operand& operand, int64_t rows, int64_t columns, int size) {
  const int64_t down = operand.strides[operand.strides.size() - 2];
  const int64_t across = operand.strides.back();
  if (const std::optional<int> leading = LeadingDimension(rows, down, columns, across, size)) {
    return Form{cublas::Operation::kNone, *leading};
  }
  if (const std::optional<int> leading = LeadingDimension(columns, across, rows, down, size)) {
    return Form{cublas::Operation::kTranspose, *leading};
  }
  return std::nullopt;
}

// cuBLAS aligns a complex number to its whole size, where we align it to a half.
bool StepsForwardByElements(const Operand& operand, int size) {
  return std::bit_cast<uintptr_t>(operand.data) % size == 0 &&
         std::ranges::all_of(operand.strides,
                             [&](int64_t stride) { return stride >= 0 && stride % size == 0; });
}

struct Piece {
  int64_t matrices;
  int64_t rows;
  int64_t columns;
};

int64_t PointsPerMatrix(const Piece& piece, int64_t depth) {
  return piece.rows * piece.columns * DivideRoundingUp(depth, kProductsPerPoint);
}

Piece LargestPiece(const Matmul& product, int64_t slice_points) {
  Piece piece{1, std::min(product.rows, kMostPieceSide), std::min(product.columns, kMostPieceSide)};
  while (PointsPerMatrix(piece, product.depth) > slice_points) {
    int64_t& side = piece.rows >= piece.columns ? piece.rows : piece.columns;
    if (side <= kLeastPieceSide) break;
    side = RoundUp(DivideRoundingUp(side, 2), kLeastPieceSide);
  }
  piece.matrices = std::clamp<int64_t>(slice_points / PointsPerMatrix(piece, product.depth), 1,
                                       kMostMatricesPerCall);
  return piece;
}

// A product in the terms of cuBLAS.
struct Gemm {
  // `at` has the piece's corner in a, b and c.
  cublas::Status Enqueue(const Library& library, cublas::Handle handle, const Piece& piece,
                         const std::array<std::byte*, 3>& at) const {
    const cudaDataType type = typing.data;
    if (piece.matrices == 1) {
      return library.multiply(handle, b.operation, a.operation, piece.columns, piece.rows, depth,
                              typing.one, at[1], type, b.leading, at[0], type, a.leading,
                              typing.zero, at[2], type, columns, typing.compute,
                              cublas::Algorithm::kDefault);
    }
    return library.multiply_batch(
        handle, b.operation, a.operation, piece.columns, piece.rows, depth, typing.one, at[1], type,
        b.leading, batched.strides[1] / size, at[0], type, a.leading, batched.strides[0] / size,
        typing.zero, at[2], type, columns, batched.strides[2] / size, piece.matrices,
        typing.compute, cublas::Algorithm::kDefault);
  }

  Typing typing;
  int size;
  int depth;
  int columns;
  Form a;
  Form b;
  // A call takes the longest axis of the batch, and the others take a call for each point.
  Axis batched;
  Space looped;
};

std::optional<Gemm> Express(const Matmul& product) {
  const int size = model::SizeOf(product.dtype);
  const std::optional<Typing> typing = TypingOf(product.dtype);
  const std::optional<Form> a = FormOf(product.a, product.rows, product.depth, size);
  const std::optional<Form> b = FormOf(product.b, product.depth, product.columns, size);
  if (!typing || !a || !b || std::max(product.depth, product.columns) > INT_MAX) return {};
  const Arguments batch = BatchOf(product);
  for (const Operand& operand : batch.operands) {
    if (!StepsForwardByElements(operand, size)) return {};
  }
  Space looped = SpaceOf(batch, 0, std::ssize(batch.shape));
  Axis& longest = *std::ranges::max_element(looped, {}, &Axis::extent);
  const Axis batched = longest;
  longest.extent = 1;
  return Gemm{*typing,
              size,
              static_cast<int>(product.depth),
              static_cast<int>(product.columns),
              *a,
              *b,
              batched,
              std::move(looped)};
}

std::array<std::byte*, 3> CornersOf(const Matmul& product, const Gemm& gemm, int64_t point,
                                    const Piece& before) {
  const size_t rank = product.batch.size();
  std::array<std::byte*, 3> at = {
      product.a.data + before.rows * product.a.strides[rank],
      product.b.data + before.columns * product.b.strides[rank + 1],
      product.c + (before.rows * product.columns + before.columns) * gemm.size};
  const auto advance = [&](const Axis& axis, int64_t index) {
    for (size_t i = 0; i < at.size(); ++i) at[i] += index * axis.strides[i];
  };
  advance(gemm.batched, before.matrices);
  for (const Axis& axis : gemm.looped) {
    advance(axis, point % axis.extent);
    point /= axis.extent;
  }
  return at;
}

}  // namespace

Blas::~Blas() {
  if (handle_ == nullptr) return;
  context_.MakeCurrent().IgnoreError();
  LibraryFor(context_)->destroy(handle_);
}

void Blas::Start() {
  started_ = true;
  const std::optional<Library>& library = LibraryFor(context_);
  if (!library) return;
  cublas::Handle handle = nullptr;
  cublas::Status status = library->create(&handle);
  if (status == cublas::Status::kSuccess) {
    status = library->set_stream(handle, stream_);
    // Otherwise the partial sums of a float16 product may be added in float16.
    if (status == cublas::Status::kSuccess) {
      status = library->set_math_mode(handle, cublas::Math::kNoReducedPrecisionReduction);
    }
    if (status == cublas::Status::kSuccess) {
      handle_ = handle;
      return;
    }
    library->destroy(handle);
  }
  spdlog::warn("cuBLAS did not start (status {}), so one stream's matrix products will be slower",
               static_cast<int>(status));
}

absl::StatusOr<bool> Blas::Multiply(const Matmul& product, Pacer pace) {
  const std::optional<Gemm> gemm = Express(product);
  if (!gemm) return false;
  ARRAYD_RETURN_IF_ERROR(context_.MakeCurrent());
  if (!started_) Start();
  if (handle_ == nullptr) return false;

  const Piece most = LargestPiece(product, limits_.slice_cost / kPointCost);
  const int64_t matrices = gemm->batched.extent;
  for (int64_t point = 0; point < PointsIn(gemm->looped); ++point) {
    for (int64_t matrix = 0; matrix < matrices; matrix += most.matrices) {
      for (int64_t row = 0; row < product.rows; row += most.rows) {
        for (int64_t column = 0; column < product.columns; column += most.columns) {
          const Piece piece{std::min(most.matrices, matrices - matrix),
                            std::min(most.rows, product.rows - row),
                            std::min(most.columns, product.columns - column)};
          ARRAYD_RETURN_IF_ERROR(
              pace(kPointCost * piece.matrices * PointsPerMatrix(piece, product.depth)));
          const cublas::Status status =
              gemm->Enqueue(*LibraryFor(context_), handle_, piece,
                            CornersOf(product, *gemm, point, {matrix, row, column}));
          if (status == cublas::Status::kInvalidValue) {
            return model::Error(model::ErrorKind::kInternal,
                                "cuBLAS refused the arguments of a matrix product");
          }
          // It lacks memory or a kernel. If the GPU has failed, the caller's next launch says so.
          if (status != cublas::Status::kSuccess) return false;
        }
      }
    }
  }
  return true;
}

}  // namespace arrayd::kernels::cuda
