"""Is search as good over gRPC, with workers that really run at once, as it is in one process?

python served.py narrow --seeds 2
"""

import argparse
import subprocess
import sys
import tempfile
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import krige
import numpy as np
from optimisers import krige_spec
from pool import POOL
from quality import Run, Suite, as_run, report, run_once

SECONDS_PER_WORKER = 0.004  # a trial's median length grows with the workers, so the coordinator's load does not


def run_served(connection: Path, suite: Suite, name: str, seed: int) -> Run:
    problem, values = suite.problems[name](seed), []
    study = krige.Study(krige_spec(f"{name} {seed}", problem.space, seed, suite.budget), connect=connection)

    def work(worker: int) -> None:
        rng = np.random.default_rng([seed, worker])
        while trials := study.ask():
            value = problem.evaluate(trials[0].params)
            time.sleep(SECONDS_PER_WORKER * suite.workers * rng.lognormal(0, 0.5))
            values.append(value)
            study.tell(trials[0], value + problem.noise * rng.normal())

    with ThreadPoolExecutor(suite.workers) as workers:
        list(workers.map(work, range(suite.workers)))
    return as_run(name, seed, problem, values, 0.0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("suite", choices=POOL)
    parser.add_argument("--seeds", type=int, default=1)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    suite = POOL[args.suite]
    cases = [(name, seed) for seed in range(args.seeds) for name in suite.problems]
    with tempfile.TemporaryDirectory() as folder:
        coordinator = subprocess.Popen([sys.executable, "-m", "krige", "serve", "--dir", folder])
        try:
            served = {case: run_served(Path(folder, "connection.json"), suite, *case) for case in cases}
        finally:
            coordinator.terminate()
            coordinator.wait()
    report(served, {"in-process": {case: run_once("krige", suite, *case) for case in cases}}, suite)


if __name__ == "__main__":
    main()
