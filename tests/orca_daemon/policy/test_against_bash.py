"""These tests compare the policy's parser with real bash and zsh. If the parser calls a line clear, the parsed script
must include every command that the shell runs and every file that it writes.

The lines can reach only stubs that log their arguments, and can spell no path outside their folder.
"""

import os
import random
import re
import shutil
import subprocess
import sys

import pytest

from harness.platform import posix_shells
from orca_daemon.policy.shell import wrappers

REAL = ("bash", "sh", "env", "xargs", "timeout")
STUBS = ("aa", "bb", "cc")
WORDS = ["x", "y", "-n", "2", "aa", "a=b", "'p q'", '"p q"', "''", '""', "p\\ q", "\\;", "x#y", "$v", '"$v"', "${v}"]
WORDS += ['"$=v"', '"$+v"', "=aa", "$~v"]
WORDS += ["{x,y}", "{}", "*", "'$(bb)'", '"\\$(bb)"', '"a\\"b"', "\\'", '"\'"', "x'y'\"z\"", '"$"', "!", "-", "é", "]"]
REDIRECTS = ["> f", ">g", ">> f", "2>g", "2>&1", ">&2", "&>f", ">| g", ">&f", "< in", "<<< x", "2>&-", "<>f", "1>'f g'"]
REDIRECTS += [">&'$(bb)'", "-2>g", ">!f", ">>!g"]
BODIES = [
    "text",
    "$(bb)",
    "`bb`",
    "$v",
    "bb",
    " E",
    "E ",
    "E)",
    "E) $(bb)",
    "Ex",
    "\tE",
    ")",
    "it's",
    '"',
    "x\\",
    "",
    "# x",
]
NOISE = [*"'\"\\\n\t #;&|()<>`${}=!*-2E", "\\\n", " \\\n", "$(", "<<", " bb ", "\nbb\n", "\nE\n", "&&", " # ", "$v"]


def line(rng, depth=0):
    def inner():
        return line(rng, depth + 1)

    def word():
        if depth < 2 and rng.random() < 0.15:
            return rng.choice(["$(%s)", '"$(%s)"', '"a $(%s) b"', "`%s`", '"`%s`"', "<(%s)", "x$(%s\n)"]) % inner()
        return rng.choice(WORDS)

    def simple():
        parts = [rng.choice(STUBS), *(word() for _ in range(rng.randrange(3)))]
        if rng.random() < 0.25:
            parts.insert(
                0, rng.choice(["env", "env v=x", "timeout 5", "xargs", "xargs -I{}", "command", "time", "v=x"])
            )
        while rng.random() < 0.25:
            parts.insert(rng.choice([0, 1, len(parts), len(parts)]), rng.choice(REDIRECTS))
        return " ".join(parts)

    def heredoc():
        rest = rng.choice(["", "", " > f", " | bb", " && bb x", " x", " 2>g y"])
        body = "".join(f"{rng.choice(BODIES)}\n" for _ in range(rng.randrange(3)))
        return simple() + rng.choice([" <<E", " <<'E'", ' << "E"', " <<-E", " - <<'E'"]) + f"{rest}\n{body}E\n"

    forms = [
        lambda: inner() + rng.choice([" && ", " || ", "; ", "\n", " | ", " & ", " |& ", " # x\n", " &&\n"]) + inner(),
        lambda: rng.choice(["(%s)", "{ %s\n}", "! %s", "(%s) > f", "if aa; then %s\nfi", "[ -f in ] && %s"]) % inner(),
        lambda: f"for v in {word()}; do {inner()}\ndone",
        lambda: f"{rng.choice(['v=', 'export v=', '[ -n '])}{word()}{rng.choice(['', ' ]'])}; {inner()}",
        lambda: rng.choice(["sh", "bash"]) + " -c '" + inner().replace("'", "'\\''") + "'",
        lambda: f'aa "$({heredoc()})"',
        heredoc,
    ]
    return rng.choice(forms)() if rng.random() < 0.7 - 0.3 * depth else simple()


def mutated(rng, text):
    for _ in range(rng.randrange(4)):
        at = rng.randrange(len(text) + 1)
        text = text[:at] + rng.choice([*NOISE, *[""] * 8]) + text[at + 1 if rng.random() < 0.3 else at :]
    return text


class Bench:
    def __init__(self, folder, shell):
        self.shell = posix_shells.for_model(shutil.which, shell)
        self.programs, self.work, self.log = folder / "bin", folder / "work", folder / "log"
        self.programs.mkdir()
        for name in REAL:
            (self.programs / name).symlink_to(shutil.which(name))
        for name in STUBS:
            (self.programs / name).write_text(f"#!/bin/sh\nprintf '%s\\0' {name} \"$@\" > '{self.log}'/$$\n")
            (self.programs / name).chmod(0o755)

    def unaccounted(self, text, script):
        ran, written = self._run(text)
        patterns = ["".join(map(_pattern, command.words)) for command in script.commands]
        # A wrapper that was not seen through, or a computed program, is asked about as it stands.
        if any(not c.words[0].is_literal or c.words[0].text in (*REAL, "command", "time") for c in script.commands):
            return []
        missed = [argv for argv in ran if not any(re.fullmatch(each, argv, re.DOTALL) for each in patterns)]
        if all(word.is_literal for word in script.writes):
            missed += written - {word.text for word in script.writes}
        return missed

    def _run(self, text):
        for folder in (self.work, self.log):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
        (self.work / "in").write_text("z\n")
        # Every descendant holds this pipe open, so its end is the end of background jobs too.
        ended, held = os.pipe()
        with open(ended, "rb") as pipe:
            subprocess.run(
                ["timeout", "5", *self.shell.launch(f" {text}")[0]],
                cwd=self.work,
                env={"PATH": str(self.programs)},
                input=b"z\n",
                capture_output=True,
                pass_fds=[held],
            )
            os.close(held)
            pipe.read()
        ran = [each.read_bytes().decode(errors="replace") for each in self.log.iterdir()]
        return ran, set(os.listdir(self.work)) - {"in"}


def _pattern(word):
    return re.escape(word.text) + "\0" if word.is_literal else ".*"


def mismatches(folder, seeds, shell):
    bench = Bench(folder, shell)
    for seed in seeds:
        rng = random.Random(seed)
        text = mutated(rng, line(rng))
        if (script := wrappers.flattened(text)).is_clear and (missed := bench.unaccounted(text, script)):
            yield text, missed


@pytest.mark.skipif(sys.platform != "linux", reason="needs GNU timeout and xargs")
@pytest.mark.parametrize(("shell", "seeds"), [("bash", range(400)), ("zsh", range(400, 600))])
def test_a_clear_line_does_nothing_that_its_script_leaves_out(tmp_path, shell, seeds):
    assert list(mismatches(tmp_path, seeds, shell)) == []
