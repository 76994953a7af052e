"""Fails when search gets worse. Seeded, with margins for the rounding that differs between processors."""

import pytest

from benchmarks.harness.runs import RECORDS, load
from benchmarks.harness.scoring import report
from benchmarks.peers import OPTIMISERS
from benchmarks.suites.functions import POOLS

pytestmark = pytest.mark.filterwarnings("ignore")


def saving(optimiser, only=""):
    suite, theirs = POOLS["pool"], load(RECORDS / "pool/optuna-gp.jsonl")
    ours = {case: suite.run(OPTIMISERS[optimiser], case) for case in theirs if case[0].startswith(only)}
    return report(ours, {"optuna-gp": theirs}, suite)["optuna-gp"]


@pytest.mark.parametrize(("optimiser", "least"), [("krige", 1.5), ("krige-thompson", 1.35)])
def test_search_saves_trials_over_optunas_recorded_gp(optimiser, least):
    assert saving(optimiser) > least


def test_so_it_does_in_training_real_models_where_random_search_does_not():
    assert saving("krige", only="model/") > 1.2 > saving("random", only="model/")
