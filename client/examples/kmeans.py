"""Clusters points with Lloyd's algorithm. Usage: kmeans.py [POINTS]"""

import sys

import arrayd as np

n = int(sys.argv[1]) if len(sys.argv) > 1 else 200_000
k, dimensions = 5, 3

rng = np.random.default_rng(1)
true_centres = rng.uniform(-10, 10, (k, dimensions))
points = true_centres[rng.integers(0, k, n)] + rng.normal(size=(n, dimensions))

# Each first centre is the point farthest from those before it.
centres = points[:1]
while len(centres) < k:
    distances = np.sum((points[:, np.newaxis] - centres) ** 2, axis=2)
    centres = np.vstack([centres, points[np.argmax(distances.min(axis=1))]])

iterations = 0
while iterations < 100:
    iterations += 1
    distances = np.sum((points[:, np.newaxis] - centres) ** 2, axis=2)
    labels = np.argmin(distances, axis=1)
    sizes = np.bincount(labels, minlength=k)
    totals = [np.bincount(labels, weights=column, minlength=k) for column in points.T]
    previous, centres = centres, np.stack(totals, axis=1) / sizes[:, np.newaxis]
    if np.allclose(centres, previous):
        break

order = np.argsort(centres[:, 0])
print(f"{iterations} iterations, mean squared distance {distances.min(axis=1).mean():.4f}")
print("sizes:", sizes[order])
print(np.round(centres[order], 2))
