"""Scores krige on the tuning pool, with the options of quality.py.

To compare two builds, record one, rename its file so that it counts as a peer, and score the other:

    python pool.py narrow --records /tmp/runs --record krige && mv /tmp/runs/narrow/{krige,before}.jsonl
    python pool.py narrow --records /tmp/runs
"""

from pathlib import Path

from pool_problems import MODELS, TABULAR, synthetic
from quality import Suite, main

LARGER = dict(list(synthetic((10, 10, 20, 30)).items())[::3])
POOL = {
    "narrow": Suite(workers=8, budget=96, seeds=8, problems=MODELS | TABULAR | synthetic((3, 5, 10, 20))),
    "wide": Suite(workers=64, budget=640, seeds=2, problems=LARGER),
    "vast": Suite(workers=256, budget=2048, seeds=1, problems=LARGER),
}

if __name__ == "__main__":
    raise SystemExit(main(POOL, Path(__file__).parent / "records" / "pool"))
