"""Fits a logistic regression by gradient descent. Usage: logistic_regression.py [ROWS [STEPS]]"""

import sys

import arrayd as np

n = int(sys.argv[1]) if len(sys.argv) > 1 else 100_000
steps = int(sys.argv[2]) if len(sys.argv) > 2 else 300


def sigmoid(z: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-z))


rng = np.random.default_rng(2)
true_weights = np.array([0.5, 2.0, -1.0, 0.0, 1.5])
measured = rng.normal(loc=10, scale=3, size=(n, 4))
features = np.hstack([np.ones((n, 1)), (measured - measured.mean(axis=0)) / measured.std(axis=0)])
labels = (rng.uniform(size=n) < sigmoid(features @ true_weights)).astype(np.float64)

split = n * 4 // 5
x_train, y_train, x_test, y_test = (
    features[:split],
    labels[:split],
    features[split:],
    labels[split:],
)

weights = np.zeros(features.shape[1])
for _ in range(steps):
    errors = sigmoid(x_train @ weights) - y_train
    weights -= x_train.T @ errors / len(y_train)

p = np.clip(sigmoid(x_test @ weights), 1e-12, 1 - 1e-12)
loss = -np.mean(y_test * np.log(p) + (1 - y_test) * np.log1p(-p))
accuracy = np.mean((p > 0.5) == y_test)
print("weights:", np.round(weights, 2))
print(f"held-out loss {loss:.4f}, accuracy {accuracy:.1%}")
