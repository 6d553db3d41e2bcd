"""The workloads that assign or loop, in `torch.compile`'s idioms. It takes the others as they are.

It unrolls every loop, so a long one is compiled in parts and repeated from Python.
"""

import functools

import torch
import workloads

# With 50, PyTorch 2.13 had not compiled it after a minute.
STEPS_COMPILED = 10

# With the whole graph required, it cannot leave a part to run eagerly.
compiled = functools.partial(torch.compile, fullgraph=True, dynamic=False)


@compiled
def heat_step(grid):
    total = grid[1:-1, 1:-1] + grid[:-2, 1:-1] + grid[2:, 1:-1] + grid[1:-1, :-2] + grid[1:-1, 2:]
    result = grid.clone()
    result[1:-1, 1:-1] = 0.2 * total
    return result


def heat(grid):
    for _ in range(10):
        grid = heat_step(grid)
    return grid


@compiled
def some_small_steps(position, velocity):
    for _ in range(STEPS_COMPILED):
        velocity = velocity - 0.001 * position
        position = position + 0.001 * velocity
    return position, velocity


def small_steps(position, velocity):
    for _ in range(5000 // STEPS_COMPILED):
        position, velocity = some_small_steps(position, velocity)
    return position


@compiled
def power_step(matrix, vector):
    vector = matrix @ vector
    return vector / torch.sqrt(torch.sum(vector * vector))


def power_iteration(matrix, vector):
    for _ in range(30):
        vector = power_step(matrix, vector)
    return vector


IDIOMS = {getattr(workloads, own.__name__): own for own in (heat, small_steps, power_iteration)}
