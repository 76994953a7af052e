"""Which jobs are run, with how many workers and trials; and the comparisons that are not a suite's saving."""

from pathlib import Path

from benchmarks.harness.runs import Suite
from benchmarks.suites.features import FEATURES
from benchmarks.suites.functions import FUNCTIONS, POOLS
from benchmarks.suites.real import real_suites


def all_suites(tables: Path) -> dict[str, Suite]:
    return real_suites(tables) | FUNCTIONS | POOLS | FEATURES
