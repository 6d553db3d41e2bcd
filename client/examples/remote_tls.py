"""Fits a line on another machine's daemon. Usage: remote_tls.py HOST:PORT AUTHORITY TOKEN_FILE

The daemon runs with --tls-cert, --tls-key and --token-file. AUTHORITY is the PEM file of the
authority that signed its certificate, and TOKEN_FILE holds this client's token.
"""

import sys

import numpy as np

import arrayd as xp

if len(sys.argv) != 4:
    sys.exit(__doc__)
address, authority, token_file = sys.argv[1:]

try:
    session = xp.connect(address, tls_ca=authority, token_file=token_file)
except (ConnectionError, PermissionError) as error:
    sys.exit(str(error))
print(f"connected as {session.tenant}")

times = np.linspace(0, 1, 100_000)
readings = 3 * times + 2 + np.random.default_rng(0).normal(0, 0.01, times.size)

# The data crosses the network once, and only two numbers come back.
x, y = session.asarray(times), session.asarray(readings)
slope = ((x - x.mean()) * (y - y.mean())).mean() / x.var()
intercept = y.mean() - slope * x.mean()
print(f"y = {slope:.2f} x + {intercept:.2f}")
