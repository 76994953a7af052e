"""How many trials does krige save? Scores it against the peers' recorded runs, or a live baseline.

python -m benchmarks real --tables DIR                          score krige on real jobs
python -m benchmarks narrow --subject hebo                      score a recorded peer against the others
python -m benchmarks wide --record optuna-gp                    run a peer and add its missing runs to the records
python -m benchmarks pool --tuning '{"bowl": 0}' --baseline krige    try other constants
"""

import argparse
import json
import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.harness.runs import RECORDS, Suite, load_all, record
from benchmarks.harness.scoring import report, set_hypervolume_optima
from benchmarks.peers import OPTIMISERS, Maker
from benchmarks.peers.ours import Tuned
from benchmarks.suites import all_suites, real_suites


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.add_argument("suite", choices=all_suites(Path()))
    parser.add_argument("--tables", type=Path, help="the folder of public tables, for the suites of real jobs")
    parser.add_argument("--subject", default="krige", choices=OPTIMISERS)
    parser.add_argument("--tuning", type=json.loads, help="score krige's search with these constants, as JSON")
    parser.add_argument("--baseline", choices=OPTIMISERS, help="run this one too, as the only peer")
    parser.add_argument("--record", choices=OPTIMISERS)
    parser.add_argument("--records", type=Path, default=RECORDS, help="the folder of recorded runs")
    parser.add_argument("--seeds", type=int, help="how many")
    parser.add_argument("--only", default="", help="only jobs whose names contain one of these, with commas between")
    parser.add_argument("--need", type=float, default=0, help="fail if the saving over any peer is smaller")
    args = parser.parse_args()
    if args.suite in real_suites(Path()) and not (args.tables and args.tables.is_dir()):
        parser.error(f"`{args.suite}` needs --tables DIR; docs/benchmarks.md says what that folder holds")
    return args


def chosen_suite(args: argparse.Namespace) -> Suite:
    suite = all_suites(args.tables or Path())[args.suite]
    jobs = {name: job for name, job in suite.jobs.items() if any(part in name for part in args.only.split(","))}
    return replace(suite, jobs=jobs, seeds=args.seeds or suite.seeds)


def main() -> int:
    args = arguments()
    warnings.simplefilter("ignore")
    suite = chosen_suite(args)
    folder = args.records / args.suite
    subject: Maker = OPTIMISERS[args.subject] if args.tuning is None else partial(Tuned, tuning=args.tuning)
    if args.record:
        record(folder / f"{args.record}.jsonl", suite, OPTIMISERS[args.record])
        return 0

    peers = load_all(folder)
    recorded = {} if args.subject.startswith("krige") else peers.pop(args.subject, {})
    ours = {case: recorded[case] for case in suite.cases() if case in recorded} or suite.run_all(subject)
    if args.baseline:
        peers = {args.baseline: suite.run_all(OPTIMISERS[args.baseline])}
    if args.suite.endswith("pareto"):
        set_hypervolume_optima([ours, *peers.values()])
    savings = report(ours, peers, suite)
    if not savings:
        raise SystemExit("no peer has any of these runs recorded; name one with --baseline")
    if not recorded:
        print(f"own time per point: {1e3 * np.mean([run['seconds'] for run in ours.values()]):.2f} ms")
    closest = min(savings, key=savings.__getitem__)
    print(f"{args.suite}: {args.subject} saves {savings[closest]:.2f}x over the closest peer, {closest}")
    return int(savings[closest] < args.need)


if __name__ == "__main__":
    raise SystemExit(main())
