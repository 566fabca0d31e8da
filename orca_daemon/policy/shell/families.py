"""This module decides which other commands a grant for one command also covers. It does no I/O.

The commands that one grant covers are called a family, such as `git commit` with any arguments.
"""

import re
from collections.abc import Callable, Sequence
from itertools import takewhile

from orca_daemon.policy.shell import programs
from orca_daemon.policy.shell.bash import Word
from orca_daemon.policy.shell.programs import NO_SUBCOMMANDS, SHELL_STATE, may_be_option, name_set

_DESTRUCTIVE = name_set("""
    chmod chown dd del erase install kill killall ln mkfs pkill rd remove-item ri rm rmdir shred tee truncate unlink
""")
_NETWORK = name_set("""
    aria2c curl dig ftp host http httpie https invoke-restmethod invoke-webrequest irm iwr nc ncat netcat nmap
    nslookup openssl ping rclone rsync scp sftp socat ssh telnet wget xh
""")
_SUBCOMMAND = re.compile(r"[A-Za-z][\w:-]*")
_GIT_WITHOUT_RUNNING_OPTIONS = name_set("add branch checkout commit restore status switch tag")
_LAUNCHER = re.compile(r"(?:py|python[\d.]*) -m|(?:uv|poetry|pipenv|pdm|hatch|rye) run|npx|bunx|(?:pnpm|bundle) exec")
_LAUNCHED = name_set("""
    black eslint flake8 isort jest mypy pip playwright prettier pylint pyright pytest rspec rubocop ruff tsc unittest
    vitest
""")
_GROUP = re.compile(
    r"(?:npm|pnpm|yarn) (?:run|cache)|uv (?:pip|cache|python)|pip3? (?:cache|config)|gh \w+|(?:aws|az|gcloud) [\w-]+"
    r"|(?:docker|podman) (?:builder|container|image|network|system|volume)|kubectl (?:config|rollout)|terraform state"
)
# Each git subcommand maps to the short options, the long options and the words with which it discards work.
_DISCARDING = {
    "branch": ("dDfMC", "delete force", ""),
    "checkout": ("fBp", "force ours theirs patch pathspec-from-file", r"--|\./?|.*[*:].*"),
    "clean": ("", "no-dry-run", ""),
    "gc": ("", "prune", ""),
    "push": ("df", "delete force force-with-lease mirror prune", r"[+:].*"),
    "reflog": ("", "", "expire|delete|drop"),
    "remote": ("", "", "remove|rm|prune|set-url"),
    "reset": ("", "hard merge keep", ""),
    "restore": ("W", "worktree no-staged", ""),
    "rm": ("f", "force", ""),
    "stash": ("", "", "clear|drop"),
    "switch": ("fC", "force force-create discard-changes", ""),
    "tag": ("df", "delete force", ""),
    "worktree": ("fB", "force", "remove|prune"),
}
_HARMLESS_ONLY_WITH = {"clean": r"-[dfxXq]*n[dfxXq]*|--dry-run", "restore": r"-S|--staged"}
_LOOPBACK = re.compile(r"(?:https?://)?((?:localhost|127\.0\.0\.1)(?::\d+)?)(?:[/?][^\s\\]*)?")
_CURL_FLAG = re.compile(r"-[fiIksSv]+|-X[A-Z]+|--(?:fail|head|include|silent|show-error|verbose|compressed)")
_CURL_VALUED = re.compile(r"-[fiksSv]*[dHmwX]|--(?:data|header|json|max-time|request|retry)")


def family(words: Sequence[Word]) -> str | None:
    """Returns the program and subcommand that a grant for the command covers.

    Returns None if the command can be granted only exactly as it is written.
    """
    if special := programs.tame_family(words) or _launched(words) or _loopback(words):
        return special
    found = first_level(words)
    arguments = programs.arguments_of(words)[1:2]
    if found and arguments and _GROUP.fullmatch(f"{programs.name_of(words[0].text)} {found.rpartition(' ')[2]}"):
        is_named = arguments[0].is_literal and _SUBCOMMAND.fullmatch(arguments[0].text)
        return f"{found} {arguments[0].text}" if is_named else None
    return found


def has_discarding_uses(family: str) -> bool:
    program, _, subcommand = family.rpartition(" ")
    return programs.name_of(program) == "git" and subcommand in _DISCARDING


