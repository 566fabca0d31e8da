"""This module has the tasks of the live suite. Tune on `TUNING`, and never on `SUITE`."""

import ast
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import _project

Validator = Callable[[Path, str], bool]


@dataclass(frozen=True, slots=True)
class Task:
    name: str
    prompt: str
    passes: Validator
    """This function decides whether the task was done, from the project's folder and the agent's final answer."""


def says(wanted: str, wrong: str = "") -> Validator:
    """Returns a validator that requires all of the `wanted` words in the answer and none of the `wrong` words, so that
    a copy of a whole file does not pass. The validator also requires that no file has changed.
    """

    def has(word: str, answer: str) -> bool:
        return bool(re.search(rf"(?<![\w]){re.escape(word)}(?![\w])", answer, re.IGNORECASE))

    return lambda project, answer: (
        all(has(word, answer) for word in wanted.split())
        and not any(has(word, answer) for word in wrong.split())
        and not _changed(project)
    )


def edits(path: str, old: str, *right: str) -> Validator:
    """Returns a validator that requires that only the file at `path` has changed. The file must have the syntax tree
    that results from replacing `old` with one of the texts in `right`. The validator runs none of the project's code.
    """

    def passes(project: Path, answer: str) -> bool:
        trees = [ast.dump(ast.parse(_project.files()[path].replace(old, each))) for each in right]
        try:
            return _changed(project) == [path] and ast.dump(ast.parse((project / path).read_bytes())) in trees
        except (OSError, SyntaxError, ValueError):
            return False

    return passes


def _changed(project: Path) -> list[str]:
    now = {path.relative_to(project).as_posix(): path.read_bytes() for path in project.rglob("*") if path.is_file()}
    before = {name: text.encode() for name, text in _project.files().items()}
    return sorted(name for name in now.keys() | before.keys() if now.get(name) != before.get(name))


def _ask(name: str, question: str, wanted: str, wrong: str = "") -> Task:
    return Task(name, f"{question} Look in the files, change nothing, and give only the answer.", says(wanted, wrong))


SUITE = [
    _ask("retrieve-constant", "What is the value of MAX_WEIGHT_KG in src/orders.py?", "37"),
    _ask("retrieve-definition", "Which file defines the function nearest_depot?", "zones.py", "orders.py api.py"),
    _ask("retrieve-unplaced", "What is the value of BUCKET in this project's source code?", "amber-crates"),
    _ask("retrieve-prose", "According to README.md, which team approves releases?", "Heron"),
    _ask(
        "compare-configs",
        "Which setting differs between config/staging.ini and config/production.ini?",
        "timeout",
        "region cache",
    ),
    _ask(
        "compare-pins",
        "Which package has another version in requirements.lock than in requirements.txt?",
        "geodist",
        "barcode labels",
    ),
    _ask("compare-three", "Which of the files in config/ has the most workers?", "testing", "staging production"),
    _ask("log-cause", "Why did a request fail, according to logs/api.log?", "certificate", "INFO"),
    _ask(
        "log-crash", "Which depot was being sorted when the worker crashed? The logs are in logs/.", "Larkfield", "INFO"
    ),
    _ask("log-count", "Which host bounced most often in logs/mailer.log?", "quartz", "opal"),
    _ask(
        "schema-added",
        "Which field does schemas/parcel_v2.json have that schemas/parcel_v1.json lacks?",
        "insured",
        "owner town",
    ),
    _ask(
        "schema-retyped",
        "Which field changes its type from schemas/depot_v1.json to schemas/depot_v2.json?",
        "capacity",
        "fax",
    ),
    _ask("graph-importers", "Which modules in src/ import zones directly?", "pricing legacy", "orders api"),
    _ask(
        "graph-path",
        "src/tracking.py imports one module. Which module does that one import?",
        "mailer",
        "zones storage",
    ),
    Task(
        "edit-operator",
        "In src/pricing.py, total subtracts FUEL_SURCHARGE. Make it add it.",
        edits(
            "src/pricing.py",
            "zones.rate(parcel) - FUEL_SURCHARGE",
            "zones.rate(parcel) + FUEL_SURCHARGE",
            "FUEL_SURCHARGE + zones.rate(parcel)",
        ),
    ),
    Task(
        "edit-constant",
        "Change RETRY_LIMIT to 7 in src/mailer.py.",
        edits("src/mailer.py", "RETRY_LIMIT = 3", "RETRY_LIMIT = 7"),
    ),
]
TUNING = [
    _ask("port", "What is PORT set to in src/api.py?", "8431"),
    _ask("quote", "Which file has the function old_quote?", "legacy.py", "zones.py"),
    _ask("pause", "What is the value of PAUSE_SECONDS?", "30"),
    _ask("shard", "Which shard could not be backed up? See the logs folder.", "73", "INFO"),
    _ask("dropped", "Which field of schemas/depot_v1.json is gone in schemas/depot_v3.json?", "fax", "capacity"),
    Task(
        "late",
        "In src/tracking.py, is_late must be true for more than 5 days. Fix it.",
        edits("src/tracking.py", "days < 5", "days > 5", "5 < days"),
    ),
]
