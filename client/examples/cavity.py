"""Flow in a square cavity under a moving lid, by vorticity and stream function.

Usage: cavity.py [GRID_POINTS [STEPS]]
"""

import sys

import arrayd as np

n = int(sys.argv[1]) if len(sys.argv) > 1 else 65
steps = int(sys.argv[2]) if len(sys.argv) > 2 else 1000
viscosity, lid_speed = 0.01, 1.0

x = np.linspace(0, 1, n)
h = 1 / (n - 1)
dt = min(0.2 * h**2 / viscosity, viscosity / lid_speed**2)


def neighbours(f: np.ndarray) -> np.ndarray:
    return f[1:-1, 2:] + f[1:-1, :-2] + f[2:, 1:-1] + f[:-2, 1:-1]


def d_dx(f: np.ndarray) -> np.ndarray:
    return (f[1:-1, 2:] - f[1:-1, :-2]) / (2 * h)


def d_dy(f: np.ndarray) -> np.ndarray:
    return (f[2:, 1:-1] - f[:-2, 1:-1]) / (2 * h)


psi = np.zeros((n, n))
omega = np.zeros_like(psi)
for _ in range(steps):
    for _ in range(10):  # Jacobi sweeps for laplacian(psi) = -omega.
        psi[1:-1, 1:-1] = (neighbours(psi) + h**2 * omega[1:-1, 1:-1]) / 4

    # No slip at the walls. The lid is the last row.
    omega[0, :] = -2 * psi[1, :] / h**2
    omega[-1, :] = -2 * psi[-2, :] / h**2 - 2 * lid_speed / h
    omega[:, 0] = -2 * psi[:, 1] / h**2
    omega[:, -1] = -2 * psi[:, -2] / h**2

    u, v = d_dy(psi), -d_dx(psi)
    diffusion = viscosity * (neighbours(omega) - 4 * omega[1:-1, 1:-1]) / h**2
    omega[1:-1, 1:-1] += dt * (diffusion - u * d_dx(omega) - v * d_dy(omega))

xs, ys = np.meshgrid(x, x)
eye = np.argmin(psi)
print(f"t = {steps * dt:.2f}: the vortex is at ({xs.flat[eye]:.3f}, {ys.flat[eye]:.3f})")
print(f"stream function {psi.min():.5f}, top speed {np.hypot(u, v).max():.4f}")
