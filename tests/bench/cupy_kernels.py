"""Each of kernel_cases in CUDA C, as CuPy's users write a RawKernel: a thread for each element."""

import importlib
from dataclasses import replace

import libraries
import numpy as np

BLOCK_THREADS = 256

# After its arrays, a kernel gets the result, its size and the last array's. Grids are square.
PREAMBLE = """
#define IN(type) const type* __restrict__
#define KERNEL(type, ...) \\
  extern "C" __global__ void run(__VA_ARGS__, type* __restrict__ out, int count, int length)
#define ELEMENT(i) \\
  const int i = blockIdx.x * blockDim.x + threadIdx.x; \\
  if (i >= count) return
"""

SOURCES = {
    "mandelbrot": """
KERNEL(long long, IN(double) across, IN(double) down) {
  ELEMENT(i);
  const double re = across[i % length], im = down[i / length];
  double x = 0, y = 0;
  int turn = 0;
  for (; turn < 256 && x * x + y * y <= 4.0; ++turn) {
    const double next = x * x - y * y + re;
    y = 2.0 * x * y + im;
    x = next;
  }
  out[i] = turn;
}""",
    "barrier_paths": """
__device__ double draw(unsigned long long& state) {
  state = state * 6364136223846793005ULL + 1442695040888963407ULL;
  return double(state >> 11);
}

KERNEL(double, IN(unsigned long long) seeds) {
  ELEMENT(i);
  unsigned long long state = seeds[i];
  double price = 100.0;
  for (int day = 0; day < 64 && price >= 85.0; ++day) {
    const double radius = sqrt(-2.0 * log((draw(state) + 1.0) * 0x1p-53));
    const double angle = draw(state) * (6.283185307179586 * 0x1p-53);
    price *= exp(0.0002 + 0.03 * radius * cos(angle));
  }
  out[i] = fmax(price - 100.0, 0.0);
}""",
    "newton": """
KERNEL(double, IN(double) slopes, IN(double) goals) {
  ELEMENT(i);
  const double a = slopes[i], b = goals[i];
  double x = b;
  for (int turn = 0; turn < 100; ++turn) {
    const double step = (x * x * x + a * x - b) / (3.0 * x * x + a);
    x -= step;
    if (fabs(step) <= 1e-13 * fabs(x)) break;
  }
  out[i] = x;
}""",
    "interpolate": """
KERNEL(double, IN(double) points, IN(double) knots, IN(double) values) {
  ELEMENT(i);
  const double x = points[i];
  int low = 0, high = length - 1;
  if (x <= knots[low] || x >= knots[high]) {
    out[i] = values[x <= knots[low] ? low : high];
    return;
  }
  while (high - low > 1) {
    const int middle = (low + high) >> 1;
    if (knots[middle] <= x) low = middle; else high = middle;
  }
  const double share = (x - knots[low]) / (knots[high] - knots[low]);
  out[i] = values[low] + share * (values[high] - values[low]);
}""",
    "csr_product": """
KERNEL(double, IN(int) starts, IN(int) stops, IN(int) columns, IN(double) entries,
       IN(double) vector) {
  ELEMENT(i);
  double total = 0;
  for (int k = starts[i]; k < stops[i]; ++k) total += entries[k] * vector[columns[k]];
  out[i] = total;
}""",
    "ray_march": """
__device__ double square(double x) { return x * x; }

KERNEL(double, IN(double) across, IN(double) down) {
  ELEMENT(i);
  const double u = across[i % length], v = down[i / length];
  const double scale = 1.0 / sqrt(u * u + v * v + 2.25);
  const double dx = u * scale, dy = v * scale, dz = 1.5 * scale;
  double travelled = 0;
  for (int turn = 0; turn < 128 && travelled <= 30.0; ++turn) {
    const double x = dx * travelled, y = 1.0 + dy * travelled, z = dz * travelled - 4.0;
    const double ball = sqrt(square(x + 1.0) + square(y - 1.0) + z * z) - 0.9;
    const double around = sqrt(square(x - 1.2) + z * z) - 0.8;
    const double ring = sqrt(around * around + square(y - 0.6)) - 0.25;
    const double distance = fmin(fmin(ball, ring), y);
    if (distance < 1e-4) break;
    travelled += distance;
  }
  out[i] = fmin(travelled, 30.0);
}""",
}


def binder(cupy, options):
    def bind(case):
        name = case.function.__name__
        kernel = cupy.RawKernel(PREAMBLE + SOURCES[name], "run", options=options)
        dtype = np.int64 if name == "mandelbrot" else np.float64
        # Found once, so that a call does no more on the host than it must.
        shapes = []

        def run(*arrays):
            if not shapes:
                spread = arrays[: len(arrays) - len(case.whole)]
                shapes.append(np.broadcast_shapes(*(array.shape for array in spread)))
            out = cupy.empty(shapes[0], dtype)
            arguments = (*arrays, out, np.int32(out.size), np.int32(arrays[-1].size))
            kernel((-(-out.size // BLOCK_THREADS),), (BLOCK_THREADS,), arguments)
            return out

        return run

    return bind


def open_raw_kernels(device, options):
    cupy = importlib.import_module("cupy")
    return replace(libraries.open_cupy(device), bind=binder(cupy, options))


def open_rehearsed_kernels(_, options):
    cupy = importlib.import_module("cupy_stand_in")
    bind = binder(cupy, options)
    return libraries.Library("a stand-in", bind, cupy.asarray, cupy.wait, cupy.asnumpy)
