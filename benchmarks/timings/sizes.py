"""Times each command, Python call and page on studies of several sizes, in milliseconds.

python -m benchmarks.timings.sizes                                   everything
python -m benchmarks.timings.sizes --only commands --sizes 10000x20  one interface, and one size

RPCs are timed through the commands and calls that make them. "alone" is with no coordinator running.
"""

import argparse
import json
import os
import shlex
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.timings import browsing, histories

SIZES = [f"{trials}x{params}" for trials in (100, 10_000, 100_000) for params in (2, 20, 200)]
Timings = Iterator[tuple[str, float]]


def command(folder: Path, line: str, output: str = os.devnull) -> tuple[float, float]:
    """Its milliseconds and its peak MiB."""
    with open(folder / output, "w") as file:
        began = time.perf_counter()
        wrapped = ["time", "--format=%M", "krige", *shlex.split(line)]
        done = subprocess.run(wrapped, cwd=folder, stdout=file, stderr=subprocess.PIPE, text=True)
    if done.returncode:
        raise RuntimeError(f"krige {line}: {done.stderr}")
    return 1000 * (time.perf_counter() - began), int(done.stderr.split()[-1]) / 1024


def commands(folder: Path, trials: int, params: int) -> Timings:
    def timed(line: str, name: str = "", output: str = os.devnull) -> Timings:
        took, memory = command(folder, line, output)
        yield name or line.split()[0], took
        if line.startswith(("import ", "export ")):
            yield f"{name}, MiB", memory

    for line in ["status s", "best s", "list", "ask s"]:
        yield from timed(line, f"{line.split()[0]}, alone")
    with browsing.serving(folder):
        # The trials have been read once this answers.
        command(folder, "logs s 50")
        for line in ["status s", "best s", "list", "create s.json", "logs s 50", "pause s", "resume s"]:
            yield from timed(line)
        yield from timed("ask s", "ask, first")
        yield from timed(f"tell s {trials + 1} 0.5")
        yield from timed(f"tell s {trials + 1} 0.6 --correct", "tell --correct")
        yield from timed("ask s", "ask, after that")
        yield from timed("ask s")
        yield from timed("release s")
        yield from timed("work s --max-trials 1 -- echo 0.5")
        yield from timed("predict s --best")
        yield from timed("export s", "export jsonl")
        yield from timed("export s --format csv", "export csv", "all.csv")
        yield from timed("backup s")
        changed = histories.spec(params)
        changed["params"]["param_1"] = {"type": "float", "low": -4.0, "high": 4.0}
        (folder / "changed.json").write_text(json.dumps(changed))
        yield from timed("update changed.json")
        (folder / "t.json").write_text(json.dumps(histories.spec(params, "t")))
        command(folder, "create t.json")
        yield from timed("import t all.csv", "import csv")
        yield from timed("delete t")
        command(folder, "update s.json")
        for line in ["importance s", "report s", "dashboard s", "queue s --best param_1=0.5", f"stop s {trials + 4}"]:
            yield from timed(line)


def python(folder: Path, _trials: int, params: int) -> Timings:
    import krige

    def timed(name: str, call: Callable[[], object]) -> tuple[str, float]:
        began = time.perf_counter()
        call()
        return f"Python {name}", 1000 * (time.perf_counter() - began)

    with browsing.serving(folder):
        command(folder, "logs s 50")
        study = krige.Study(histories.spec(params), dir=folder / ".krige")
        yield timed("Study()", lambda: krige.Study(histories.spec(params), dir=folder / ".krige"))
        yield timed("best", lambda: study.best)
        study.tell(study.ask()[0], 0.5)
        yield timed("ask and tell", lambda: study.tell(study.ask()[0], 0.5))
        yield timed("trials", lambda: study.trials)
        __import__("pandas")
        yield timed("to_dataframe", study.to_dataframe)
        pairs = [(trial.params, trial.metrics) for trial in study.trials if trial.metrics]
        yield timed("predict 100", lambda: study.predict([point for point, _ in pairs[:100]]))
        yield timed("add all", lambda: krige.Study(histories.spec(params), store="memory").add(pairs))


def pages(folder: Path, _trials: int, _params: int) -> Timings:
    with browsing.serving(folder), browsing.chromium() as browser:
        command(folder, "logs s 50")
        for page in ["progress", "parameters", "cluster", "trials", "trial&id=50"]:
            seconds = browsing.seconds_until(browser, f"{browsing.link(folder)}&page={page}", browsing.WHOLE_PAGE)
            yield f"page {page.split('&')[0]}", 1000 * seconds


def main() -> None:
    interfaces = {"commands": commands, "python": python, "pages": pages}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=interfaces, default=list(interfaces))
    parser.add_argument("--sizes", nargs="+", default=SIZES, metavar="TRIALSxPARAMS")
    args = parser.parse_args()
    table: dict[str, dict[str, float]] = {}
    for size in args.sizes:
        trials, params = map(int, size.split("x"))
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            (folder / "s.json").write_text(json.dumps(histories.spec(params)))
            histories.write_backup(folder / "backup.jsonl", trials, params)
            table.setdefault("restore, alone", {})[size] = command(folder, "restore backup.jsonl")[0]
            for interface in args.only:
                for name, figure in interfaces[interface](folder, trials, params):
                    table.setdefault(name, {})[size] = figure
    print(f"| Trials × parameters | {' | '.join(args.sizes)} |\n|{'---|' * (len(args.sizes) + 1)}")
    for name, row in table.items():
        print(f"| {name} | {' | '.join(f'{figure:,.0f}' for figure in row.values())} |")


if __name__ == "__main__":
    main()
