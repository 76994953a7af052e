"""Suites, the runs of an optimiser on them, and the files that keep those."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from benchmarks.harness.cluster import Cluster
from benchmarks.peers import Maker
from benchmarks.problems.job import Job

RECORDS = Path(__file__).parents[1] / "records"

Case = tuple[str, int]  # a job's name, and a seed
Run = dict  # problem, seed, seconds, optimum, and steps: [trial number, new score] pairs
Runs = dict[Case, Run]


@dataclass(frozen=True)
class Suite:
    workers: int
    budget: int
    seeds: int
    jobs: Mapping[str, Callable[[int], Job]]

    def cases(self) -> list[Case]:
        return [(name, seed) for seed in range(self.seeds) for name in self.jobs]

    def run(self, make: Maker, case: Case) -> Run:
        name, seed = case
        job = self.jobs[name](seed)
        cluster = Cluster(make(job, seed, self.workers), job, seed, self.workers)
        scores = cluster.run(self.budget)
        return as_run(case, job, scores, cluster.seconds / cluster.started)

    def run_all(self, make: Maker) -> Runs:
        return {case: self.run(make, case) for case in self.cases()}


def as_run(case: Case, job: Job, scores: list[float], seconds_per_point: float) -> Run:
    steps = [[i + 1, score] for i, score in enumerate(scores) if i == 0 or score != scores[i - 1]]
    return {"problem": case[0], "seed": case[1], "seconds": seconds_per_point, "optimum": job.optimum, "steps": steps}


def load(path: Path) -> Runs:
    runs = map(json.loads, path.read_text().splitlines())
    return {(run["problem"], run["seed"]): run for run in runs}


def load_all(folder: Path) -> dict[str, Runs]:
    return {path.stem: load(path) for path in sorted(folder.glob("*.jsonl"))}


def record(path: Path, suite: Suite, make: Maker) -> None:
    """Adds the runs that the file lacks."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
    known = load(path)
    for case in suite.cases():
        if case not in known:
            line = json.dumps(suite.run(make, case))
            with path.open("a") as file:
                print(line, file=file)
