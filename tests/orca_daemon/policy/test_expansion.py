"""These tests check that the policy foresees every file to which real bash expands a word."""

import os
import random
import subprocess

from harness.environment import Environment
from orca_daemon.policy.shell import bash, expansion

FILES = ["a/.env", "a/b.py", "a/[id]/c.py", "a b/d", ".x/e", "b.py", ".env", "{a,b}", "-n"]
PARTS = [
    "a",
    "b",
    ".",
    "/",
    "/",
    "*",
    "*",
    "?",
    "[a-c]",
    "[!a]",
    "[^a]",
    "[[:alpha:]]",
    "{a,b}",
    "{.env,*}",
    "{a..c}",
    "env",
]
PARTS += ["'a b'", '"a"', "'[id]'", "\\[id\\]", "'*'", "'{a,b}'", ".py", "$f", '"$f"', "${f}", '"$PWD"/', "~/"]
VALUES = ["a", "a .x", "*", "a/*", "'a b'", "'*'", "{a,.x}", "$(echo a)"]


def test_against_bash(tmp_path, monkeypatch):
    folder = tmp_path.resolve() / "project"
    for name in FILES:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    monkeypatch.setenv("HOME", str(folder))
    rng, foreseen = random.Random(0), {}
    for _ in range(3000):
        word = rng.choice([each for each in PARTS if each != "/"]) + "".join(rng.choices(PARTS, k=rng.randrange(4)))
        script = bash.parse(line := f"for f in {rng.choice(VALUES)}; do printf '%s\\0' {word}; done")
        if script.is_clear:
            rounds = expansion.rounds(script.commands[-1], script.assigned, [str(folder)], Environment.of_process())
            found = [
                expansion.names(each, str(folder), Environment.of_process()) for words in rounds for each in words[2:]
            ]
            if None not in found:
                foreseen[line] = {os.path.realpath(folder / name) for each in found for name in each}
    text = "".join(f"{line}; echo\n" for line in foreseen)
    ran = subprocess.run(
        ["bash"], input=text, cwd=folder, capture_output=True, text=True, check=True
    ).stdout.splitlines()
    real = [{os.path.realpath(folder / n) for n in each.split("\0") if n and (folder / n).exists()} for each in ran]
    assert len(foreseen) > 1000 and sum(map(bool, real)) > 200
    assert [line for line, files in zip(foreseen, real, strict=True) if not files <= foreseen[line]] == []
