"""Correlates the columns of a table on several machines. Usage: dask_cluster.py SCHEDULER [ROWS]

Each Dask worker uses the daemon that its own $ARRAYD_ADDRESS names. This program and the scheduler
need none.
"""

import sys

import dask.array as da
from distributed import Client

import arrayd

if len(sys.argv) not in (2, 3):
    sys.exit(__doc__)
rows = int(sys.argv[2]) if len(sys.argv) > 2 else 1_000_000

with Client(sys.argv[1]):
    # Each worker makes its chunks on its host, as it would read them from files, and uploads them.
    noise = da.random.default_rng(0).normal(size=(rows, 4), chunks=(rows // 8, 4))
    x = noise.map_blocks(arrayd.asarray, dtype=noise.dtype).cumsum(axis=1)

    z = (x - x.mean(axis=0)) / x.std(axis=0)
    correlation = (z.T @ z / rows).compute()

print(correlation.get().round(2))
