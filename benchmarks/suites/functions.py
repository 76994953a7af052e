"""The suites of mostly synthetic functions that check search, and the pool on which it is tuned."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

from benchmarks.harness.runs import Suite
from benchmarks.problems.job import Job, Problem, plain
from benchmarks.problems.models import boosting, forest, kernel_machine, mlp, svr
from benchmarks.problems.packaged import table
from benchmarks.problems.synthetic import bbob, bbob_mixed, hartmann6, near_walls, noisy, switches

Maker = Callable[[int], Problem]

FIRST_INSTANCE = 100  # of the pool; the checks' seeds are the first few BBOB instances


def as_jobs(problems: Mapping[str, Maker]) -> dict[str, Callable[[int], Job]]:
    return {name: partial(lambda make, seed: plain(make(seed)), make) for name, make in problems.items()}


FUNCTIONS = {
    "narrow": Suite(workers=8, budget=96, seeds=4, jobs=as_jobs({
        "ellipsoid-5": partial(bbob, 2, 5),
        "sector-10": partial(bbob, 6, 10),
        "rosenbrock-10": partial(bbob, 8, 10),
        "powers-20": partial(bbob, 14, 20),
        "rastrigin-5": partial(bbob, 15, 5),
        "gallagher-3": partial(bbob, 21, 3),
        "ridge-4-in-24": partial(bbob, 13, 4, idle=20),
        "hartmann-6": hartmann6,
        "hartmann-6-noisy": partial(hartmann6, noise=0.15),
        "mixed-sphere-12": partial(bbob_mixed, 1, 12),
        "mixed-schaffers-6": partial(bbob_mixed, 17, 6),
        "mlp-digits": partial(mlp, "digits"),
        "boosting-cancer": partial(boosting, "breast_cancer"),
        "boosting-diabetes": partial(boosting, "diabetes"),
        "hpolib-protein": partial(table, "HPOLib", "protein_structure"),
        "nas-cifar100": partial(table, "NASBench201", "cifar100"),
    })),
    "wide": Suite(workers=64, budget=640, seeds=3, jobs=as_jobs({
        "rosenbrock-20": partial(bbob, 8, 20),
        "rastrigin-10": partial(bbob, 15, 10),
        "mixed-schaffers-12": partial(bbob_mixed, 17, 12),
        "boosting-cancer": partial(boosting, "breast_cancer"),
        "powers-40": partial(bbob, 14, 40),
        "gallagher-10": partial(bbob, 21, 10),
    })),
    "vast": Suite(workers=256, budget=10240, seeds=2, jobs=as_jobs({
        "rosenbrock-40": partial(bbob, 8, 40),
        "rastrigin-20": partial(bbob, 15, 20),
        "ridge-20-in-100": partial(bbob, 13, 20, idle=80),
        "mixed-schaffers-24": partial(bbob_mixed, 17, 24),
    })),
}  # fmt: skip
FUNCTIONS["single"] = replace(FUNCTIONS["narrow"], workers=1)


def shifted(make: Maker) -> Maker:
    return lambda seed: make(FIRST_INSTANCE + seed)


def synthetic(dims: tuple[int, ...]) -> dict[str, Maker]:
    """All 24 BBOB functions, each in two of `dims`, and some again with walls, noise, choices and idle parameters."""

    def dim(turn: int) -> int:
        return dims[turn % len(dims)]

    makers: dict[str, Maker] = {}
    for f in range(1, 25):
        makers |= {f"bbob/f{f}-{d}": partial(bbob, f, d) for d in (dim(f), dim(f + 2))}
    for turn, f in enumerate((1, 2, 7, 10, 13, 17, 18, 21)):
        d = dim(turn)
        makers[f"walls/f{f}-{d}"] = partial(near_walls, f, d)
        makers[f"noisy/f{f}-{dim(turn % 3)}"] = partial(noisy, partial(bbob, f, dim(turn % 3)), 0.1)
    for turn, f in enumerate((2, 3, 7, 8, 14, 15, 18, 21)):
        makers[f"mixed/f{f}-{dim(turn + 1) + 1}"] = partial(bbob_mixed, f, dim(turn + 1) + 1)
    for f in (1, 8, 14, 17):
        makers[f"idle/f{f}-{dim(1)}"] = partial(bbob, f, dim(1), idle=5 * dim(1))
    for d in sorted(set(dims)):
        makers[f"choices/{3 * d}x2"] = partial(switches, 3 * d, 2)
        makers[f"choices/{d + 2}x5"] = partial(switches, d + 2, 5)
    makers.pop("choices/9x2", None)  # 96 trials would cover a fifth of it
    return {name: shifted(make) for name, make in makers.items()}


TABLES = {
    "HPOLib": ("naval_propulsion", "parkinsons_telemonitoring", "slice_localization"),
    "HPOBench": ("australian", "blood_transfusion", "car", "credit_g", "kc1", "phoneme", "segment", "vehicle"),
    "NASBench201": ("cifar10", "imagenet"),
}
TABULAR: dict[str, Maker] = {
    f"table/{name}": partial(table, family, name) for family, names in TABLES.items() for name in names
}
MODELS: dict[str, Maker] = {
    "model/mlp-wine": shifted(partial(mlp, "wine")),
    "model/mlp-diabetes": shifted(partial(mlp, "diabetes")),
    "model/boosting-wine": shifted(partial(boosting, "wine")),
    "model/forest-cancer": shifted(partial(forest, "breast_cancer")),
    "model/forest-diabetes": shifted(partial(forest, "diabetes")),
    "model/nystroem-cancer": shifted(partial(kernel_machine, "breast_cancer")),
    "model/nystroem-diabetes": shifted(partial(kernel_machine, "diabetes")),
    "model/svr-diabetes": shifted(svr),
}
LARGER = as_jobs(dict(list(synthetic((10, 10, 20, 30)).items())[::3]))
POOLS = {
    "pool": Suite(workers=8, budget=96, seeds=8, jobs=as_jobs(MODELS | TABULAR | synthetic((3, 5, 10, 20)))),
    "pool-wide": Suite(workers=64, budget=640, seeds=2, jobs=LARGER),
    "pool-vast": Suite(workers=256, budget=2048, seeds=1, jobs=LARGER),
}
