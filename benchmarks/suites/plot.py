"""Draws regret against trials for krige and the recorded peers.

python -m benchmarks.suites.plot real docs/regret.png --tables DIR
"""

import argparse
import warnings
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from benchmarks.harness.runs import RECORDS, load_all
from benchmarks.harness.scoring import regret_curve
from benchmarks.peers.ours import Krige
from benchmarks.suites import all_suites

COLUMNS = 4


def main(name: str, picture: Path, tables: Path) -> None:
    warnings.simplefilter("ignore")
    suite = all_suites(tables)[name]
    recorded = load_all(RECORDS / name)
    optimisers = {peer: runs for peer, runs in recorded.items() if all(case in runs for case in suite.cases())}
    optimisers["krige"] = suite.run_all(Krige)
    rows = -(-len(suite.jobs) // COLUMNS)
    figure, panels = plt.subplots(rows, COLUMNS, figsize=(12, 2.3 * rows + 0.5), sharex=True, layout="constrained")
    for problem, panel in zip(suite.jobs, panels.flat):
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
    for unused in panels.flat[len(suite.jobs) :]:
        unused.set_axis_off()
    figure.supxlabel(f"trials finished, {suite.workers} workers", fontsize=10)
    figure.supylabel(f"regret, geometric mean of {suite.seeds} seeds", fontsize=10)
    figure.legend(*panels.flat[0].get_legend_handles_labels(), loc="outside upper center", ncols=len(optimisers))
    figure.savefig(picture, dpi=85)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=all_suites(Path()))
    parser.add_argument("picture", type=Path)
    parser.add_argument("--tables", type=Path, default=Path())
    main(**vars(parser.parse_args()))
