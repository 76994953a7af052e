"""Draws regret against trials for krige and the recorded peers: python plot.py narrow ../docs/regret.png"""

import sys
import warnings
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from quality import SUITES, load, regret_curve, run_once

COLUMNS = 4


def main(name: str, picture: str) -> None:
    warnings.simplefilter("ignore")
    suite = SUITES[name]
    cases = [(problem, seed) for problem in suite.problems for seed in range(suite.seeds)]
    recorded = {path.stem: load(path) for path in sorted((Path(__file__).parent / "records" / name).glob("*.jsonl"))}
    optimisers = {peer: runs for peer, runs in recorded.items() if all(case in runs for case in cases)}
    optimisers["krige"] = {case: run_once("krige", suite, *case) for case in cases}
    rows = -(-len(suite.problems) // COLUMNS)
    figure, panels = plt.subplots(rows, COLUMNS, figsize=(12, 2.3 * rows + 0.5), sharex=True, layout="constrained")
    for problem, panel in zip(suite.problems, panels.flat):
        for optimiser, runs in optimisers.items():
            regrets = np.array([regret_curve(runs[problem, seed], suite.budget) for seed in range(suite.seeds)])
            floor = regrets[regrets > 0].min() / 2  # a solved run has no logarithm
            curve = np.exp(np.log(np.maximum(regrets, floor)).mean(axis=0))[suite.workers - 1 :]
            trials = np.arange(suite.workers, suite.budget + 1)
            is_ours = optimiser == "krige"
            panel.semilogy(trials, curve, label=optimiser, color="black" if is_ours else None, linewidth=1 + is_ours)
        is_known = optimisers["krige"][problem, 0]["optimum"] is not None
        panel.set_title(problem if is_known else f"{problem} (loss)", fontsize=10)
        panel.tick_params(which="both", labelsize=7)
    figure.supxlabel(f"trials finished, {suite.workers} workers", fontsize=10)
    figure.supylabel(f"regret, geometric mean of {suite.seeds} seeds", fontsize=10)
    figure.legend(*panels.flat[0].get_legend_handles_labels(), loc="outside upper center", ncols=len(optimisers))
    figure.savefig(picture, dpi=85)


if __name__ == "__main__":
    main(*sys.argv[1:])
