"""Inputs for workloads.py in other dtypes and ranks, and of odd sizes."""

import numpy as np
from workloads import uniform

VARIANTS = {
    "chain": uniform(np.float64, *[(127, 255, 257)] * 4),
    "black_scholes": uniform(np.float64, *[(1499, 2003)] * 3),
    "haversine": uniform(np.float32, *[5_000_011] * 4),
    "heat": uniform(np.float32, (2501, 1999)),
    "softmax": uniform(np.float64, (61, 1001, 131)),
    "standardize": uniform(np.float32, (30_011, 389)),
    "rms_error": uniform(np.float64, *[(3001, 4001)] * 2),
    "nearest_centre": uniform(np.float64, (50_021, 3), (41, 3)),
    "transposed_add": uniform(np.float64, (199, 203, 211), (211, 203, 199)),
    "small_steps": uniform(np.float32, (10, 33), (10, 33)),
    "power_iteration": uniform(np.float32, (3001, 3001), 3001),
    "dense_layer": uniform(np.float64, (701, 1531), (1531, 833), 833),
}
