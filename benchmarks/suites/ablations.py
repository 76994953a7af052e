"""What is each part of search worth? Switches one off at a time, and prints the share of extra trials that costs.

python -m benchmarks.suites.ablations real --tables DIR --seeds 48
python -m benchmarks.suites.ablations pool --seeds 2 --parts "the bowl" "gradient steps"
"""

import argparse
import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness.runs import Runs, Suite
from benchmarks.harness.scoring import log_regrets, paired
from benchmarks.peers.ours import Tuned
from benchmarks.suites import all_suites

# Arguments of `Tuned`.
PARTS: dict[str, dict[str, Any]] = {
    "the narrow first wave": {"tuning": {"first_wave_width": 1}},
    "the one-parameter terms": {"tuning": {}, "kernel": "matern52"},
    "pooled lengthscales": {"tuning": {"lengthscale_scatter": 10}},
    "the bowl": {"tuning": {"bowl": 0}},
    "a fitted bowl": {"tuning": {"bowl_spread": 0}},
    "ranks for the worse half": {"tuning": {"rank_reach": 0}},
    "noise that grows": {"tuning": {"noise_growth": 0}},
    "the early stop of the fit": {"tuning": {"fit_tolerance": 0.05}},
    "inflation": {"tuning": {"inflation": 1, "early_inflation": 0}},
    "gradient steps": {"tuning": {"steps": 0}},
    "candidates from anywhere": {"tuning": {"uniform_share": 0}},
    "expected improvement": {"tuning": {}, "strategy": "thompson"},
    "latest and far members": {"tuning": {"latest_share": 0, "far_share": 0}},
    "a finer prior for many": {"tuning": {"many_results": 10**9}},
    "second chances": {"tuning": {"second_chance_wait": 0}},
    "stopping": {"tuning": {}, "rule": None},
    "the model's verdicts": {"tuning": {}, "rule": "asha"},
    "earlier values of a curve": {"tuning": {"marks": 0}},
    "bolder search": {"tuning": {"curve_inflation": 1.2, "curve_bowl": 0.6}},
    "settling stopped trials": {"tuning": {"settled": 0}},
    "the weight of cost": {"tuning": {"cost_weight": 0}},
}


def extra_trials(without: Runs, default: Runs, suite: Suite) -> tuple[float, float]:
    """The rise in mean log regret after the first quarter of a run, over that curve's slope against log trials; and
    its standard error. It is far steadier than a trial saving, which rests on one level."""
    late = slice(suite.budget // 4, None)
    log_trials = np.log(np.arange(1, suite.budget + 1))[late]
    problems = [
        np.array([log_regrets(pair, suite.budget)[:, late] for pair in pairs])
        for pairs in paired(without, default).values()
    ]
    slopes = np.array([-np.polyfit(log_trials, curves.mean(axis=(0, 1)), 1)[0] for curves in problems])
    slopes = np.maximum(slopes, np.median(slopes) / 2)  # so that a flat curve cannot decide
    costs = np.concatenate([(it[:, 0] - it[:, 1]).mean(axis=1) / slope for it, slope in zip(problems, slopes)])
    return float(costs.mean()), float(costs.std() / len(costs) ** 0.5)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("suite", choices=all_suites(Path()))
    parser.add_argument("--tables", type=Path, default=Path())
    parser.add_argument("--seeds", type=int)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    suite = all_suites(args.tables)[args.suite]
    suite = replace(suite, seeds=args.seeds or suite.seeds)
    default = suite.run_all(partial(Tuned, tuning={}))
    for part in args.parts:
        cost, error = extra_trials(suite.run_all(partial(Tuned, **PARTS[part])), default, suite)
        print(f"{part:28}{cost:+6.0%} ±{error:3.0%}", flush=True)


if __name__ == "__main__":
    main()
