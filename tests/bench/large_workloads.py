"""The inputs of workloads.py at 16 times their size."""

import numpy as np
from workloads import MI, uniform

SIXTEENFOLD = {
    "chain": uniform(np.float32, *[256 * MI] * 4),
    "black_scholes": uniform(np.float32, *[128 * MI] * 3),
    "haversine": uniform(np.float64, *[64 * MI] * 4),
    "heat": uniform(np.float64, (8192, 8192)),
    "softmax": uniform(np.float32, (16384, 16384)),
    "standardize": uniform(np.float64, (2 * MI, 64)),
    "rms_error": uniform(np.float32, 512 * MI, 512 * MI),
    "nearest_centre": uniform(np.float32, (MI, 16), (32, 16)),
    "transposed_add": uniform(np.float32, (16384, 16384), (16384, 16384)),
    "small_steps": uniform(np.float64, 4096, 4096),
    "power_iteration": uniform(np.float64, (8192, 8192), 8192),
    "dense_layer": uniform(np.float32, (4096, 2048), (2048, 4096), 4096),
}
