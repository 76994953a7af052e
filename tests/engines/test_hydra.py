"""`{overrides}`, read back by Hydra's own parser."""

import json
import random
import subprocess
import sys

from hydra.core.override_parser.overrides_parser import OverridesParser

TEXTS = ["", "adam", "a b", " a", "query,value", "fold=2", "true", "Null", "1", "1_000", "1e-3", "-inf", "nan", ".5"]
TEXTS += [
    "it's",
    'say "hi"',
    "a\\",
    "a\\'b",
    "C:\\x\\y",
    "[1,2]",
    "{a:1}",
    "range(1,3)",
    "é𝟗",
    "a/b.c-d:e",
    "?",
    "#",
    "a\tb",
]
OTHERS = [None, True, 0, -7, 2.0, 1e-7, 1e300, [], {}, [1, "a,b", [""]], {"warmup": 5, "a b": {"c:d": ["true"]}}]
RECORD = "import json, sys; json.dump(sys.argv[1:], open('words.json', 'w'))"


def test_hydra_reads_each_value_with_its_type(tmp_path):
    rng = random.Random(1)
    noise = ["".join(rng.choices("ae1_.-+ ,=:\\'\"[]{}()$%*@?|/", k=rng.randint(1, 5))) for _ in range(800)]
    values = {f"model.p{index}": value for index, value in enumerate(TEXTS + OTHERS + [[it] for it in noise])}
    params = {name: {"type": "choice", "values": [value]} for name, value in values.items()}
    (tmp_path / "s.json").write_text(json.dumps({"objectives": {"duration": "minimize"}, "params": params}))
    subprocess.run(
        ["krige", "run", "s.json", "--", sys.executable, "-c", RECORD, "{overrides}"], cwd=tmp_path, check=True
    )
    overrides = OverridesParser.create().parse_overrides(json.loads((tmp_path / "words.json").read_text()))
    assert not any(it.is_sweep_override() for it in overrides)
    assert {it.key_or_group: repr(it.value()) for it in overrides} == {name: repr(it) for name, it in values.items()}
