#pragma once

// Elementwise programs. A thread loads kUnroll packets before it uses any, so that enough bytes are
// on their way to keep memory busy.
namespace arrayd::kernels::cuda {

extern "C" __global__ void __launch_bounds__(kBlockThreads, 1)
    Kernel(const MapWork work, const Bindings bindings) {
  constexpr Count kStep = kBlockThreads * kWidth;
  const Count end = work.end;
#pragma unroll 1
  for (Count first = Count(work.first) + blockIdx.x * (kUnroll * kStep) + threadIdx.x * kWidth;
       first < end; first += gridDim.x * (kUnroll * kStep)) {
    Place places[kUnroll];
    Count live[kUnroll];
    Inputs inputs[kUnroll] = {};
#pragma unroll
    for (int u = 0; u < kUnroll; ++u) {
      places[u] = LocateOuter(bindings, first + u * kStep);
      live[u] = Count(work.row_length) - places[u].indices[kPacketAxis];
      if (first + u * kStep < end) Load(bindings, places[u], live[u], inputs[u]);
    }
#pragma unroll
    for (int u = 0; u < kUnroll; ++u) {
      if (first + u * kStep < end) {
        Outputs outputs;
#pragma unroll
        for (int lane = 0; lane < kWidth; ++lane) Evaluate(bindings, inputs[u], lane, outputs);
        Store(bindings, places[u], live[u], outputs);
      }
    }
  }
}

}  // namespace arrayd::kernels::cuda