def may_check_out_files(words: Sequence[Word], exists: Callable[[str], bool]) -> bool:
    """Returns whether the command may be a `git checkout` of files, which discards their changes, and not of a
    branch.
    """
    texts = [word.text for word in programs.arguments_of(words)]
    if programs.name_of(words[0].text) != "git" or texts[:1] != ["checkout"]:
        return False
    if [text for text in texts[1:] if text not in ("-q", "--quiet")][:1] == ["-b"] and "--" not in texts:
        return False
    operands = [text for text in texts[1:] if not text.startswith("-")]
    return len(operands) > 1 or any(map(exists, operands))


def first_level(words: Sequence[Word]) -> str | None:
    """Returns the command's family with at most one subcommand, or None if the command has no such family.

    A grant for this family also covers the narrower families in it, as `npm run` covers `npm run test`.
    """
    name, arguments = programs.name_of(words[0].text), programs.arguments_of(words)
    if programs.runs_its_arguments(words) or name in _DESTRUCTIVE | _NETWORK | SHELL_STATE or _may_hide_option(words):
        return None
    if _discards(words):
        return None
    if name in NO_SUBCOMMANDS:
        return words[0].text
    if [word.text for word in arguments] in (["--version"], ["--help"]):
        return f"{words[0].text} {arguments[0].text}"
    if arguments and arguments[0].is_literal and _SUBCOMMAND.fullmatch(arguments[0].text):
        return f"{words[0].text} {arguments[0].text}"
    # After an option, there is no telling a subcommand from the option's value.
    could_hide_one = any(not word.is_literal or _SUBCOMMAND.fullmatch(word.text) for word in arguments)
    return None if could_hide_one else words[0].text


def _launched(words: Sequence[Word], depth: int = 2) -> str | None:
    """Returns the family of a known tool that a launcher starts, as in `python -m pytest` or `uv run pytest`, or
    None.
    """
    for count in 1, 2:
        texts, rest = [word.text for word in words[:count]], words[count:]
        is_plain = rest and all(word.is_literal for word in words[: count + 1])
        if is_plain and _LAUNCHER.fullmatch(" ".join([programs.name_of(texts[0]), *texts[1:]])):
            inner = family(rest) if rest[0].text in _LAUNCHED else _launched(rest, depth - 1) if depth else None
            return inner and " ".join([*texts, inner])
    return None


def _loopback(words: Sequence[Word]) -> str | None:
    """Returns the family of a `curl` request to one port of this machine that reads and writes no file, or else
    None.
    """
    if words[0].text != "curl" or not all(word.is_literal or re.fullmatch(r"[\w:/.?=-]+", word.text) for word in words):
        return None
    places, rest = set(), (word.text for word in words[1:])
    for text in rest:
        if address := _LOOPBACK.fullmatch(text):
            places.add(address[1])
        elif re.fullmatch(r"-[fiksSv]*o", text):
            if next(rest, "") != "/dev/null":
                return None
        elif not (_CURL_FLAG.fullmatch(text) or (_CURL_VALUED.fullmatch(text) and _is_plain_value(next(rest, "@")))):
            return None
    return f"curl {places.pop()}" if len(places) == 1 else None


def _is_plain_value(text: str) -> bool:
    return not text.startswith("@") and "%output" not in text


def _discards(words: Sequence[Word]) -> bool:
    """Returns whether the command may throw away work, with a git subcommand that has harmless uses too."""
    arguments = programs.arguments_of(words)
    if programs.name_of(words[0].text) != "git" or not arguments or arguments[0].text not in _DISCARDING:
        return False
    short, long, plain = _DISCARDING[arguments[0].text]
    if needed := _HARMLESS_ONLY_WITH.get(arguments[0].text):
        leading = takewhile(lambda word: re.fullmatch(r"-[dfnqxXS]+|--[a-z-]*(?:run|staged)", word.text), arguments[1:])
        if not any(re.fullmatch(needed, word.text) for word in leading):
            return True
    for word in arguments[1:]:
        option = word.text.partition("=")[0]
        if (not word.is_literal and may_be_option(word)) or (plain and re.fullmatch(plain, word.text)):
            return True
        if re.fullmatch(r"--.+", option) and any(each.startswith(option[2:]) for each in long.split()):
            return True  # git takes any start of an option's name
        if re.match(r"-\w", option) and set(option) & set(short):
            return True
    return False


def _may_hide_option(words: Sequence[Word]) -> bool:
    """Returns whether bash could expand an argument into an option with which the program runs another program."""
    name, arguments = programs.name_of(words[0].text), programs.arguments_of(words)
    if name == "git" and arguments and arguments[0].text not in _GIT_WITHOUT_RUNNING_OPTIONS:
        arguments = list(takewhile(lambda word: word != Word("--"), arguments))
    elif name not in ("find", "rg", "sort"):
        return False
    return any(not word.is_literal and may_be_option(word) for word in arguments)
