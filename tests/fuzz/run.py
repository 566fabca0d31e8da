"""This script fuzzes one target with atheris: run.py TARGET [libFuzzer's flags]. Move the inputs that it finds into
seeds/TARGET/.
"""

import json
import random
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import atheris

sys.path[0] = str(Path(__file__).parents[1])

with atheris.instrument_imports(include=["harness", "orca_daemon"]):
    from fuzz.targets import SEEDS, TARGETS

JSON_TARGETS = "streams", "log", "notebooks", "language", "other_settings", "plugins", "comments", "hook_answers"
ODD = [None, True, 0, -1, 1.5, 10**400, float("nan"), float("inf"), "", "x", "\ud83d", [], {}, [None], [[]], {"": 1}]


def mutate_json(data, max_size, seed):
    """Mutates an input of JSON lines, usually by deleting or replacing one value. The JSON parser is written in C and
    gives no coverage, so flipping bytes alone would rarely get past the parser.
    """
    chance = random.Random(seed)
    with suppress(ValueError, RecursionError, IndexError):
        if chance.random() < 0.9:
            rows = [json.loads(row) for row in data.split(b"\n") if row]
            places = list(_places(rows))
            (holder, key), (other, other_key) = chance.choice(places), chance.choice(places)
            if chance.random() < 0.2:
                del holder[key]
            else:
                holder[key] = chance.choice([chance.choice(ODD), json.loads(json.dumps(other[other_key]))])
            return "\n".join(map(json.dumps, rows)).encode()[:max_size]
    return atheris.Mutate(data, max_size)


def _places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from _places(value[key])


if __name__ == "__main__":
    name, *flags = sys.argv[1:]
    with tempfile.TemporaryDirectory() as corpus:
        argv = [sys.argv[0], "-timeout=5", "-rss_limit_mb=1000", *flags, corpus, str(SEEDS / name)]
        atheris.Setup(argv, TARGETS[name], **({"custom_mutator": mutate_json} if name in JSON_TARGETS else {}))
        atheris.Fuzz()
