"""Two processes share one table on the device. Usage: shared_table.py publish | query | remove

Each command is a process of its own, and $ARRAYD_ADDRESS names the daemon that they share.
"""

import sys

import arrayd as xp

NAME = "examples/embeddings"

match sys.argv[1:]:
    case ["publish"]:
        table = xp.random.default_rng(0).standard_normal((10_000, 64), dtype=xp.float32)
        table /= xp.sqrt((table * table).sum(axis=1, keepdims=True))
        table.publish(NAME)  # The table now outlives this process.
        print(f"published {table.shape[0]} rows")
    case ["query"]:
        table = xp.attach(NAME, read_only=True)  # The same memory: nothing is copied.
        similarity = table @ table[42]
        print("nearest to row 42:", xp.argsort(-similarity)[:3].tolist())
        print("bytes uploaded:", xp.stats()["bytes_uploaded"])
    case ["remove"]:
        xp.unpublish(NAME)
    case _:
        sys.exit(__doc__)
