"""COCO's BBOB functions, textbook functions, and variations of them."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from benchmarks.problems.job import Problem
from benchmarks.problems.space import Params, box, choice, integer, random_points, real, vector


def bbob(function: int, dim: int, seed: int, idle: int = 0) -> Problem:
    """One instance per seed, so the optimum moves; `idle` more parameters have no effect."""
    import cocoex

    f = cocoex.BareProblem("bbob", function, dim, seed + 1)
    active = np.random.default_rng(seed).permutation(dim + idle)[:dim]
    return Problem(box(dim + idle, -5, 5), lambda p: float(f(vector(p)[active])), f.best_value())


def bbob_mixed(function: int, dim: int, seed: int) -> Problem:
    """A third each of floats, integers and shuffled five-way choices; the optimum is on the grid."""
    import cocoex

    f = cocoex.BareProblem("bbob", function, dim, seed + 1)
    best, rng = np.array(f.best_parameter()), np.random.default_rng(seed)
    space, levels = box(dim, -5, 5), {}
    for i, name in enumerate(space):
        if i % 3 == 0:
            continue
        keys = list(range(11)) if i % 3 == 1 else [str(k) for k in rng.permutation(list("abcde"))]
        grid = np.linspace(-4, 4, len(keys))
        grid += best[i] - grid[np.abs(grid - best[i]).argmin()]
        levels[name] = dict(zip(keys, grid))
        space[name] = integer(0, 10) if i % 3 == 1 else choice(*"abcde")

    def evaluate(p: Params) -> float:
        return float(f(vector({k: levels[k][v] if k in levels else v for k, v in p.items()})))

    return Problem(space, evaluate, f.best_value())


def hartmann6(seed: int, noise: float = 0.0) -> Problem:
    weight = np.array([1.0, 1.2, 3.0, 3.2])
    scale = np.array([[10, 3, 17, 3.5, 1.7, 8], [0.05, 10, 17, 0.1, 8, 14],
                      [3, 3.5, 1.7, 10, 17, 8], [17, 8, 0.05, 10, 0.1, 14]])  # fmt: skip
    centre = 1e-4 * np.array([[1312, 1696, 5569, 124, 8283, 5886], [2329, 4135, 8307, 3736, 1004, 9991],
                              [2348, 1451, 3522, 2883, 3047, 6650], [4047, 8828, 8732, 5743, 1091, 381]])  # fmt: skip
    order = np.random.default_rng(seed).permutation(6)

    def evaluate(p: Params) -> float:
        return float(-weight @ np.exp(-(scale * (vector(p)[order] - centre) ** 2).sum(axis=1)))

    return Problem(box(6, 0, 1), evaluate, -3.322368, noise)


def near_walls(function: int, dim: int, seed: int) -> Problem:
    """Each bound is moved so that the optimum lies on it or within a tenth of it."""
    import cocoex

    best = cocoex.BareProblem("bbob", function, dim, seed + 1).best_parameter()
    problem, rng = bbob(function, dim, seed), np.random.default_rng(seed)
    names = np.array(list(problem.space))[np.random.default_rng(seed).permutation(dim)]
    space = {}
    for name, x in zip(names, best):
        gap = max(rng.uniform(-0.2, 0.6), 0.0)
        space[str(name)] = real(x - gap, x - gap + 6) if x < 0 else real(x + gap - 6, x + gap)
    return replace(problem, space=space)


def noisy(make: Callable[[int], Problem], share: float, seed: int) -> Problem:
    """Noise of `share` times the regret that a random point beats one time in ten."""
    problem = make(seed)
    values = [problem.evaluate(point) for point in random_points(problem.space, 200)]
    return replace(problem, noise=share * (float(np.quantile(values, 0.1)) - (problem.optimum or 0.0)))


def switches(count: int, levels: int, seed: int) -> Problem:
    """Choices alone, like compiler flags: a few matter much, and neighbours in a ring interact."""
    rng = np.random.default_rng(seed)
    weights = rng.lognormal(0, 1, count)
    pairs = weights[:, None, None] * (
        rng.normal(size=(count, levels, 1)) + 0.5 * rng.normal(size=(count, levels, levels))
    )
    cheapest = pairs[0]
    for link in pairs[1:]:
        cheapest = (cheapest[:, :, None] + link[None]).min(axis=1)

    def evaluate(p: Params) -> float:
        picks = np.array([int(value) for _, value in sorted(p.items())])
        return float(pairs[np.arange(count), picks, np.roll(picks, -1)].sum())

    space = {f"c{i:03}": choice(*map(str, range(levels))) for i in range(count)}
    return Problem(space, evaluate, float(cheapest.diagonal().min()))


def summed(part: Callable[[int], Problem], dim: int, seed: int) -> Problem:
    """Copies of a problem side by side, on shuffled parameters."""
    size = len(part(0).space)
    parts = [part(100 * seed + copy) for copy in range(dim // size)]
    groups = np.random.default_rng(seed).permutation(dim).reshape(-1, size)

    def evaluate(params: dict) -> float:
        units = vector(params)
        return sum(it.evaluate(stretched(it, units[group])) for it, group in zip(parts, groups))

    return Problem(box(dim, 0, 1), evaluate, sum(it.optimum or 0.0 for it in parts))


def stretched(problem: Problem, units: np.ndarray) -> dict[str, float]:
    return {name: it["low"] + unit * (it["high"] - it["low"]) for (name, it), unit in zip(problem.space.items(), units)}


def branin(_: int) -> Problem:
    def evaluate(params: dict) -> float:
        x, y = 15 * vector(params) - [5, 0]
        return float((y - 5.1 / (4 * np.pi**2) * x**2 + 5 / np.pi * x - 6) ** 2 + (10 - 1.25 / np.pi) * np.cos(x) + 10)

    return Problem(box(2, 0, 1), evaluate, 0.397887)


def styblinski_tang(seed: int) -> Problem:
    """Two wells, shifted and mirrored by the seed."""
    rng = np.random.default_rng(seed)
    shift, side = rng.uniform(-1, 1), rng.choice([-1, 1])

    def evaluate(params: dict) -> float:
        x = side * (8 * vector(params)[0] - 4) + shift
        return float(0.5 * (x**4 - 16 * x**2 + 5 * x))

    return Problem(box(1, 0, 1), evaluate, -39.1661657)


def wells(dim: int, seed: int) -> Problem:
    """Three Gaussian wells, of which one is deepest."""
    centres = np.random.default_rng(seed).uniform(0.1, 0.9, (3, dim))

    def evaluate(params: dict) -> float:
        return -float(np.max([1, 0.5, 0.5] * np.exp(-np.sum((vector(params) - centres) ** 2, axis=1) / (0.05 * dim))))

    return Problem(box(dim, 0, 1), evaluate, -1.0)


def interior(function: int, dim: int, seed: int) -> Problem:
    """The box is widened until the optimum lies in the middle half of every range."""
    problem = bbob(function, dim, seed)
    return Problem(box(dim, -8, 8), problem.evaluate, problem.optimum)


def seasons(seed: int) -> Problem:
    """Waves on a slope in each of two parameters; the best trough is the last."""
    rng = np.random.default_rng(seed)
    periods, phases = rng.uniform(0.05, 0.1, 2), rng.random(2)

    def along(x: np.ndarray) -> np.ndarray:
        return np.sin(2 * np.pi * (x / periods + phases)) + x

    least = along(np.linspace(0, 1, 200_001)[:, None]).min(axis=0).sum()
    return Problem(box(2, 0, 1), lambda params: float(along(vector(params)).sum()), float(least))
