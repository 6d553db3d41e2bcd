"""The workloads that assign or loop, in JAX's idioms. `jax.jit` takes the others as they are."""

import workloads
from jax import lax


def heat(xp, start):
    def step(_, grid):
        total = (
            grid[1:-1, 1:-1] + grid[:-2, 1:-1] + grid[2:, 1:-1] + grid[1:-1, :-2] + grid[1:-1, 2:]
        )
        return grid.at[1:-1, 1:-1].set(0.2 * total)

    return lax.fori_loop(0, 10, step, start)


def small_steps(xp, position, velocity):
    def step(_, state):
        position, velocity = state
        velocity = velocity - 0.001 * position
        return position + 0.001 * velocity, velocity

    return lax.fori_loop(0, 5000, step, (position, velocity))[0]


def power_iteration(xp, matrix, vector):
    def step(_, vector):
        vector = matrix @ vector
        return vector / xp.sqrt(xp.sum(vector * vector))

    return lax.fori_loop(0, 30, step, vector)


IDIOMS = {getattr(workloads, own.__name__): own for own in (heat, small_steps, power_iteration)}
