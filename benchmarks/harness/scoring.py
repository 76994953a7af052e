"""Compares two optimisers' runs."""

from collections import defaultdict

import numpy as np

from benchmarks.harness.runs import Run, Runs, Suite

Pairs = list[tuple[Run, Run]]  # ours and theirs, on the same seed

RESAMPLINGS = 200


def final(run: Run) -> float:
    return run["steps"][-1][1]


def regret_curve(run: Run, budget: int) -> np.ndarray:
    """Regret after each trial; the loss itself where the optimum is unknown."""
    trials, values = np.array(run["steps"]).T
    return np.maximum(values - (run["optimum"] or 0.0), 0)[
        np.searchsorted(trials, np.arange(1, budget + 1), "right") - 1
    ]


def log_regrets(pair: tuple[Run, Run], budget: int) -> np.ndarray:
    """A row for each run."""
    regrets = np.array([regret_curve(run, budget) for run in pair])
    floor = (regrets[:, -1].max() or regrets[regrets > 0].min(initial=1)) / 30  # so one seed cannot decide
    return np.log(regrets + floor)


def saving(pairs: Pairs, suite: Suite) -> float:
    """On one problem: their trials over ours to reach the best level that both mean log-regret curves reach."""
    curves = np.mean([log_regrets(pair, suite.budget) for pair in pairs], axis=0)
    level = curves[:, -1].max() + 0.01  # polishing by under 1% earns nothing
    ours, theirs = np.maximum((curves <= level).argmax(axis=1) + 1, suite.workers)  # the first wave is one moment
    return float(theirs / ours)


def regret_ratio(ours: Run, theirs: Run) -> float:
    """Their final regret over ours, clipped so that one easy problem cannot carry a suite."""
    mine, other = (max(final(run) - run["optimum"], 1e-8) for run in (ours, theirs))
    return float(np.clip(other / mine, 1 / 30, 30))


def geomean(values: list[float]) -> float:
    return float(np.exp(np.mean(np.log(values)))) if values else float("nan")


def paired(ours: Runs, theirs: Runs) -> dict[str, Pairs]:
    """By problem, the seeds that both have."""
    pairs = defaultdict(list)
    for case in ours:
        if case in theirs:
            pairs[case[0]].append((ours[case], theirs[case]))
    return pairs


def interval(problems: list[Pairs], suite: Suite) -> np.ndarray:
    """The 5th and 95th percentiles of a suite's saving, when each problem's seeds are drawn again."""
    rng = np.random.default_rng(0)

    def redrawn(pairs: Pairs) -> float:
        return saving([pairs[index] for index in rng.choice(len(pairs), len(pairs))], suite)

    return np.percentile([geomean(list(map(redrawn, problems))) for _ in range(RESAMPLINGS)], [5, 95])


def set_hypervolume_optima(contestants: list[Runs]) -> None:
    """Nobody knows the largest hypervolume, so regret is measured from just beyond the best that anyone reached."""
    for case in contestants[0]:
        runs = [runs[case] for runs in contestants if case in runs]
        best = min(map(final, runs))
        for run in runs:
            run["optimum"] = 1.01 * best


def compare(ours: Runs, theirs: Runs, suite: Suite) -> dict[str, float]:
    """The saving on each problem, and then the totals."""
    problems = paired(ours, theirs)
    savings = {name: saving(pairs, suite) for name, pairs in problems.items()}
    pairs = [pair for each in problems.values() for pair in each]
    low, high = interval(list(problems.values()), suite)
    return {name: savings.get(name, np.nan) for name in suite.jobs} | {
        "TRIAL SAVING": geomean(list(savings.values())),
        "  90% over seeds, from": low,
        "  to": high,
        "regret ratio": geomean([regret_ratio(a, b) for a, b in pairs if a["optimum"] is not None]),
        "runs won, %": 100 * float(np.mean([final(a) < final(b) for a, b in pairs])),
        "runs compared": len(pairs),
    }


def report(ours: Runs, peers: dict[str, Runs], suite: Suite) -> dict[str, float]:
    """Prints a column for each peer. Returns the savings over those with the most runs."""
    columns = {peer: compare(ours, theirs, suite) for peer, theirs in peers.items() if paired(ours, theirs)}
    print(" " * 24 + "".join(f"{peer:>19}" for peer in columns))
    for row in next(iter(columns.values()), {}):
        print(f"{row:24}" + "".join(f"{column[row]:19.2f}".replace("nan", "  -") for column in columns.values()))
    most = max((column["runs compared"] for column in columns.values()), default=0)
    return {peer: column["TRIAL SAVING"] for peer, column in columns.items() if column["runs compared"] == most}
