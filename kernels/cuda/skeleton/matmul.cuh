#pragma once

// Matrix products with any strides. The generated source defines Element, and Sum, in which
// products are made and added.
namespace arrayd::kernels::cuda {

constexpr int kThreadsPerSide = 16;
constexpr int kPerThread = kProductSide / kThreadsPerSide;
static_assert(kThreadsPerSide * kThreadsPerSide == kBlockThreads);

// The padding spreads a column over the banks.
using Panel = Sum[kPanelDepth][kProductSide + 1];

// Neighbouring threads read along whichever axis is closer in memory.
ARRAYD_HD void LoadPanel(const Factor& factor, Field corner, UInt32 side, UInt32 depth,
                         Panel& panel) {
#pragma unroll
  for (int first = 0; first < kPanelDepth * kProductSide; first += kBlockThreads) {
    const UInt32 at = first + threadIdx.x;
    const UInt32 k = factor.depth_is_inner != 0 ? at % kPanelDepth : at / kProductSide;
    const UInt32 i = factor.depth_is_inner != 0 ? at / kPanelDepth : at % kProductSide;
    if (k >= depth) continue;
    const Field address = corner + i * factor.side_stride + k * factor.depth_stride;
    panel[k][i] = i < side ? Cast<Sum>(Read(At<Element>(address))) : Sum{};
  }
}

extern "C" __global__ void __launch_bounds__(kBlockThreads, 1) Kernel(const MatmulWork work) {
  __shared__ Panel a;
  __shared__ Panel b;
  const UInt32 x = threadIdx.x % kThreadsPerSide;
  const UInt32 y = threadIdx.x / kThreadsPerSide;

#pragma unroll 1
  for (Field task = work.tasks.first + blockIdx.x; task < work.tasks.end; task += gridDim.x) {
    Field matrix = task;
    const Field left = TakeRemainder(matrix, work.b.squares) * kProductSide;
    const Field top = TakeRemainder(matrix, work.a.squares) * kProductSide;
    const Offsets offsets = Locate(work.batch, matrix);
    const Field a_corner = work.a.data + offsets.of[0] + top * work.a.side_stride;
    const Field b_corner = work.b.data + offsets.of[1] + left * work.b.side_stride;
    const UInt32 rows = Least(work.a.side - top, kProductSide);
    const UInt32 columns = Least(work.b.side - left, kProductSide);
    const bool has_results = y < rows && x < columns;

    Sum sums[kPerThread][kPerThread] = {};
#pragma unroll 1
    for (Field first = work.start; first < work.stop; first += kPanelDepth) {
      const UInt32 depth = Least(work.stop - first, kPanelDepth);
      LoadPanel(work.a, a_corner + first * work.a.depth_stride, rows, depth, a);
      LoadPanel(work.b, b_corner + first * work.b.depth_stride, columns, depth, b);
      __syncthreads();
#pragma unroll 1
      for (UInt32 k = 0; has_results && k < depth; ++k) {
#pragma unroll
        for (int i = 0; i < kPerThread; ++i) {
#pragma unroll
          for (int j = 0; j < kPerThread; ++j) {
            const Sum product =
                Multiply::Apply(a[k][y + i * kThreadsPerSide], b[k][x + j * kThreadsPerSide]);
            sums[i][j] = Add::Apply(sums[i][j], product);
          }
        }
      }
      __syncthreads();
    }

    Sum* partials =
        At<Sum>(work.partials) + (task - work.tasks.first) * (kProductSide * kProductSide);
    Element* c = At<Element>(work.c + offsets.of[2]) + top * work.b.side + left;
#pragma unroll
    for (int i = 0; i < kPerThread; ++i) {
#pragma unroll
      for (int j = 0; j < kPerThread; ++j) {
        const UInt32 row = y + i * kThreadsPerSide;
        const UInt32 column = x + j * kThreadsPerSide;
        if (row >= rows || column >= columns) continue;
        Sum* partial = partials + row * kProductSide + column;
        const Sum sum = work.start == 0 ? sums[i][j] : Add::Apply(*partial, sums[i][j]);
        if (work.stop == work.depth) {
          c[row * work.b.side + column] = Cast<Element>(sum);
        } else {
          *partial = sum;
        }
      }
    }
  }
}

}  // namespace arrayd::kernels::cuda
