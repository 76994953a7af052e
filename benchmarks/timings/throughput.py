"""Durable trials per second beside the peers: their four set-ups, 8 Python processes on krige, and many clients."""

import multiprocessing
import re
import subprocess
import sys
import tempfile
import time
from multiprocessing.queues import Queue
from multiprocessing.synchronize import Barrier
from pathlib import Path

import krige

WORKERS, SECONDS = 8, 6
ROOT = Path(__file__).parents[2]
SPEC = {
    "objectives": {"y": "minimize"},
    "params": {f"x{i}": {"type": "float", "low": 0, "high": 1} for i in range(10)},
    "search": {"strategy": "random"},
}


def work(folder: str, start: Barrier, results: "Queue[int]") -> None:
    study = krige.Study(SPEC, connect=f"{folder}/connection.json")
    start.wait()
    done, end = 0, time.monotonic() + SECONDS
    while time.monotonic() < end:
        (trial,) = study.ask()
        study.tell(trial, sum(trial.params.values()))
        done += 1
    results.put(done)


def python_workers() -> float:
    spawn = multiprocessing.get_context("spawn")
    start, results = spawn.Barrier(WORKERS), spawn.Queue()
    with tempfile.TemporaryDirectory() as folder:
        coordinator = subprocess.Popen(
            [sys.executable, "-m", "krige", "serve", "--dir", folder], stderr=subprocess.DEVNULL
        )
        try:
            for _ in range(WORKERS):
                spawn.Process(target=work, args=(folder, start, results), daemon=True).start()
            return float(sum(results.get(timeout=90) for _ in range(WORKERS))) / SECONDS
        finally:
            coordinator.terminate()
            coordinator.wait()


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout


def fastest(output: str) -> float:
    return max(float(rate) for rate in re.findall(r"(\d+) trials/s", output))


def main() -> None:
    peers = output_of(sys.executable, "-m", "benchmarks.timings.peer_throughput")
    print(peers, end="")
    many = fastest(output_of("cargo", "bench", "--quiet", "--bench", "load", "--", "throughput"))
    for name, rate in (("krige-python", python_workers()), ("krige-many", many)):
        print(f"{name:16}{rate:8.0f} trials/s   {rate / fastest(peers):.1f} times the best peer")


if __name__ == "__main__":
    main()
