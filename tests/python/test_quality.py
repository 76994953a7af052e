"""Fails when search gets worse. Seeded, with margins for the rounding that differs between processors."""

import sys
from pathlib import Path

import pytest

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"
sys.path.insert(0, str(BENCHMARKS))

from pool import POOL  # noqa: E402
from quality import load, report, run_once  # noqa: E402


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("optimiser", "least"), [("krige", 1.5), ("krige-thompson", 1.35)])
def test_search_saves_trials_over_optunas_recorded_gp(optimiser, least):
    suite, theirs = POOL["narrow"], load(BENCHMARKS / "records/pool/narrow/optuna-gp.jsonl")
    ours = {case: run_once(optimiser, suite, *case) for case in theirs}
    assert report(ours, {"optuna-gp": theirs}, suite)["optuna-gp"] > least
