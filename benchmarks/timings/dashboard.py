"""Times the dashboard in headless Chromium, beside optuna-dashboard on the same results.

python -m benchmarks.timings.dashboard                 all three
python -m benchmarks.timings.dashboard peer --shots .  also save a screenshot of each
"""

import argparse
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

import krige
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.storages.journal import JournalFileBackend

from benchmarks.timings import browsing, histories

PARAMS = 20


@contextmanager
def served(trials: int) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        histories.write_backup(folder / "backup.jsonl", trials, PARAMS)
        with browsing.serving(folder):
            subprocess.run(["krige", "restore", "backup.jsonl"], cwd=folder, check=True, capture_output=True)
            yield folder


def first_picture(address: str, loads: int, shot: Path | None = None) -> float:
    with browsing.chromium() as browser:
        seconds = median(browsing.seconds_until(browser, address, browsing.PICTURE) for _ in range(loads))
        if shot:
            page = browser.new_page(viewport={"width": 1360, "height": 900})
            page.goto(address)
            page.wait_for_timeout(2000 * seconds + 2000)
            page.screenshot(path=shot, full_page=True, timeout=600_000)
    return seconds


def distribution(domain: dict) -> BaseDistribution:
    if domain["type"] == "choice":
        return CategoricalDistribution(domain["values"])
    kind = IntDistribution if domain["type"] == "int" else FloatDistribution
    return kind(domain["low"], domain["high"], log=domain.get("log", False))


@contextmanager
def optuna_dashboard(folder: Path, trials: int) -> Iterator[str]:
    """On a journal file."""
    storage = optuna.storages.JournalStorage(JournalFileBackend(str(folder / "journal.log")))
    space = {name: distribution(domain) for name, domain in histories.spec(PARAMS)["params"].items()}
    columns, losses = histories.results(trials, PARAMS)
    study = optuna.create_study(storage=storage, study_name="s")
    for *row, loss in zip(*columns, losses):
        study.add_trial(optuna.trial.create_trial(params=dict(zip(space, row)), distributions=space, value=loss))
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    server = subprocess.Popen(
        ["optuna-dashboard", "journal.log", f"--port={port}", "--quiet"], cwd=folder, stderr=subprocess.DEVNULL
    )
    try:
        while socket.socket().connect_ex(("127.0.0.1", port)):
            time.sleep(0.2)
        yield f"http://127.0.0.1:{port}/dashboard/studies/0"
    finally:
        server.terminate()


def large(_: Path | None) -> None:
    with served(100_000) as folder:
        print(f"100,000 trials, first picture: {first_picture(browsing.link(folder), 5):.2f} s")


def peer(shots: Path | None) -> None:
    with served(10_000) as folder:
        ours = first_picture(browsing.link(folder), 5, shots and shots / "krige.png")
        with optuna_dashboard(folder, 10_000) as address:
            theirs = first_picture(address, 3, shots and shots / "optuna.png")
    print(f"10,000 trials, first picture: {ours:.2f} s; optuna-dashboard {theirs:.2f} s, {theirs / ours:.1f} times")


def timed_ask(study: krige.Study) -> float:
    began = time.perf_counter()
    (trial,) = study.ask()
    took = time.perf_counter() - began
    study.tell(trial, 1 + (trial.params["param_1"] - 1) ** 2 + trial.params["param_4"])
    return took


def slowdown(_: Path | None) -> None:
    """Two coordinators with the same study and seed take turns, so that the machine's drift cancels. One is watched."""
    with served(100_000) as watched, served(100_000) as alone, browsing.chromium() as browser:
        studies = [krige.Study(histories.spec(PARAMS), dir=folder / ".krige") for folder in (watched, alone)]
        page = browser.new_page()
        for study in studies:
            timed_ask(study)
        for name in ["progress", "parameters", "cluster", "trials"]:
            page.goto(f"{browsing.link(watched)}&page={name}")
            page.wait_for_selector(browsing.WHOLE_PAGE)
            spent, turns, end = [0.0, 0.0], 0, time.perf_counter() + 45
            while time.perf_counter() < end:
                turns += 1
                for side in (turns % 2, 1 - turns % 2):
                    spent[side] += timed_ask(studies[side])
                    time.sleep(0.01)
            with_page, without = (1000 * seconds / turns for seconds in spent)
            print(f"Ask with {name} open: {with_page:.2f} ms; without {without:.2f} ms, {with_page / without - 1:+.1%}")


if __name__ == "__main__":
    measures = {"large": large, "peer": peer, "slowdown": slowdown}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("only", nargs="?", choices=measures)
    parser.add_argument("--shots", type=Path)
    args = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    for measure in [measures[args.only]] if args.only else measures.values():
        measure(args.shots)
