"""krige and its peers, by name."""

from collections.abc import Callable
from functools import partial

from benchmarks.peers.base import Optimiser
from benchmarks.peers.optuna_like import Optuna, Rustuna
from benchmarks.peers.others import Ax, Cma, Egobox, Hebo, Vizier
from benchmarks.peers.ours import Krige
from benchmarks.problems.job import Job

Maker = Callable[[Job, int, int], Optimiser]  # from the job, the seed and the number of workers

OPTIMISERS: dict[str, Maker] = {
    "krige": Krige,
    "krige-thompson": partial(Krige, strategy="thompson"),
    "krige-ei": partial(Krige, strategy="ei"),
    **{f"krige-{lie}": partial(Krige, strategy="ei", lie=lie) for lie in ("best", "mean", "worst")},
    "krige-median": partial(Krige, rule="median"),
    "krige-unstopped": partial(Krige, rule=None),
    "krige-asha": partial(Krige, rule="asha"),
    "krige-cost-blind": partial(Krige, weighs_cost=False),
    "krige-winners": partial(Krige, winners=True),
    "krige-optuna": partial(Optuna, sampler="KrigeSampler"),
    "random": partial(Optuna, sampler="RandomSampler"),
    "optuna-tpe": partial(Optuna, sampler="TPESampler"),
    "optuna-tpe-median": partial(Optuna, sampler="TPESampler", pruner="median"),
    "optuna-tpe-winners": partial(Optuna, sampler="TPESampler", winners=True),
    "optuna-gp": partial(Optuna, sampler="GPSampler"),
    "optuna-gp-median": partial(Optuna, sampler="GPSampler", pruner="median"),
    "optuna-gp-winners": partial(Optuna, sampler="GPSampler", winners=True),
    "gp-penalised": partial(Optuna, sampler="GPSampler", penalise=True),
    "rustuna-tpe": Rustuna,
    "ax": Ax,
    "hebo": Hebo,
    "vizier": Vizier,
    "cma-es": Cma,
    "egobox": Egobox,
}
