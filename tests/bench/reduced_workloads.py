"""Inputs for workloads.py that are small enough for the driver stand-in, and of odd sizes."""

import numpy as np
from workloads import uniform

REDUCED = {
    "chain": uniform(np.float32, *[70_001] * 4),
    "black_scholes": uniform(np.float32, *[50_003] * 3),
    "haversine": uniform(np.float64, *[20_011] * 4),
    "heat": uniform(np.float64, (131, 150)),
    "softmax": uniform(np.float32, (70, 1030)),
    "standardize": uniform(np.float64, (1100, 64)),
    "rms_error": uniform(np.float32, 100_003, 100_003),
    "nearest_centre": uniform(np.float32, (300, 16), (32, 16)),
    "transposed_add": uniform(np.float32, (200, 200), (200, 200)),
    "small_steps": uniform(np.float64, 256, 256),
    "power_iteration": uniform(np.float64, (150, 150), 150),
    "dense_layer": uniform(np.float32, (40, 300), (300, 50), 50),
}
