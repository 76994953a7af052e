"""Is search as good over gRPC, with workers that really run at once, as it is in one process?

python -m benchmarks.suites.served pool --seeds 2
"""

import argparse
import subprocess
import sys
import tempfile
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import krige
import numpy as np

from benchmarks.harness.runs import Case, Run, Suite, as_run
from benchmarks.harness.scoring import report
from benchmarks.peers.base import loss
from benchmarks.peers.ours import Krige, study_spec
from benchmarks.suites.functions import POOLS

SECONDS_PER_WORKER = 0.004  # a trial's median length grows with the workers, so the coordinator's load does not


def run_served(connection: Path, suite: Suite, case: Case) -> Run:
    name, seed = case
    job = suite.jobs[name](seed)
    values = []
    spec = study_spec(job, seed, {}, rule=None, weighs_cost=False) | {"name": f"{name} {seed}", "budget": suite.budget}
    study = krige.Study(spec, connect=connection)

    def work(worker: int) -> None:
        rng = np.random.default_rng([seed, worker])
        while trials := study.ask():
            value = loss(job.evaluate(trials[0].params))
            time.sleep(SECONDS_PER_WORKER * suite.workers * rng.lognormal(0, 0.5))
            values.append(value)
            study.tell(trials[0], value + job.noise * rng.normal())

    with ThreadPoolExecutor(suite.workers) as workers:
        list(workers.map(work, range(suite.workers)))
    return as_run(case, job, np.minimum.accumulate(values).tolist(), 0.0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("suite", choices=POOLS)
    parser.add_argument("--seeds", type=int, default=1)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    suite = replace(POOLS[args.suite], seeds=args.seeds)
    with tempfile.TemporaryDirectory() as folder:
        coordinator = subprocess.Popen([sys.executable, "-m", "krige", "serve", "--dir", folder])
        try:
            served = {case: run_served(Path(folder, "connection.json"), suite, case) for case in suite.cases()}
        finally:
            coordinator.terminate()
            coordinator.wait()
    report(served, {"in-process": suite.run_all(Krige)}, suite)


if __name__ == "__main__":
    main()
